// What a backup costs the node that it is taken from, and what it leaves behind if it fails.

import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { dirname, join } from "node:path";
import { buffer } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { operatorOf, Weir } from "../cli/processes.ts";
import { startBroker } from "../support/broker.ts";
import { declare, drainNumbers, publish, range } from "../support/clients.ts";
import { bytesIn } from "../support/processes.ts";
import { eventually } from "../support/waiting.ts";
import { beginDownload, download, expectRefusal, newPath, restored, SMALL_SEGMENTS, segmentsOf } from "./support.ts";

const MiB = 2 ** 20;
/** Far more than the kernel's buffers take of a download that nobody reads. */
const DEEP_COUNT = 32;

/** A download that has stalled, of messages that have been purged since. */
async function withStalledDownload() {
  const broker = await startBroker({ "storage.segment_size": "1MiB" });
  const channel = await broker.channel();
  await declare(channel, "deep");
  await publish(channel, "deep", range(1, DEEP_COUNT), { bodyBytes: MiB });
  const response = await beginDownload(broker);
  await channel.purgeQueue("deep");
  await publish(channel, "deep", range(1, 4), { bodyBytes: MiB });
  await channel.purgeQueue("deep");
  await eventually(async () => expect(await broker.metric("weir_log_bytes")).toBeLessThan(3 * MiB));
  expect(bytesIn(broker)).toBeGreaterThan(8 * MiB);
  const untilFreed = () => eventually(() => expect(bytesIn(broker)).toBeLessThan(3 * MiB));
  return { broker, response, untilFreed };
}

test("segments that compaction removes during a backup stay until they are sent", async () => {
  const { response, untilFreed } = await withStalledDownload();
  const file = newPath("weir.backup");
  writeFileSync(file, await buffer(response));
  await untilFreed();
  const copy = await restored([file]);
  expect(await drainNumbers(await copy.channel(), "deep")).toEqual(range(1, DEEP_COUNT));
});

test.each([
  ["its receiver goes away", /has gone/, ({ response }) => response.destroy()],
  ["the disk runs low", /low on disk space/, ({ broker }) => Object.assign(broker.disk, { freeBytes: 1000 })],
  ["the node stops", /is stopping/, ({ broker }) => broker.stop()],
])("a backup ends and frees the disk when %s", async (_, reason, happen) => {
  const stalled = await withStalledDownload();
  await happen(stalled);
  expect((await stalled.broker.logged({ msg: "backup failed" })).reason).toMatch(reason);
  await stalled.untilFreed();
  await expect(buffer(stalled.response)).rejects.toThrow();
});

test("the node ends a backup that nobody reads, and takes only four at once", async () => {
  const broker = await startBroker();
  const channel = await broker.channel();
  await declare(channel, "deep");
  await publish(channel, "deep", range(1, DEEP_COUNT), { bodyBytes: MiB });
  await channel.connection.close();
  const responses = await Promise.all(range(1, 4).map(() => beginDownload(broker)));
  expect(await broker.api("GET", "/backup")).toMatchObject({ status: 503, body: { reason: /4 backups/ } });
  const stalls = () => broker.log.items.filter(({ reason }) => reason === "less than 1 MiB of it was taken in 60 s");
  await eventually(() => {
    broker.skipTime(61_000);
    expect(stalls()).toHaveLength(4);
  });
  for (const response of responses) await expect(buffer(response)).rejects.toThrow();
  expect((await beginDownload(broker)).statusCode).toBe(200);
});

test("a backup needs an administrator, and a refused one leaves the last backup alone", async () => {
  const broker = await startBroker();
  await broker.api("PUT", "/users/anna", { password: "a password", tags: "monitoring,policymaker" });
  const file = newPath("weir.backup");
  writeFileSync(file, "the last backup");
  const { attempt } = operatorOf(broker);
  expectRefusal(await attempt(["backup", file, "--user", "anna", "--password", "a password"]), "Not administrator");
  expectRefusal(await attempt(["backup", join(file, "below")]), /cannot write .*below/);
  expect(readdirSync(dirname(file))).toEqual(["weir.backup"]);
  expect(readFileSync(file, "utf8")).toBe("the last backup");
});

/** A backup over an older one, from a server that has sent the head of its reply and nothing more. */
async function withSlowNode() {
  const broker = await startBroker();
  const channel = await broker.channel();
  await declare(channel, "jobs");
  await publish(channel, "jobs", [1], { bodyBytes: 100_000 });
  const whole = await download(broker);
  const slowNode = createServer().listen(0, "127.0.0.1");
  onTestFinished(() => void slowNode.close());
  await once(slowNode, "listening");
  const file = newPath("weir.backup");
  writeFileSync(file, "the last backup");
  const weir = new Weir(["backup", file, "--url", `http://127.0.0.1:${slowNode.address().port}`]);
  const [, reply] = await once(slowNode, "request");
  reply.writeHead(200, { "content-type": "application/vnd.weir.backup", "content-length": whole.length });
  const expectFailure = async (cause) => {
    expectRefusal(await weir.exited, cause);
    expect(readdirSync(dirname(file))).toEqual(["weir.backup"]);
    expect(readFileSync(file, "utf8")).toBe("the last backup");
  };
  return { whole, reply, weir, expectFailure };
}

test("a backup tells its progress, and leaves the last one alone if the node goes away", async () => {
  const { whole, reply, weir, expectFailure } = await withSlowNode();
  let sentBytes = 0;
  await eventually(() => {
    reply.write(whole.subarray(sentBytes, sentBytes + 300));
    sentBytes += 300;
    expect(weir.stderr).toMatch(/^weir: backing up [\d.]+KiB: \d+%\n/);
  });
  reply.destroy();
  await expectFailure("ended the download early");
});

test("Ctrl-C leaves the last backup alone", async () => {
  const { whole, reply, weir, expectFailure } = await withSlowNode();
  reply.write(whole.subarray(0, 50_000));
  await weir.kill("SIGINT");
  await expectFailure("interrupted by SIGINT");
});

test("a backup of a log that has gone bad on the node's disk fails, and names the segment", async () => {
  const broker = await startBroker(SMALL_SEGMENTS);
  const channel = await broker.channel();
  await declare(channel, "jobs");
  for (const number of range(1, 3)) await publish(channel, "jobs", [number], { bodyBytes: 100_000 });
  const [first] = segmentsOf(broker).sort();
  const bytes = readFileSync(join(broker.dataDir, first));
  bytes[50_000] ^= 1;
  writeFileSync(join(broker.dataDir, first), bytes);
  const file = newPath("weir.backup");
  expectRefusal(await operatorOf(broker).attempt(["backup", file]), `damaged on the node's own disk, ${first}`);
  expect(existsSync(file)).toBe(false);
});
