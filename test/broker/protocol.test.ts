import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { expect, test } from "vitest";
import { startBroker } from "../support/broker.ts";
import {
  consume,
  declare,
  drainNumbers,
  numbered,
  numberOf,
  openChannel,
  publish,
  QUEUE_TYPES,
  range,
} from "../support/clients.ts";
import { bodyFrame, headerFrame, methodFrame } from "../support/frames.ts";

async function setUp(...queues) {
  const broker = await startBroker();
  const connection = await broker.connect();
  const channel = await openChannel(connection);
  for (const queue of queues) await declare(channel, queue);
  return { broker, connection, channel };
}

test.each([
  ["direct", ["a.b"], [1]],
  ["fanout", ["ignored"], [1, 2, 3]],
  ["topic", ["a.*"], [1, 2]],
  ["headers", ["", { "x-match": "any", colour: "red", size: 3 }], [2, 3]],
])("a %s exchange routes by its bindings", async (type, binding, expected) => {
  const { channel } = await setUp("q");
  await channel.assertExchange("x", type);
  await channel.bindQueue("q", "x", ...binding);
  channel.publish("x", "a.b", numbered(1), { headers: { colour: "blue" } });
  channel.publish("x", "a.c", numbered(2), { headers: { colour: "red" } });
  channel.publish("x", "a.b.c", numbered(3), { headers: { size: 3 } });
  await channel.unbindQueue("q", "x", ...binding);
  channel.publish("x", "a.b", numbered(4), { headers: { size: 3 } });
  expect(await drainNumbers(channel, "q")).toEqual(expected);
});

test("two ways to a queue bring one copy, and the alternate exchange gets the rest", async () => {
  const { channel } = await setUp("q", "rest");
  await channel.assertExchange("x", "direct", { alternateExchange: "amq.fanout" });
  await channel.bindQueue("rest", "amq.fanout", "");
  await channel.bindExchange("amq.topic", "x", "k");
  await channel.bindQueue("q", "amq.topic", "#");
  await channel.bindQueue("q", "x", "k");
  channel.publish("x", "k", numbered(1));
  channel.publish("x", "other", numbered(2));
  expect(await drainNumbers(channel, "q")).toEqual([1]);
  expect(await drainNumbers(channel, "rest")).toEqual([2]);
});

test("CC and BCC add routing keys, and no consumer sees BCC", async () => {
  const { channel } = await setUp("a", "b", "c");
  channel.sendToQueue("a", numbered(1), { CC: ["b"], BCC: ["c"] });
  for (const queue of ["a", "b", "c"]) expect((await channel.get(queue)).properties.headers).toEqual({ CC: ["b"] });
});

test("an unroutable mandatory message comes back before its confirm", async () => {
  const client = await (await startBroker()).raw();
  await client.call("confirm.select");
  client.publish("nowhere", "1", { exchange: "amq.direct", mandatory: true });
  expect(await client.inbox.atLeast(2)).toMatchObject([
    { name: "basic.return", replyCode: 312, replyText: "NO_ROUTE", exchange: "amq.direct", body: Buffer.from("1") },
    { name: "basic.ack", deliveryTag: 1 },
  ]);
  client.publish("nowhere", "2");
  expect((await client.inbox.atLeast(3))[2]).toMatchObject({ name: "basic.ack", deliveryTag: 2 });
});

test.each(QUEUE_TYPES)("a %s queue hands on every property, and bodies of any size", async (type) => {
  const { channel } = await setUp();
  await declare(channel, "q", type);
  const properties = {
    contentType: "text/plain",
    contentEncoding: "gzip",
    headers: { text: "é", number: 1.5, flag: true, nothing: null, bytes: Buffer.of(0, 255), deep: { list: [1, "a"] } },
    deliveryMode: 2,
    priority: 3,
    correlationId: "c",
    replyTo: "r",
    expiration: "600000",
    messageId: "m",
    timestamp: 1_700_000_000,
    type: "t",
    userId: "guest",
    appId: "a",
  };
  for (const size of [0, 1, 131_064, 131_065, 3_000_000]) {
    const body = randomBytes(size);
    channel.sendToQueue("q", body, properties);
    const message = await channel.get("q");
    expect(message.content.equals(body), `a body of ${size} bytes`).toBe(true);
    expect(message.properties).toEqual(properties);
  }
});

test("bodies may interleave across channels, and go out cut to the consumer's frame_max", async () => {
  const { broker } = await setUp("q");
  const client = await broker.raw({ frameMax: 4096 });
  await client.call("channel.open", { channel: 2 });
  for (const id of [1, 2]) client.write(methodFrame(id, "basic.publish", { routingKey: "q" }), headerFrame(id, 9000));
  for (const _ of range(1, 3)) client.write(bodyFrame(1, "a".repeat(3000)), bodyFrame(2, "b".repeat(3000)));
  await client.call("basic.consume", { queue: "q" });
  const deliveries = [await client.next("basic.deliver"), await client.next("basic.deliver")];
  expect(deliveries.map(({ body }) => String(body)).sort()).toEqual(["a".repeat(9000), "b".repeat(9000)]);
  expect(deliveries[0].bodyFrameSizes).toEqual([4088, 4088, 824]);
});

test("a channel that waits for the disk holds up no other", async () => {
  const { broker } = await setUp();
  const client = await broker.raw();
  await client.call("channel.open", { channel: 2 });
  broker.disk.hold();
  client.send("queue.declare", { channel: 2, queue: "q", durable: true });
  await client.roundTrip();
  expect(client.received("queue.declare-ok")).toEqual([]);
  broker.disk.release();
  expect(await client.next("queue.declare-ok")).toMatchObject({ channel: 2, queue: "q" });
});

