import { expect, test } from "vitest";
import { startBroker } from "../support/broker.ts";
import { declare, numbered, publish, range, readyCount } from "../support/clients.ts";
import { methodFrame } from "../support/frames.ts";
import { eventually } from "../support/waiting.ts";
import { framesOf, KiB, MiB, SMALL_NODE, untilEmpty, untilUsed, usedBytes } from "./support.ts";

/** Its pool for transactions and interleaved messages has a little over 10 MiB. */
async function smallBroker(options) {
  const broker = await startBroker(SMALL_NODE, options);
  const channel = await broker.channel();
  await declare(channel, "q");
  return { broker, channel };
}

async function transactional(broker) {
  const client = await broker.raw();
  await client.call("tx.select");
  return client;
}

function stage(client, mebibytes) {
  for (const number of range(1, mebibytes)) client.write(...framesOf(numbered(number, MiB)));
}

/** Resolves to the frames of a message on each of so many channels. */
async function messagesOnChannels(client, count, bodyBytes) {
  const ids = range(2, count + 1);
  await Promise.all(ids.map((channel) => client.call("channel.open", { channel })));
  return ids.map((id) => framesOf(numbered(id, bodyBytes), id));
}

test("a transaction that outgrows the pool is refused, and its connection goes on", async () => {
  const { broker, channel } = await smallBroker();
  const client = await transactional(broker);
  stage(client, 13);
  expect(await client.next("channel.close")).toMatchObject({
    replyCode: 406,
    replyText: expect.stringContaining("too large"),
  });
  await client.call("channel.open", { channel: 2 });
  expect([await usedBytes(broker, "staged"), await readyCount(channel, "q")]).toEqual([0, 0]);
});

test("a transaction of one message commits, though that is larger than the pool", async () => {
  const { broker, channel } = await smallBroker();
  const client = await transactional(broker);
  client.write(...framesOf(Buffer.alloc(12 * MiB)));
  await client.call("tx.commit");
  expect(await readyCount(channel, "q")).toBe(1);
});

test("transactions that together outgrow the pool take turns, and all commit", async () => {
  const { broker, channel } = await smallBroker();
  const clients = await Promise.all(range(1, 8).map(() => transactional(broker)));
  for (const client of clients) stage(client, 4);
  await Promise.all(clients.map((client) => client.call("tx.commit")));
  expect(await readyCount(channel, "q")).toBe(32);
  await untilEmpty(broker, "staged");
});

test("a large transaction that is left open delays no small one, and gives way to a large one", async () => {
  const { broker, channel } = await smallBroker({ clockRate: 5 });
  const [idle, other] = [await transactional(broker), await transactional(broker)];
  stage(idle, 6);
  await untilUsed(broker, "staged", 6 * MiB);
  other.publish("q", "small");
  await other.call("tx.commit");
  await publish(channel, "q", [1], { bodyBytes: MiB });
  await idle.roundTrip();

  stage(other, 1);
  await other.call("tx.commit");
  expect((await idle.next("connection.close")).replyText).toContain("came too slowly");
  expect(await readyCount(channel, "q")).toBe(3);
});

test("a client that leaves messages unfinished on many channels is closed, and blocks nobody", async () => {
  const { broker, channel } = await smallBroker();
  const client = await broker.raw();
  const messages = await messagesOnChannels(client, 120, 100 * KiB);
  client.write(...messages.flatMap((frames) => frames.slice(0, -1)));
  expect(await client.next("connection.close")).toMatchObject({
    replyCode: 506,
    replyText: expect.stringContaining("too large"),
  });
  await publish(channel, "q", [1]);
  await untilEmpty(broker, "staged");
});

test.each([100 * KiB, MiB])(
  "clients that interleave messages of %i bytes beyond the pool take turns",
  async (bytes) => {
    const { broker, channel } = await smallBroker();
    const clients = await Promise.all(range(1, 6).map(() => broker.raw()));
    const count = Math.floor((4 * MiB) / bytes);
    const all = await Promise.all(clients.map((client) => messagesOnChannels(client, count, bytes)));
    for (const [i, messages] of all.entries()) {
      clients[i].write(...messages[0].flatMap((_, at) => messages.map((frames) => frames[at])));
    }
    await eventually(async () => expect(await readyCount(channel, "q")).toBe(clients.length * count));
    await untilEmpty(broker, "staged");
  },
);

test("what waits behind the slow methods of many connections shares one pool", async () => {
  const { broker, channel } = await smallBroker();
  const limitBytes = await broker.metric("weir_pool_limit_bytes", { pool: "mailboxes" });
  const clients = await Promise.all(range(1, 10).map(() => broker.raw()));
  const messages = range(1, 200).flatMap((number) => framesOf(numbered(number, 4 * KiB)));
  broker.disk.hold();
  for (const [i, client] of clients.entries()) {
    client.write(methodFrame(1, "queue.declare", { queue: `slow-${i}`, durable: true }), ...messages);
  }
  const gates = async () => (await broker.metrics()).holds("connection").map(({ gate }) => gate);
  await eventually(async () => expect(await gates()).toEqual(clients.map(() => "mailbox")));
  expect(await usedBytes(broker, "mailboxes")).toBeLessThan(limitBytes + clients.length * 16 * KiB);

  broker.disk.release();
  await eventually(async () => expect(await readyCount(channel, "q")).toBe(2000));
  await untilEmpty(broker, "mailboxes");
});

test("read buffers keep no alarm up, and cost their connections only when memory is about to run out", async () => {
  const { broker, channel } = await smallBroker();
  const limitBytes = await broker.metric("weir_pool_limit_bytes", { pool: "read_buffers" });
  const clients = await Promise.all(range(1, 120).map(() => broker.raw()));
  const unfinished = Buffer.concat(framesOf(Buffer.alloc(128 * KiB)).slice(0, -1));
  for (const client of clients) client.write(unfinished);
  const kibEach = async () => Math.floor((await usedBytes(broker, "read_buffers")) / clients.length / KiB);
  await eventually(async () => expect(await kibEach()).toBe(128));
  broker.memory.usedBytes = 70 * MiB;
  await eventually(async () => expect(await broker.metric("weir_memory_used_bytes")).toBeGreaterThan(0));
  await publish(channel, "q", [1]);
  const closes = () => clients.flatMap((client) => client.received("connection.close"));
  expect([await broker.metric("rabbitmq_alarms_memory_used_watermark"), closes()]).toEqual([0, []]);

  broker.memory.usedBytes = 800_000_000;
  await eventually(async () => expect(await usedBytes(broker, "read_buffers")).toBeLessThan(limitBytes));
  await eventually(() => expect(closes()[0]).toMatchObject({ replyCode: 506 }));
  expect(closes().length).toBeLessThan(clients.length / 4);
  expect(await readyCount(channel, "q")).toBe(1);
});
