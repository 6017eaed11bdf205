import { describe, expect, test } from "vitest";
import { startBroker } from "../support/broker.ts";
import { declare, drainNumbers, numbered, publish, publishOne, QUEUE_TYPES, range } from "../support/clients.ts";

/** A raw publisher in confirm mode, with the durable queue `q` and the queue `quick`, which needs no disk. */
async function setUp(type, queueArguments) {
  const broker = await startBroker();
  const channel = await broker.channel();
  await channel.assertQueue("quick", { durable: false });
  await declare(channel, "q", type, queueArguments);
  // A purge waits for the new queue's own first writes, so the next sync is the test's.
  await channel.purgeQueue("q");
  const client = await broker.raw();
  await client.call("confirm.select");
  return { broker, channel, client };
}

/** What the client has been told so far, as `ack` or `nack` by tag. It throws if a frame answers nothing new. */
function answers(client) {
  const byTag = {};
  for (const { name, deliveryTag, multiple } of client.inbox.items) {
    if (name !== "basic.ack" && name !== "basic.nack") continue;
    if (deliveryTag in byTag) throw new Error(`tag ${deliveryTag} was answered twice`);
    for (const tag of range(multiple ? 1 : deliveryTag, deliveryTag)) byTag[tag] ??= name.slice("basic.".length);
  }
  return byTag;
}

async function untilAnswered(client, count) {
  await client.inbox.until(() => Object.keys(answers(client)).length >= count);
  await client.roundTrip();
  return answers(client);
}

function acks(tags) {
  return Object.fromEntries(tags.map((tag) => [tag, "ack"]));
}

describe.each(QUEUE_TYPES)("a %s queue", (type) => {
  test("confirms a message after the sync that covers it, and not after an earlier one", async () => {
    const { broker, client } = await setUp(type);
    broker.disk.hold();
    client.publish("q", "1");
    await broker.disk.holding();
    client.publish("q", "2");
    await client.roundTrip();
    expect(await untilAnswered(client, 0)).toEqual({});

    broker.disk.step();
    await broker.disk.holding();
    expect(await untilAnswered(client, 1)).toEqual(acks([1]));
    broker.disk.release();
    expect(await untilAnswered(client, 2)).toEqual(acks([1, 2]));
  });

  test.each([
    ["one at a time", 1, 50],
    ["in a window", 16, 500],
    ["in a pipeline", 5000, 5000],
  ])("confirms all that is published %s, on a slow disk", async (_, window, count) => {
    const { broker, channel } = await setUp(type);
    broker.disk.syncDelayMs = 2;
    let sent = 0;
    let acked = 0;
    const keepOneInFlight = async () => {
      while (sent < count) if (await publishOne(channel, "q", numbered(++sent))) acked++;
    };
    await Promise.all(range(1, window).map(keepOneInFlight));
    expect(acked).toBe(count);
    expect(await drainNumbers(channel, "q")).toEqual(range(1, count));
  });

  test("takes one sync, and one `multiple`, for all that gathered during the last", async () => {
    const { broker, client } = await setUp(type);
    broker.disk.hold();
    client.publish("q", "1");
    await broker.disk.holding();
    const syncsBefore = broker.disk.syncsBegun;
    for (const number of range(2, 20)) client.publish("q", String(number));
    await client.roundTrip();
    broker.disk.release();
    expect(await untilAnswered(client, 20)).toEqual(acks(range(1, 20)));
    expect(broker.disk.syncsBegun - syncsBefore).toBe(1);
    expect(client.received("basic.ack")).toMatchObject([{ deliveryTag: 1 }, { deliveryTag: 20, multiple: true }]);
  });

  test("is never covered by the `multiple` of a quicker queue's confirms", async () => {
    const { broker, client } = await setUp(type);
    broker.disk.hold();
    for (const queue of ["quick", "quick", "q", "quick", "nowhere", "quick", "q", "quick"]) client.publish(queue, "x");
    expect(await untilAnswered(client, 6)).toEqual(acks([1, 2, 4, 5, 6, 8]));
    broker.disk.release();
    expect(await untilAnswered(client, 8)).toEqual(acks(range(1, 8)));
  });

  test("holds back the confirm of a message that it shares with a quicker queue", async () => {
    const { broker, channel, client } = await setUp(type);
    for (const queue of ["q", "quick"]) await channel.bindQueue(queue, "amq.fanout", "");
    broker.disk.hold();
    client.publish("", "1", { exchange: "amq.fanout" });
    client.publish("quick", "2");
    expect(await untilAnswered(client, 1)).toEqual(acks([2]));
    broker.disk.release();
    expect(await untilAnswered(client, 2)).toEqual(acks([1, 2]));
  });

  test("nacks what reject-publish keeps out, even if another queue took it", async () => {
    const { channel, client } = await setUp(type, { "x-max-length": 2, "x-overflow": "reject-publish" });
    for (const queue of ["q", "quick"]) await channel.bindQueue(queue, "amq.fanout", "");
    for (const number of range(1, 4)) client.publish("", String(number), { exchange: "amq.fanout" });
    client.publish("quick", "5");
    expect(await untilAnswered(client, 5)).toEqual({ ...acks([1, 2, 5]), 3: "nack", 4: "nack" });
    expect(await drainNumbers(channel, "q")).toEqual([1, 2]);
    expect(await drainNumbers(channel, "quick")).toEqual(range(1, 5));
  });

  test("lets a channel close only when its acks are on disk", async () => {
    const { broker, channel, client } = await setUp(type);
    await publish(channel, "q", [1]);
    const { deliveryTag } = await client.call("basic.get", { queue: "q" });
    broker.disk.hold();
    client.send("basic.ack", { deliveryTag });
    client.send("channel.close");
    await broker.disk.holding();
    await client.call("channel.open", { channel: 2 });
    expect(client.received("channel.close-ok")).toEqual([]);
    broker.disk.release();
    await client.next("channel.close-ok");
  });
});

test("a classic queue confirms a transient message without the disk, and a quorum queue does not", async () => {
  const { broker, channel, client } = await setUp("classic");
  await declare(channel, "quorum", "quorum");
  broker.disk.hold();
  client.publish("quorum", "1", { persistent: false });
  client.publish("q", "2", { persistent: false });
  await broker.disk.holding();
  expect(await untilAnswered(client, 1)).toEqual(acks([2]));
  broker.disk.release();
  expect(await untilAnswered(client, 2)).toEqual(acks([1, 2]));
});