test.each([
  ["closes", (client) => client.call("connection.close")],
  ["is lost", (client) => client.socket.destroy()],
])("an exclusive queue is locked, and goes when its connection %s", async (_, leave) => {
  const { broker, channel } = await setUp();
  const owner = await broker.raw();
  const { queue } = await owner.call("queue.declare", { exclusive: true });
  expect(queue).toMatch(/^amq\.gen-/);
  await expect((await broker.channel()).get(queue)).rejects.toMatchObject({ code: 405 });
  await publish(channel, queue, [1]);
  expect(numberOf(await owner.call("basic.get", { queue }))).toBe(1);

  await leave(owner);
  await broker.untilMetric("rabbitmq_queues_deleted_total", 1);
  await expect(channel.checkQueue(queue)).rejects.toMatchObject({ code: 404 });
});

test("an auto-delete queue goes with its last consumer, and an auto-delete exchange with that binding", async () => {
  const { broker, channel } = await setUp();
  await channel.assertQueue("q", { autoDelete: true });
  await channel.assertExchange("x", "fanout", { autoDelete: true });
  await channel.bindQueue("q", "x", "");
  const [first, second] = [await consume(channel, "q"), await consume(channel, "q")];
  await channel.cancel(first.consumerTag);
  expect(await channel.checkQueue("q")).toMatchObject({ consumerCount: 1 });
  await channel.cancel(second.consumerTag);
  await expect(channel.checkQueue("q")).rejects.toMatchObject({ code: 404 });
  await expect((await broker.channel()).checkExchange("x")).rejects.toMatchObject({ code: 404 });
});

test.each(QUEUE_TYPES)("deleting a %s queue cancels its consumers, and tells those who asked", async (type) => {
  const { broker, channel } = await setUp();
  await declare(channel, "q", type);
  const [told, untold] = [await broker.raw(), await broker.raw({ capabilities: [] })];
  for (const client of [told, untold]) await client.call("basic.consume", { queue: "q", consumerTag: "c" });
  await publish(channel, "q", [1, 2]);
  const { deliveryTag } = await untold.next("basic.deliver");
  await channel.deleteQueue("q");
  expect(await told.next("basic.cancel")).toMatchObject({ consumerTag: "c" });

  // What a consumer holds of a deleted queue can still be acked.
  untold.send("basic.ack", { deliveryTag });
  await untold.roundTrip();
  expect(untold.inbox.items).toEqual([]);
  expect(await broker.metric("rabbitmq_global_consumers")).toBe(0);
});

test.each(QUEUE_TYPES)("consumers of a %s queue take turns, and get what a lost one held", async (type) => {
  const { broker, channel } = await setUp();
  await declare(channel, "q", type);
  const lost = await broker.raw();
  await lost.call("basic.consume", { queue: "q" });
  const deliveries = await consume(channel, "q");
  await publish(channel, "q", range(1, 4));
  await deliveries.atLeast(2);
  lost.socket.destroy();
  await deliveries.atLeast(4);
  expect(deliveries.items.map(numberOf)).toEqual([2, 4, 1, 3]);
  expect(deliveries.items.map(({ fields }) => fields.redelivered)).toEqual([false, false, true, true]);
});

const ignore = () => {};

test.each([
  ["NOT_FOUND - no queue 'none' in vhost '/'", 404, (channel) => channel.get("none")],
  ["NOT_FOUND - no exchange 'none' in vhost '/'", 404, (channel) => channel.publish("none", "", numbered(1))],
  ["ACCESS_REFUSED - queue name 'amq.q'", 403, (channel) => channel.assertQueue("amq.q")],
  ["ACCESS_REFUSED - queue 'used' in vhost '/' in exclusive use", 403, (channel) => channel.consume("used", ignore)],
  [
    "PRECONDITION_FAILED - inequivalent arg 'durable'",
    406,
    (channel) => channel.assertQueue("full", { durable: false }),
  ],
  [
    "PRECONDITION_FAILED - queue 'full' in vhost '/' not empty",
    406,
    (channel) => channel.deleteQueue("full", { ifEmpty: true }),
  ],
  [
    "PRECONDITION_FAILED - queue 'used' in vhost '/' in use",
    406,
    (channel) => channel.deleteQueue("used", { ifUnused: true }),
  ],
  ["PRECONDITION_FAILED - unknown delivery tag 7", 406, (channel) => channel.ack({ fields: { deliveryTag: 7 } })],
  [
    "PRECONDITION_FAILED - user_id property",
    406,
    (channel) => channel.sendToQueue("full", numbered(2), { userId: "other" }),
  ],
  [
    "PRECONDITION_FAILED - invalid expiration",
    406,
    (channel) => channel.sendToQueue("full", numbered(2), { expiration: "soon" }),
  ],
])("%s closes only its channel", async (text, code, provoke) => {
  const { connection, channel } = await setUp("full", "used");
  await publish(channel, "full", [1]);
  await consume(channel, "used", { exclusive: true });
  const victim = await openChannel(connection);
  const [[error]] = await Promise.all([once(victim, "error"), Promise.resolve(provoke(victim)).catch(ignore)]);
  expect(error).toMatchObject({ code, message: expect.stringContaining(text) });
  expect(await drainNumbers(channel, "full")).toEqual([1]);
});
