import { expect, test } from "vitest";
import { FRAME_HEARTBEAT, FRAME_METHOD } from "../../src/amqp/frames.ts";
import { seededRandom } from "../raft/seeded-random.ts";
import { startBroker } from "../support/broker.ts";
import { declare, drainNumbers, publish, range } from "../support/clients.ts";
import { bodyFrame, frame, headerFrame, messageFrames, methodFrame } from "../support/frames.ts";

const PUBLISH = methodFrame(1, "basic.publish", { routingKey: "q" });
const QOS = methodFrame(1, "basic.qos");

/** The same method frame, with its payload changed. */
function altered(method, change) {
  return frame(FRAME_METHOD, 1, change(method.subarray(7, -1)));
}

/** `expectUnharmed` checks that a client who was there before still works, and that nothing else entered `q`. */
async function setUp(settings) {
  const broker = await startBroker(settings);
  const bystander = await broker.channel();
  await declare(bystander, "q");
  await publish(bystander, "q", [1]);
  const expectUnharmed = async () => {
    await publish(bystander, "q", [2]);
    expect(await drainNumbers(bystander, "q")).toEqual([1, 2]);
  };
  return { broker, expectUnharmed };
}

test.each([
  ["a wrong end marker", 501, [QOS.subarray(0, -1), Buffer.of(0)]],
  ["a frame of an unknown type", 501, [frame(9, 1, Buffer.alloc(0))]],
  ["a frame above frame_max", 501, [PUBLISH, headerFrame(1, 200_000), bodyFrame(1, Buffer.alloc(200_000))]],
  ["the mere header of a 4 GiB frame", 501, [Buffer.of(1, 0, 1, 255, 255, 255, 255)]],
  ["an empty method frame", 501, [frame(FRAME_METHOD, 1, Buffer.alloc(0))]],
  ["a method that is cut short", 501, [altered(QOS, (payload) => payload.subarray(0, -2))]],
  ["bytes after a method", 501, [altered(QOS, (payload) => Buffer.concat([payload, Buffer.of(0)]))]],
  ["a publish that is cut short", 501, [altered(PUBLISH, (payload) => payload.subarray(0, -2))]],
  ["a content header that is cut short", 501, [PUBLISH, frame(2, 1, Buffer.of(0, 60))]],
  ["a property that is flagged and missing", 501, [PUBLISH, headerFrame(1, 0, Buffer.of(0x80, 0))]],
  ["headers that overrun their frame", 501, [PUBLISH, headerFrame(1, 0, Buffer.of(0x20, 0, 0, 0, 1, 0))]],
  ["a body longer than its header said", 501, [PUBLISH, headerFrame(1, 1), bodyFrame(1, "99")]],
  ["an unknown method", 503, [frame(FRAME_METHOD, 1, Buffer.of(0, 60, 3, 231))]],
  ["a method that only brokers send", 503, [methodFrame(1, "basic.qos-ok")]],
  ["a second connection.open", 503, [methodFrame(0, "connection.open", { virtualHost: "/" })]],
  ["a channel's method on channel 0", 503, [methodFrame(0, "basic.qos")]],
  ["a method on a channel that is not open", 504, [methodFrame(2, "basic.qos")]],
  ["a second channel.open", 504, [methodFrame(1, "channel.open")]],
  ["a content header without a publish", 505, [headerFrame(1, 1)]],
  ["a body without a header", 505, [PUBLISH, bodyFrame(1, "9")]],
  ["a method inside a message", 505, [PUBLISH, headerFrame(1, 2), bodyFrame(1, "9"), QOS]],
  ["a content header of another class", 505, [PUBLISH, headerFrame(1, 0, undefined, 50)]],
  ["content on channel 0", 505, [bodyFrame(0, "9")]],
  ["a heartbeat on a channel", 505, [frame(FRAME_HEARTBEAT, 1, Buffer.alloc(0))]],
  ["more channels than channel_max", 530, range(2, 4).map((id) => methodFrame(id, "channel.open"))],
  ["an immediate publish", 540, [messageFrames("q", "9", { immediate: true })]],
])("%s closes its connection with %i", async (_, replyCode, frames) => {
  const { broker, expectUnharmed } = await setUp();
  const client = await broker.raw({ channelMax: 3 });
  await client.call("basic.get", { queue: "q" });
  client.write(...frames);
  expect(await client.closedByBroker()).toMatchObject({ replyCode });
  await expectUnharmed();
});

test.each([
  ["connection.open", 0, 503],
  ["channel.open", 1, 504],
])("%s before the tuning is refused", async (name, channel, replyCode) => {
  const client = await (await startBroker()).dial();
  await client.logIn();
  client.send(name, { channel });
  expect(await client.closedByBroker()).toMatchObject({ replyCode });
});

test("a message above max_message_size closes its channel, which can be opened again", async () => {
  const { broker, expectUnharmed } = await setUp({ max_message_size: 1000 });
  const client = await broker.raw();
  client.publish("q", "9".repeat(1001));
  client.publish("q", "9");
  expect(await client.next("channel.close")).toMatchObject({ replyCode: 406, classId: 60, methodId: 40 });
  client.send("channel.close-ok");
  await client.call("channel.open");
  client.publish("nowhere", "9".repeat(1000), { mandatory: true });
  expect((await client.next("basic.return")).body).toHaveLength(1000);
  await expectUnharmed();
});

test("a client that vanishes inside a message leaves none of it", async () => {
  const { broker, expectUnharmed } = await setUp();
  const client = await broker.raw();
  client.socket.end(Buffer.concat([PUBLISH, headerFrame(1, 2), bodyFrame(1, "9")]));
  await broker.logged({ msg: "connection lost", connection: client.name });
  await expectUnharmed();
});

test("damaged conversations never become a fault of the broker's", async () => {
  const { broker, expectUnharmed } = await setUp();
  const random = seededRandom("bad frames");
  const conversation = Buffer.concat([
    methodFrame(1, "confirm.select"),
    methodFrame(1, "queue.declare", { queue: "scratch" }),
    methodFrame(1, "queue.bind", { queue: "scratch", exchange: "amq.topic", routingKey: "a.#" }),
    methodFrame(1, "basic.consume", { queue: "scratch" }),
    messageFrames("a.b", "body", { exchange: "amq.topic" }),
    methodFrame(1, "basic.get", { queue: "scratch" }),
    methodFrame(1, "basic.nack", { multiple: true, requeue: true }),
    methodFrame(1, "queue.delete", { queue: "scratch" }),
    methodFrame(1, "channel.close"),
  ]);
  const codes = new Set();
  for (const _ of range(1, 200)) {
    const client = await broker.raw();
    const damaged = Buffer.from(conversation);
    damaged[random.below(damaged.length)] = random.below(256);
    client.socket.end(damaged);
    await client.ended;
    for (const { replyCode } of client.received("connection.close")) codes.add(replyCode);
  }
  expect(codes).toContain(501);
  expect(codes).not.toContain(541);
  await expectUnharmed();
  await broker.untilMetric("rabbitmq_channels", 1);
  await broker.untilMetric("rabbitmq_consumers", 0);
});
