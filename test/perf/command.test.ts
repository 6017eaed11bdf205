import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { expectFailure, occupyPort, run } from "../cli/processes.ts";
import { startBroker } from "../support/broker.ts";
import { temporaryDirectory, Weir } from "../support/processes.ts";
import { startMeddler } from "./meddler.ts";

function perf(words, url) {
  return run(["perf", ...words.split(" ")], "", { env: { WEIR_URL: url } });
}

test("PerfTest's options shape the load, and the summary is JSON", async () => {
  const { url } = await startBroker();
  const words = `-H ${url},${url} -x 2 -y 3 -C 10 -s 64 -f persistent -c 5 -q 4 -A 2 --quorum-queue --json`;
  const { status, stdout } = await perf(`${words} --queue-pattern q-%d --queue-pattern-to 2`, url);
  const plan = { sizeBytes: 64, persistent: true, inFlight: 5, prefetch: 4, ackEvery: 2, queues: ["q-1", "q-2"] };
  expect(JSON.parse(stdout)).toMatchObject({ plan, confirmed: 20, consumed: 20, lost: 0 });
  expect(status).toBe(0);
});

test("loss is an exit status of 1", async () => {
  const { url } = await startMeddler(await startBroker(), { copies: (sequence) => (sequence === 3 ? 0 : 1) });
  const { status, stdout, stderr } = await perf("-C 10 -a --loss-timeout 1", url);
  expect(stdout).toMatch(/^lost +1$/m);
  expect(stderr).toMatch(/weir: the broker lost 1 message\n$/);
  expect(status).toBe(1);
});

test("Ctrl-C prints the summary and removes the queue", async () => {
  const meddler = await startMeddler(await startBroker());
  const weir = new Weir(["perf", "--uri", meddler.url, "--rate", "20", "--time", "600"]);
  await weir.waitFor("stderr", /^ +\d+ s +[\d.]+/m);
  expect(await weir.kill("SIGINT")).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/interrupted.*\nlost /s),
  });
  expect(meddler.sent("queue.delete")).toHaveLength(1);
});

test("a sweep tries each value, names one and draws a chart", async () => {
  const meddler = await startMeddler(await startBroker());
  const chart = join(temporaryDirectory(), "qos.svg");
  const { stdout, stderr } = await perf(`--sweep qos --sweep-values 20,2 -C 20 --chart ${chart}`, meddler.url);
  expect(meddler.sent("basic.qos")).toMatchObject([{ prefetchCount: 2 }, { prefetchCount: 20 }]);
  expect(stderr).toContain("[2/2] --qos 20");
  expect(stdout).toMatch(/--qos 20? is the smallest value within 5%/);
  expect(readFileSync(chart, "utf8")).toMatch(/^<svg.*Prefetch/s);
});

test("a failure to connect names the cause and never the password", async () => {
  const { port } = await startBroker();
  for (const [uri, cause] of [
    [`amqp://guest:hunter2@127.0.0.1:${port}`, "ACCESS_REFUSED"],
    [`amqps://guest:hunter2@127.0.0.1:${await occupyPort()}`, "cannot connect to 127.0.0.1"],
    ["guest:hunter2@127.0.0.1", "--uri must look like"],
  ]) {
    const result = await run(["perf", "--uri", uri]);
    expectFailure(result, cause);
    expect(result.stderr).not.toContain("hunter2");
  }
});

test.each([
  ["-s 15", "from 16"],
  ["-q 5 -A 6", "must not exceed --qos"],
  ["-c 5 --confirm-strategy none", "contradicts"],
  ["-x 0", "name a --queue"],
  ["-a -u jobs", "takes no named queue"],
  ["--sweep qos -u jobs", "takes no named ones"],
])("%s is refused in one line", async (words, cause) => {
  expectFailure(await perf(words, `amqp://127.0.0.1:${await occupyPort()}`), cause);
});
