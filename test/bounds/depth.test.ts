// Small segments make for small pages, so these queues are deep: all but their two ends is in the log.
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { Page } from "../../src/queue/state/page.ts";
import { PageCache } from "../../src/queue/state/page-cache.ts";
import { startBroker } from "../support/broker.ts";
import {
  consume,
  declare,
  drain,
  drainNumbers,
  numbered,
  numberOf,
  publish,
  publishOne,
  QUEUE_TYPES,
  range,
  readyCount,
} from "../support/clients.ts";
import { startCluster } from "../support/cluster.ts";
import { bytesIn } from "../support/processes.ts";
import { eventually } from "../support/waiting.ts";
import { publishUnbatched } from "./support.ts";

const SEGMENT_BYTES = 64 * 1024;
const SMALL_SEGMENTS = { "storage.segment_size": SEGMENT_BYTES };
const BATCHES_IN_MEMORY = 256;
const DEPTH = 1500;
const MIB = 2 ** 20;

function spyOn(prototype, method) {
  const spy = vi.spyOn(prototype, method);
  onTestFinished(() => spy.mockRestore());
  return spy.mock;
}

async function withQueue(type, extraArguments) {
  const broker = await startBroker(SMALL_SEGMENTS);
  const channel = await broker.channel();
  await declare(channel, "q", type, extraArguments);
  return { broker, channel };
}

describe.each(QUEUE_TYPES)("a deep %s queue", (type) => {
  test("keeps a bounded number of batches in memory, also while all are held, and comes back whole", async () => {
    const added = spyOn(PageCache.prototype, "add");
    const untilBounded = () =>
      eventually(() => expect(added.contexts.at(-1).weight).toBeLessThanOrEqual(BATCHES_IN_MEMORY));
    const { broker, channel } = await withQueue(type);
    await publishUnbatched(channel, "q", range(1, DEPTH));
    await untilBounded();
    const held = await (await consume(channel, "q")).atLeast(DEPTH);
    await untilBounded();
    for (const message of held) if (numberOf(message) % 3 === 0) channel.ack(message);
    await channel.close();
    await broker.restart();

    const messages = await drain(await broker.channel(), "q");
    expect(messages.map(numberOf)).toEqual(range(1, DEPTH).filter((number) => number % 3 > 0));
    expect(messages.every(({ fields }) => fields.redelivered)).toBe(true);
  });

  test("counts the exact bytes of what comes back from pages that are not in memory", async () => {
    const { broker, channel } = await withQueue(type);
    const numbers = range(1, DEPTH);
    await publishUnbatched(channel, "q", numbers);
    const worker = await broker.channel();
    for (const message of await (await consume(worker, "q")).atLeast(DEPTH))
      if (numberOf(message) % 7 === 0) worker.ack(message);
    await worker.close();

    const bytes = numbers.filter((number) => number % 7 > 0).join("").length;
    const counts = { message_bytes_ready: bytes };
    await eventually(async () => expect((await broker.api("GET", "/queues/%2F/q")).body).toMatchObject(counts));
  });

  test("gives back the space around the few messages that stay, and has those after a restart", async () => {
    const moved = spyOn(Page.prototype, "relocate");
    const { broker, channel } = await withQueue(type);
    await publishUnbatched(channel, "q", range(1, DEPTH), 1000);
    for (const message of await (await consume(channel, "q")).atLeast(DEPTH))
      if (numberOf(message) % 20 > 0) channel.ack(message);
    await eventually(() => expect(bytesIn(broker)).toBeLessThan(10 * SEGMENT_BYTES));
    expect(moved.calls).not.toEqual([]);
    await broker.restart();

    const expected = range(1, DEPTH / 20).map((number) => numbered(20 * number, 1000));
    expect((await drain(await broker.channel(), "q")).map(({ content }) => content)).toEqual(expected);
  });

  test("expires and purges what is in the log", async () => {
    const { broker, channel } = await withQueue(type);
    await publishUnbatched(channel, "q", [0]);
    await publishUnbatched(channel, "q", range(1, DEPTH), 100, { expiration: 1 });
    await publishUnbatched(channel, "q", range(1, DEPTH), 1000);
    await channel.get("q", { noAck: true });
    await eventually(async () => expect(await readyCount(channel, "q")).toBe(DEPTH));
    expect(await channel.purgeQueue("q")).toEqual({ messageCount: DEPTH });
    await eventually(() => expect(bytesIn(broker)).toBeLessThan(6 * SEGMENT_BYTES));
  });
});

