import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { spawnBroker, startBroker } from "../support/broker.ts";
import {
  consume,
  declare,
  drain,
  drainNumbers,
  numbered,
  numberOf,
  publish,
  QUEUE_TYPES,
  range,
} from "../support/clients.ts";
import { bytesIn, temporaryDirectory } from "../support/processes.ts";
import { eventually } from "../support/waiting.ts";

const SEGMENT_BYTES = 64 * 1024;
const SMALL_SEGMENTS = { "storage.segment_size": SEGMENT_BYTES };

describe.each(QUEUE_TYPES)("with a %s queue", (type) => {
  test("a failed sync is fatal, confirms nothing and is not tried again", async () => {
    const broker = await startBroker();
    const channel = await broker.channel();
    await declare(channel, "q", type);
    await publish(channel, "q", [1]);
    const client = await broker.raw();
    await client.call("confirm.select");
    const error = new Error("EIO");
    broker.disk.syncError = error;
    client.publish("q", "2");
    expect(await broker.fault()).toBe(error);

    broker.disk.syncError = undefined;
    const syncsBefore = broker.disk.syncsBegun;
    client.publish("q", "3");
    await client.roundTrip();
    await client.roundTrip();
    expect(broker.disk.syncsBegun).toBe(syncsBefore);
    expect(client.received("basic.ack")).toEqual([]);
  });

  test.each([
    ["consumed", (channel) => drain(channel, "q")],
    ["purged", (channel) => channel.purgeQueue("q")],
    ["deleted with their queue", (channel) => channel.deleteQueue("q")],
  ])("segments go when their messages are %s", async (_, remove) => {
    const broker = await startBroker(SMALL_SEGMENTS);
    const channel = await broker.channel();
    await declare(channel, "q", type);
    await publish(channel, "q", range(1, 200), { bodyBytes: 10_000 });
    expect(bytesIn(broker)).toBeGreaterThan(2_000_000);
    await remove(channel);
    await eventually(() => expect(bytesIn(broker)).toBeLessThan(3 * SEGMENT_BYTES));

    await broker.restart();
    expect(await declare(await broker.channel(), "q", type)).toMatchObject({ messageCount: 0 });
  });

  test("held messages do not pin the log, and survive its compaction", async () => {
    const broker = await startBroker(SMALL_SEGMENTS);
    const channel = await broker.channel();
    await declare(channel, "q", type);
    const deliveries = await consume(channel, "q");
    const held = [];
    // One small message is held in every segment or so, between large ones that are acked.
    for (const round of range(1, 40)) {
      await publish(channel, "q", [round], { bodyBytes: 100 });
      await publish(channel, "q", [0], { bodyBytes: 50_000 });
      channel.ack((await deliveries.atLeast(2 * round)).at(-1));
      held.push(numbered(round, 100).toString());
    }
    // Up to four segments of garbage are tolerated.
    await eventually(() => expect(bytesIn(broker)).toBeLessThan(8 * SEGMENT_BYTES));
    await channel.close();

    await broker.restart();
    expect((await drain(await broker.channel(), "q")).map(({ content }) => content.toString())).toEqual(held);
  });

  test.each([true, false])("a backlog beyond the cache comes back from disk (persistent: %s)", async (persistent) => {
    const cacheBytes = 2 * 1024 * 1024;
    const broker = await startBroker({ "storage.cache_size": cacheBytes, "storage.segment_size": 1024 * 1024 });
    const channel = await broker.channel();
    await declare(channel, "q", type);
    await publish(channel, "q", range(1, 1000), { bodyBytes: 10_000, persistent });
    await eventually(async () => expect(await broker.metric("weir_cache_bytes")).toBeLessThanOrEqual(cacheBytes));
    const messages = await drain(channel, "q");
    expect(messages.map(numberOf)).toEqual(range(1, 1000));
    expect(messages.filter((message) => !message.content.equals(numbered(numberOf(message), 10_000)))).toEqual([]);
  });
});

/** Makes a process's `fdatasync` fail for as long as `trigger` exists. */
function failingSyncs(trigger) {
  const script = `import { existsSync } from "node:fs";
    import fs from "node:fs";
    import { syncBuiltinESMExports } from "node:module";
    const { fdatasync } = fs;
    fs.fdatasync = (fd, done) =>
      existsSync(${JSON.stringify(trigger)}) ? done(new Error("EIO: fdatasync")) : fdatasync(fd, done);
    syncBuiltinESMExports();`;
  return ["--import", `data:text/javascript,${encodeURIComponent(script)}`];
}

test("a failed sync ends the process, and the next one has all that was confirmed", async () => {
  const trigger = join(temporaryDirectory(), "fail");
  const broker = await spawnBroker({}, { nodeArgs: failingSyncs(trigger) });
  const channel = await broker.channel();
  await declare(channel, "q");
  await publish(channel, "q", [1]);
  writeFileSync(trigger, "");
  await expect(publish(channel, "q", [2])).rejects.toThrow("closed");
  expect(await broker.process.exited).toMatchObject({ status: 1, stderr: "weir: fatal fault: EIO: fdatasync\n" });

  const next = await startBroker({}, { dataDir: broker.dataDir });
  expect((await drainNumbers(await next.channel(), "q"))[0]).toBe(1);
});

test("the directory's lock keeps a second broker out until the first has died", async () => {
  const first = await spawnBroker();
  const channel = await first.channel();
  await declare(channel, "q");
  await publish(channel, "q", [1]);
  await expect(startBroker({}, { dataDir: first.dataDir })).rejects.toThrow(
    `${first.dataDir} is locked by another process`,
  );
  await publish(channel, "q", [2]);

  await first.process.kill("SIGKILL");
  const second = await startBroker({}, { dataDir: first.dataDir });
  expect(await drainNumbers(await second.channel(), "q")).toEqual([1, 2]);
});
