import { expect, test } from "vitest";
import { startBroker } from "../support/broker.ts";
import { expectFailure, numberedLines, occupyPort, openChannel, run, serve, Weir } from "./processes.ts";

function nextMessage(channel, queue) {
  return new Promise((resolve) => channel.consume(queue, resolve, { noAck: true }));
}

test("lines become persistent messages in a durable queue, byte for byte", async () => {
  const { url } = await startBroker();
  const published = await run(["publish", "007"], "\xef\xbb\xbfa\r\n\n\xff\x00b", { env: { WEIR_URL: url } });
  expect(published).toEqual({ status: 0, stdout: "", stderr: "" });

  const channel = await openChannel(url);
  expect((await channel.assertQueue("007", { durable: true })).messageCount).toBe(3);
  for (const body of ["a", "", "\xff\x00b"]) {
    const { content, properties } = await channel.get("007");
    expect([content.toString("latin1"), properties.deliveryMode]).toEqual([body, 2]);
  }
});

test("--queue-type applies only to a queue that is missing", async () => {
  const { url } = await startBroker();
  expect((await run(["publish", "jobs", "--url", url, "--queue-type", "quorum"], "a\n")).status).toBe(0);
  expect((await run(["publish", "jobs", "--url", url, "--queue-type", "classic"], "b\n")).status).toBe(0);
  const channel = await openChannel(url);
  expect((await channel.assertQueue("jobs", { arguments: { "x-queue-type": "quorum" } })).messageCount).toBe(2);
});

test("each URL is tried once at the start", async () => {
  const port = await occupyPort();
  const deadUrl = `amqp://127.0.0.1:${port}`;
  expectFailure(await run(["publish", "jobs", "--url", deadUrl], "a\n"), `cannot connect to 127.0.0.1:${port}`);
  const { url } = await startBroker();
  expect((await run(["publish", "--url", deadUrl, "--url", url, "jobs"], "a\n")).status).toBe(0);
});

test("a refused login or virtual host ends it", async () => {
  const { url } = await startBroker();
  const refused = await run(["publish", "jobs", "--url", url.replace("//", "//guest:hunter2@")]);
  expectFailure(refused, "refused the login");
  expect(refused.stderr).not.toContain("hunter2");
  expectFailure(await run(["publish", "jobs", "--url", `${url}/missing`]), /cannot connect to .*NOT_ALLOWED.*missing/);
});

test("a nack ends it", async () => {
  const { url } = await startBroker();
  const channel = await openChannel(url);
  await channel.assertQueue("jobs", { arguments: { "x-max-length": 1, "x-overflow": "reject-publish" } });
  expect((await run(["publish", "jobs", "--url", url], "a\n")).status).toBe(0);
  expectFailure(await run(["publish", "jobs", "--url", url], "b\n"), /rejected line 1.*line 1 is not confirmed/);
});

test("a deleted queue ends it, though stdin is still open", async () => {
  const { url } = await startBroker();
  const channel = await openChannel(url);
  await channel.assertQueue("jobs");
  const publisher = new Weir(["publish", "jobs", "--url", url]);
  publisher.child.stdin.write("a\n");
  await nextMessage(channel, "jobs");
  await channel.deleteQueue("jobs");
  publisher.child.stdin.write("b\n");
  expectFailure(await publisher.exited, "the queue jobs was deleted");
});

test("a line over its own limit or the broker's ends it", async () => {
  const { url } = await startBroker({ max_message_size: 100 });
  const input = `a\nb\n${"c".repeat(101)}\n`;
  expectFailure(
    await run(["publish", "jobs", "--url", url, "--max-line-bytes", "50"], input),
    /line 3 is longer than 50 bytes.*confirmed up to line 2/,
  );
  expectFailure(await run(["publish", "jobs", "--url", url], input), "closed the channel: PRECONDITION_FAILED");
});

test("lines that a killed broker never confirmed are sent again", async () => {
  const broker = await serve(["--set", "disk_free_limit.absolute=1PB"]);
  const publisher = new Weir(["publish", "jobs", "--url", broker.url]);
  publisher.child.stdin.end(numberedLines(1, 10_000));
  await publisher.waitFor("stderr", /blocks publishing \(low on disk\)/);

  await broker.weir.kill("SIGKILL");
  await serve(["--amqp-port", new URL(broker.url).port], { dataDir: broker.dataDir });
  expect(await publisher.exited).toMatchObject({
    status: 0,
    stderr: expect.stringMatching(/lost the connection.*\n.*reconnected/),
  });
  const consumed = await run(["consume", "jobs", "--url", broker.url, "--count", "10000"]);
  expect(consumed.stdout).toBe(numberedLines(1, 10_000));
});

test("it gives up on a broker that stays away", async () => {
  const broker = await serve();
  const channel = await openChannel(broker.url);
  await channel.assertQueue("jobs");
  const publisher = new Weir(["publish", "jobs", "--url", broker.url, "--reconnect-timeout", "1"]);
  publisher.child.stdin.write("a\n");
  await nextMessage(channel, "jobs");
  await broker.weir.kill("SIGTERM");
  expect(await publisher.exited).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/lost the connection.*\n.*could not reconnect within 1 s/),
  });
});