test("a deep queue that is not durable pages its transient messages out, and delivers them all", async () => {
  const evicted = spyOn(Page.prototype, "evict");
  const channel = await (await startBroker(SMALL_SEGMENTS)).channel();
  await channel.assertQueue("q", { durable: false });
  await publishUnbatched(channel, "q", range(1, DEPTH));
  await eventually(() => expect(evicted.results.filter(({ value }) => value).length).toBeGreaterThan(100));
  expect(await drainNumbers(channel, "q")).toEqual(range(1, DEPTH));
});

test("what many channels send while the log is busy shares an entry, whatever its expiration and persistence", async () => {
  const { broker, channel } = await withQueue("classic");
  const connection = await broker.connect();
  const channels = await Promise.all(range(1, 50).map(() => connection.createConfirmChannel()));
  const entries = () => broker.metric("rabbitmq_raft_last_applied");
  await publish(channel, "q", [0]);
  const entriesBefore = await entries();
  const options = (i) => ({ persistent: i % 2 === 0, expiration: 1e8 + i });
  await Promise.all(channels.map((each, i) => publishOne(each, "q", numbered(i + 1), options(i))));
  expect((await entries()) - entriesBefore).toBeLessThan(10);

  await broker.restart();
  const messages = await drain(await broker.channel(), "q");
  expect(messages.map(numberOf).sort((a, b) => a - b)).toEqual([0, ...range(1, 50).filter((number) => number % 2)]);
});

test("a large message for many queues is stored once on each node, as a dead letter too", async () => {
  const { nodes } = await startCluster();
  const channel = await nodes[0].channel();
  const queues = range(1, 10).map((number) => `q${number}`);
  await declare(channel, "source", "quorum", { "x-message-ttl": 0, "x-dead-letter-exchange": "amq.fanout" });
  for (const queue of queues)
    await declare(channel, queue, "quorum").then(() => channel.bindQueue(queue, "amq.fanout", ""));
  channel.publish("amq.fanout", "", numbered(1, MIB));
  await publish(channel, "source", [2], { bodyBytes: MIB });
  for (const queue of queues) await eventually(async () => expect(await readyCount(channel, queue)).toBe(2));
  // A dead letter that is still in its queue at a stop is sent again.
  await nodes[0].untilMetric("rabbitmq_global_messages_dead_lettered_confirmed_total", 1);
  // A purge is answered only when all earlier removals are durable.
  expect(await channel.purgeQueue("source")).toEqual({ messageCount: 0 });
  await Promise.all(nodes.map((node) => node.stop()));
  for (const node of nodes) expect(bytesIn(node)).toBeLessThan(4 * MIB);

  await Promise.all(nodes.map((node) => node.start()));
  for (const queue of queues) expect(await drainNumbers(await nodes[1].channel(), queue)).toEqual([1, 2]);
});

test("a small page that compaction has opened again still counts in full against the bound", async () => {
  const added = spyOn(Page.prototype, "add");
  const channel = await (await startBroker()).channel();
  await declare(channel, "q");
  await publish(channel, "q", [0]);
  const [page] = added.contexts;
  page.evict();
  await page.relocate(new Set());
  await publishUnbatched(channel, "q", range(1, 5));
  expect(page.owner.cache.weight).toBe(6);
  await channel.purgeQueue("q");
  expect(page.owner.cache.weight).toBe(0);
});
