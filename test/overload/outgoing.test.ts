import { expect, test } from "vitest";
import { startBroker } from "../support/broker.ts";
import { consume, declare, drainNumbers, numberOf, publish, range, readyCount } from "../support/clients.ts";
import { startCluster } from "../support/cluster.ts";
import { eventually, standstill } from "../support/waiting.ts";
import { framesOf, KiB, MiB, SMALL_NODE, stalled, untilEmpty, untilUsed, usedBytes } from "./support.ts";

/** More than the kernel takes for a client that does not read. */
const HUGE = { bodyBytes: 8 * MiB, persistent: false };

async function fill(node, queue, count, options) {
  const channel = await node.channel();
  await declare(channel, queue);
  await publish(channel, queue, range(1, count), options);
  return channel;
}

/** Passes a small and a medium message through a queue of its own. */
async function bystander(leader, node = leader) {
  const channel = await leader.channel();
  await declare(channel, "aside");
  const deliveries = await consume(await node.channel(), "aside", { noAck: true });
  return async () => {
    const count = deliveries.items.length;
    for (const bodyBytes of [10, 200 * KiB]) await publish(channel, "aside", [1], { bodyBytes, persistent: false });
    await deliveries.atLeast(count + 2);
  };
}

test.each(["basic.consume", "basic.get"])(
  "huge messages stay in their queue while clients that stalled in %s fill their pool, and smaller ones pass",
  async (method) => {
    const broker = await startBroker(SMALL_NODE);
    const channel = await fill(broker, "q", 4, HUGE);
    const clients = await Promise.all(range(1, 4).map(() => stalled(broker, method, { queue: "q" })));
    await eventually(async () => expect(await readyCount(channel, "q")).toBeLessThan(4));
    expect(await standstill(() => readyCount(channel, "q"), await bystander(broker))).toBe(3);
    expect(await usedBytes(broker, "leaving_huge")).toBeLessThan(9 * MiB);
    await broker.untilMetric("weir_pool_waiting_queues", 1, { pool: "leaving_huge" });

    for (const { socket } of clients) socket.resume();
    const got = () => clients.flatMap(({ inbox }) => inbox.items.filter(({ body }) => body).map(numberOf));
    await eventually(() => expect(got().sort()).toEqual(range(1, 4)));
    await untilEmpty(broker, "leaving_huge");
  },
);

test("a queue whose consumers have stalled leaves room for the huge messages of another", async () => {
  const broker = await startBroker({ "vm_memory_high_watermark.absolute": 200 * MiB });
  const channel = await fill(broker, "q", 3, HUGE);
  await fill(broker, "other", 2, HUGE);
  for (const _ of range(1, 3)) await stalled(broker, "basic.consume", { queue: "q" });
  await eventually(async () => expect(await readyCount(channel, "q")).toBe(2));
  expect(await drainNumbers(channel, "other")).toEqual([1, 2]);
  expect(await readyCount(channel, "q")).toBe(2);
});

test("a client that leaves a huge message unread is dropped after consumer_timeout, once another waits", async () => {
  const broker = await startBroker({ ...SMALL_NODE, consumer_timeout: 5000 }, { clockRate: 5 });
  const channel = await fill(broker, "q", 2, HUGE);
  await stalled(broker, "basic.consume", { queue: "q", noAck: true });
  await eventually(async () => expect(await readyCount(channel, "q")).toBe(1));
  expect(numberOf(await channel.get("q"))).toBe(2);
  expect((await broker.logged({ msg: "connection dropped" })).reason).toContain("unread");
});

test("stalled consumers of small messages share one pool, and a healthy one goes on when that is full", async () => {
  const broker = await startBroker(SMALL_NODE);
  const channel = await fill(broker, "q", 0);
  const limitBytes = await broker.metric("weir_pool_limit_bytes", { pool: "outboxes" });
  const clients = await Promise.all(
    range(1, 12).map(() => stalled(broker, "basic.consume", { queue: "q", noAck: true })),
  );
  await broker.untilMetric("rabbitmq_global_consumers", clients.length);
  while ((await readyCount(channel, "q")) < 1000) {
    await publish(channel, "q", range(1, 1000), { bodyBytes: 8000, persistent: false });
  }
  await standstill(() => readyCount(channel, "q"), await bystander(broker));
  expect(await usedBytes(broker, "outboxes")).toBeLessThan(limitBytes + 64 * KiB + clients.length * 16 * KiB);

  for (const { socket } of clients) socket.destroy();
  await untilEmpty(broker, "outboxes");
});

test("huge returns wait unread while others leave theirs unread, and routable messages pass", async () => {
  const broker = await startBroker(SMALL_NODE);
  const channel = await fill(broker, "q", 0);
  const body = Buffer.alloc(HUGE.bodyBytes);
  const [first, second] = [await broker.raw(), await broker.raw()];
  first.socket.pause();
  first.write(...framesOf(body, 1, { routingKey: "nowhere", mandatory: true }));
  await untilUsed(broker, "unread", body.length);
  second.write(...framesOf(body, 1, { routingKey: "nowhere", mandatory: true }));
  const hold = { name: second.name, gate: "outbox", account: "other clients, which do not read their returns" };
  await eventually(async () => expect((await broker.metrics()).holds("connection")).toEqual([hold]));
  channel.sendToQueue("q", body, { mandatory: true });
  await channel.waitForConfirms();

  first.socket.resume();
  for (const client of [first, second]) expect((await client.next("basic.return")).body.length).toBe(body.length);
  await untilEmpty(broker, "unread");
});

test("direct replies that a requester does not read are dropped once they fill their pools", async () => {
  const broker = await startBroker(SMALL_NODE);
  const server = await fill(broker, "q", 0);
  const connection = await broker.connect();
  const requester = await connection.createConfirmChannel();
  await requester.consume("amq.rabbitmq.reply-to", () => {}, { noAck: true });
  requester.sendToQueue("q", Buffer.of(), { replyTo: "amq.rabbitmq.reply-to" });
  await requester.waitForConfirms();
  connection.connection.stream.removeAllListeners("readable").pause();
  const { replyTo } = (await server.get("q")).properties;
  await publish(server, replyTo, range(1, 20), { bodyBytes: MiB });
  expect(await broker.metric("weir_messages_dropped_total", { reason: "reply_not_taken" })).toBeGreaterThan(0);
  expect(await usedBytes(broker, "unread")).toBeLessThan(3 * MiB);
});

test("a leader stops sending huge messages to a node whose consumers have stalled, and goes on when they read", async () => {
  const [leader, entry] = (await startCluster(2, SMALL_NODE)).nodes;
  const channel = await fill(leader, "q", 0);
  const clients = await Promise.all(range(1, 6).map(() => stalled(entry, "basic.consume", { queue: "q" })));
  await eventually(async () => expect((await channel.checkQueue("q")).consumerCount).toBe(6));
  await publish(channel, "q", [1, 2], HUGE);
  await untilUsed(entry, "inbox_huge", HUGE.bodyBytes);
  const bystanderWorks = await bystander(leader, entry);
  await publish(channel, "q", range(3, 6), HUGE);
  expect(await standstill(() => readyCount(channel, "q"), bystanderWorks)).toBe(4);

  for (const { socket } of clients) socket.resume();
  const got = () => clients.flatMap((client) => client.received("basic.deliver").map(numberOf));
  await eventually(() => expect(got().sort()).toEqual(range(1, 6)));
  await untilEmpty(entry, "inbox_huge");
});
