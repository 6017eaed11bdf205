import { closeSync, openSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startBroker } from "../support/broker.ts";
import { expectFailure, numberedLines, openChannel, run, serve, temporaryDirectory, Weir } from "./processes.ts";

async function brokerWithJobs(lines, start = startBroker) {
  const broker = await start();
  expect((await run(["publish", "jobs", "--url", broker.url], lines)).status).toBe(0);
  return { weir: broker.weir, url: broker.url, consume: ["consume", "jobs", "--url", broker.url] };
}

async function jobsLeft(url) {
  const channel = await openChannel(url);
  return (await channel.checkQueue("jobs")).messageCount;
}

test("--count takes that many and leaves the rest in order", async () => {
  const { url, consume } = await brokerWithJobs(numberedLines(1, 300));
  expect(await run([...consume, "--count", "100"])).toEqual({ status: 0, stdout: numberedLines(1, 100), stderr: "" });
  expect((await run([...consume, "--count", "200", "--prefetch", "1"])).stdout).toBe(numberedLines(101, 300));
  expect(await jobsLeft(url)).toBe(0);
});

test("--count 1 does not touch the next message", async () => {
  const { url, consume } = await brokerWithJobs("a\nb\n");
  await run([...consume, "--count", "1"]);
  const channel = await openChannel(url);
  expect((await channel.get("jobs")).fields.redelivered).toBe(false);
});

test("a file gets the bytes as they are", async () => {
  const { consume } = await brokerWithJobs("\x1b[2J\xff\n\n");
  const file = join(temporaryDirectory(), "output");
  const stdout = openSync(file, "w");
  expect((await run([...consume, "--count", "2"], "", { stdout })).status).toBe(0);
  closeSync(stdout);
  expect(readFileSync(file, "latin1")).toBe("\x1b[2J\xff\n\n");
});

test("a terminal gets control characters escaped", async () => {
  const { consume } = await brokerWithJobs("\x1b[2Ja\rb\n");
  const asTerminal = { nodeArgs: ["--import", "data:text/javascript,process.stdout.isTTY=true"] };
  expect((await run([...consume, "--count", "1"], "", asTerminal)).stdout).toBe("\\u001b[2Ja\\rb\n");
});

test("a closed pipe is a failure, and nothing is acknowledged", async () => {
  const { url, consume } = await brokerWithJobs(numberedLines(1, 10));
  const consumer = new Weir(consume);
  consumer.child.stdout.destroy();
  expectFailure(await consumer.exited, /stdout was closed.*--count/);
  expect(await jobsLeft(url)).toBe(10);
});

test("a missing queue is an error, and is not declared", async () => {
  const { url } = await startBroker();
  expectFailure(await run(["consume", "jobs", "--url", url]), /no queue 'jobs'.*--queue-type/);
  await expect((await openChannel(url)).on("error", () => {}).checkQueue("jobs")).rejects.toThrow("NOT_FOUND");
});

test("a signal ends it with what it wrote acknowledged", async () => {
  const { url, consume } = await brokerWithJobs("a\nb\n");
  const consumer = new Weir(consume);
  await consumer.waitFor("stdout", /b\n/);
  expect(await consumer.kill("SIGINT")).toMatchObject({ status: 0, stderr: "" });
  expect(await jobsLeft(url)).toBe(0);
});

test("a deleted queue ends it", async () => {
  const { url, consume } = await brokerWithJobs("a\n");
  const consumer = new Weir(consume);
  await consumer.waitFor("stdout", /a\n/);
  await (await openChannel(url)).deleteQueue("jobs");
  expectFailure(await consumer.exited, "the queue jobs is gone");
});

test.each(["classic", "quorum"])("every line crosses a %s queue whose broker is killed midway", async (type) => {
  const broker = await serve();
  const target = ["jobs", "--url", broker.url, "--queue-type", type];
  const consumer = new Weir(["consume", ...target]);
  const publisher = new Weir(["publish", ...target]);
  publisher.child.stdin.write(numberedLines(1, 10_000));
  await consumer.waitFor("stdout", /^100$/m);

  await broker.weir.kill("SIGKILL");
  publisher.child.stdin.end(numberedLines(10_001, 11_000));
  await broker.restart();
  expect((await publisher.exited).status).toBe(0);
  await consumer.waitFor("stdout", /^11000\n/m);

  const { status, stdout, stderr } = await consumer.kill("SIGTERM");
  expect([...new Set(stdout.match(/.*\n/g))].join("")).toBe(numberedLines(1, 11_000));
  expect(stderr).toMatch(/lost the connection.*\n.*reconnected/);
  expect(status).toBe(0);
});

test("a broker whose heartbeats stop counts as lost", async () => {
  const { weir, url } = await brokerWithJobs("a\n", serve);
  const consumer = new Weir(["consume", "jobs", "--url", `${url}?heartbeat=1`]);
  await consumer.waitFor("stdout", /a\n/);
  weir.child.kill("SIGSTOP");
  await consumer.waitFor("stderr", /heartbeats have stopped/);
  weir.child.kill("SIGCONT");
  expect(await consumer.waitFor("stderr", /reconnected.*/)).toContain(new URL(url).host);
});
