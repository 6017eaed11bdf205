import { randomBytes } from "node:crypto";
import { describe, expect, test, vi } from "vitest";
import { QueueClient } from "../../src/groups/client/queue-client.ts";
import { KiB, untilEmpty, untilUsed } from "../overload/support.ts";
import { queueAt, rawSession, SETTLED } from "../support/amqp10.ts";
import { startBroker } from "../support/broker.ts";
import { declare, drain, publishOne, range, readyCount } from "../support/clients.ts";
import { startCluster } from "../support/cluster.ts";
import { eventually } from "../support/waiting.ts";

const texts = (first, last) => range(first, last).map(String);

async function fill(node, bodies, extraArguments = {}) {
  const channel = await node.channel();
  await declare(channel, "q", "quorum", extraArguments);
  await Promise.all(bodies.map((body) => publishOne(channel, "q", Buffer.from(body))));
  return channel;
}

describe.each([
  ["its queue's node", async () => Array(2).fill(await startBroker())],
  ["another node", async () => (await startCluster(2)).nodes],
])("a receiver on %s", (_, start) => {
  test("gets the answer to an echo behind the messages that were ready", async () => {
    const [leader, node] = await start();
    await fill(leader, texts(1, 10));
    const receiver = await (await rawSession(node)).receiver(queueAt("q"));
    expect(await receiver.ask({ linkCredit: 4, echo: true })).toMatchObject({ deliveryCount: 4, available: 6 });
    expect(await receiver.ask({ linkCredit: 9, echo: true })).toMatchObject({ deliveryCount: 10, linkCredit: 3 });
  });

  test("is not drained while messages wait for a window that has never been open", async () => {
    const [leader, node] = await start();
    await fill(leader, texts(1, 2));
    const session = await rawSession(node, {}, { incomingWindow: 0 });
    const receiver = await session.receiver(queueAt("q"));
    const drained = receiver.ask({ linkCredit: 3, drain: true });
    await session.roundTrip();
    session.incomingWindow = 10;
    session.flow();
    await drained;
    expect(await receiver.texts()).toEqual(texts(1, 2));
  });

  test("is drained although the last message has closed its window", async () => {
    const [leader, node] = await start();
    await fill(leader, ["1"]);
    const receiver = await (await rawSession(node, {}, { incomingWindow: 1 })).receiver(queueAt("q"));
    expect(await receiver.ask({ linkCredit: 3, drain: true })).toMatchObject({ deliveryCount: 3, linkCredit: 0 });
    expect(await receiver.texts()).toEqual(["1"]);
  });

  test("gets as many as its credit, which settling does not give back", async () => {
    const [leader, node] = await start();
    await fill(leader, texts(1, 10));
    const receiver = await (await rawSession(node)).receiver(queueAt("q"), { credit: 3 });
    await receiver.texts(3);
    receiver.settle(0, { kind: "accepted" }, { last: 2 });
    expect(await receiver.ask({ echo: true })).toMatchObject({ deliveryCount: 3, linkCredit: 0, available: 7 });
    // It counts from the delivery count in the flow.
    await receiver.ask({ deliveryCount: 0, linkCredit: 5, drain: true });
    expect(await receiver.texts()).toEqual(texts(1, 5));
  });

  test("drains all that is ready, also from the disk and past a full outbox, and then no more", async () => {
    const [leader, node] = await start();
    await fill(leader, Array(60).fill(Buffer.alloc(50 * KiB)));
    await leader.restart();
    const channel = await leader.channel();
    const receiver = await (await rawSession(node)).receiver(queueAt("q"));
    const drained = await receiver.ask({ linkCredit: 100, drain: true });
    expect(drained).toMatchObject({ deliveryCount: 100, linkCredit: 0, available: 0, drain: true });
    expect(receiver.deliveries.items).toHaveLength(60);
    await publishOne(channel, "q", Buffer.from("late"));
    await receiver.ask({ echo: true });
    expect(receiver.deliveries.items).toHaveLength(60);
    await receiver.ask({ linkCredit: 1, drain: true });
    expect((await receiver.texts()).at(-1)).toBe("late");
  });

  test("drains behind its closed window, and past a queue that is paused", async () => {
    const [leader, node] = await start();
    await fill(leader, texts(1, 5));
    const session = await rawSession(node, {}, { incomingWindow: 2 });
    const receiver = await session.receiver(queueAt("q"));
    const drained = receiver.ask({ linkCredit: 4, drain: true });
    await receiver.texts(2);
    // By the answer to this, the queue has also answered what the drain asked it.
    await readyCount(await node.channel(), "q");
    await session.roundTrip();
    session.incomingWindow = 100;
    session.flow();
    await drained;
    expect(await receiver.texts()).toEqual(texts(1, 4));

    await leader.api("PUT", "/policies/%2F/pause", { pattern: "", definition: { "delivery-rate": 0 } });
    expect(await receiver.ask({ linkCredit: 4, drain: true })).toMatchObject({ deliveryCount: 8, available: 1 });
  });
});

test("one disposition may span links, and a detach requeues only its own link's rest", async () => {
  const broker = await startBroker();
  const channel = await fill(broker, texts(1, 6));
  const session = await rawSession(broker);
  const links = [];
  for (const _ of range(1, 3)) {
    links.push(await session.receiver(queueAt("q"), { credit: 2, name: "same" }));
    await links.at(-1).texts(2);
  }
  links[0].settle(1, { kind: "accepted" }, { last: 2, settled: false });
  expect(await session.next("disposition")).toMatchObject({ role: false, first: 1, last: 2, settled: true });
  // Ids that were never delivered are passed over.
  links[0].settle(6, { kind: "accepted" }, { last: 2 ** 31 });
  await links[1].leave();
  expect((await drain(channel, "q")).map(({ content }) => String(content))).toEqual(["4"]);
  await session.leave();
  expect((await drain(channel, "q")).map(({ content }) => String(content))).toEqual(["1", "5", "6"]);
});

test("settling without an outcome ends the session, and loses nothing", async () => {
  const broker = await startBroker();
  const channel = await fill(broker, ["m"]);
  const session = await rawSession(broker);
  const receiver = await session.receiver(queueAt("q"), { credit: 1 });
  await receiver.texts(1);
  receiver.settle(0, { kind: "received", section: 0, offset: 0 }, { settled: false });
  await session.roundTrip();
  expect(await readyCount(channel, "q")).toBe(0);
  receiver.settle(0, undefined, { state: undefined });
  expect(await session.refusal()).toBe("amqp:invalid-field");
  await eventually(async () => expect(await readyCount(channel, "q")).toBe(1));
});

test("the window stops a message half way, whose rest is counted, and goes on or back to its queue", async () => {
  const broker = await startBroker();
  const body = randomBytes(200 * KiB);
  await fill(broker, [body, body]);
  const session = await rawSession(broker, { maxFrameSize: 1024 }, { incomingWindow: 3 });
  const receiver = await session.receiver(queueAt("q"), { credit: 2 });
  await untilUsed(broker, "leaving_medium", body.length);
  await session.roundTrip();
  expect(session.transfersReceived).toBe(3);
  session.incomingWindow = 300;
  session.flow();
  await session.until(() => session.transfersReceived === 300);
  expect(receiver.deliveries.items.map((delivery) => body.equals(delivery.body))).toEqual([true]);

  receiver.settle(0);
  await receiver.leave();
  await untilEmpty(broker, "leaving_medium");
  session.incomingWindow = 1000;
  const [again] = await (await session.receiver(queueAt("q"), { credit: 2 })).deliveries.atLeast(1);
  expect([body.equals(again.body), again.header.firstAcquirer ?? false]).toEqual([true, false]);
});

test("a message above the receiver's max-message-size stays in its queue, even for a settled link", async () => {
  const broker = await startBroker();
  const channel = await fill(broker, [Buffer.alloc(KiB)]);
  const session = await rawSession(broker);
  await session.receiver(queueAt("q"), { ...SETTLED, maxMessageSize: KiB, credit: 1 });
  expect(await session.refusal()).toBe("amqp:link:message-size-exceeded");
  await eventually(async () => expect(await readyCount(channel, "q")).toBe(1));
});

test("a delivery that stays unsettled for the consumer timeout ends its session", async () => {
  const broker = await startBroker({ consumer_timeout: 1000, heartbeat: 0 }, { clockRate: 10 });
  const channel = await fill(broker, ["m"]);
  const session = await rawSession(broker);
  await session.receiver(queueAt("q"), { credit: 1 });
  expect((await session.next("end")).error.description).toContain("consumer timeout of 1000 ms");
  await eventually(async () => expect(await readyCount(channel, "q")).toBe(1));
});

test("a queue with an exclusive consumer refuses the link alone", async () => {
  const broker = await startBroker();
  await (await fill(broker, [])).consume("q", () => {}, { exclusive: true });
  const session = await rawSession(broker);
  const refused = await session.receiver(queueAt("q"));
  expect([refused.remote.source, await refused.refusal()]).toEqual([undefined, "amqp:resource-locked"]);
  expect(await (await session.sender(queueAt("q"))).publish(["m"])).toEqual(["accepted"]);
});

test("a handle may be used again while the broker's end of its last link is still detaching", async () => {
  const broker = await startBroker();
  await fill(broker, texts(1, 2));
  const session = await rawSession(broker);
  const first = await session.receiver(queueAt("q"), { credit: 1 });
  await first.texts(1);
  broker.disk.hold();
  first.settle(0);
  const left = first.leave();
  const second = await session.receiver(queueAt("q"), { handle: 0, name: "second", credit: 1 });
  expect(second.remote.handle).toBe(1);
  broker.disk.release();
  await left;
  expect(await second.texts(1)).toEqual(["2"]);
});

test("a message that was on its way to a receiver that has paused goes back, and a client that polls gets it", async () => {
  const [leader, node] = (await startCluster(2)).nodes;
  const channel = await leader.channel();
  await declare(channel, "q", "classic");
  const session = await rawSession(node);
  const receiver = await session.receiver(queueAt("q"), { credit: 10 });
  const sendOn = leader.network.delayAfter("the first");
  await publishOne(channel, "q", Buffer.from("the first"));
  await receiver.texts(1);
  await publishOne(channel, "q", Buffer.from("the second"));
  await eventually(async () => expect(await readyCount(channel, "q")).toBe(0));
  receiver.flow({ linkCredit: 0 });
  await session.roundTrip();
  sendOn();
  await eventually(async () => expect(await readyCount(channel, "q")).toBe(1));
  const { content, fields } = await channel.get("q");
  expect([String(content), fields.redelivered]).toEqual(["the second", false]);
});

test("a browser is refused, since it would empty the queue", async () => {
  const broker = await startBroker();
  await fill(broker, ["kept"]);
  const session = await rawSession(broker);
  const browser = await session.receiver({ address: queueAt("q"), distributionMode: "copy" }, { credit: 1 });
  expect(await browser.refusal()).toBe("amqp:not-implemented");
  const receiver = await session.receiver({ address: queueAt("q"), distributionMode: "move" }, { credit: 1 });
  expect(await receiver.deliveries.atLeast(1)).toMatchObject([{ header: { firstAcquirer: true } }]);
});

test("a range that runs backwards ends the session, and settles nothing", async () => {
  const broker = await startBroker();
  const channel = await fill(broker, texts(1, 3));
  const session = await rawSession(broker);
  const receiver = await session.receiver(queueAt("q"), { credit: 3 });
  await receiver.texts(3);
  receiver.settle(1, { kind: "accepted" }, { last: 0 });
  expect(await session.refusal()).toBe("amqp:invalid-field");
  await eventually(async () => expect(await readyCount(channel, "q")).toBe(3));
});

test("a link that is refused after its detach leaves alone the next link of the same name", async () => {
  const broker = await startBroker();
  const channel = await fill(broker, []);
  const session = await rawSession(broker);
  let refuse = () => {};
  vi.spyOn(QueueClient.prototype, "consume").mockReturnValueOnce(new Promise((resolve) => (refuse = resolve)));
  const first = session.beginAttach({ name: "same", role: true, source: { kind: "source", address: queueAt("q") } });
  await session.roundTrip();
  await first.leave();
  const second = await session.receiver(queueAt("q"), { name: "same", credit: 1 });
  refuse(false);
  await second.leave();
  expect(await channel.checkQueue("q")).toMatchObject({ consumerCount: 0 });
});

test("a subscription whose session fails at once leaves no queue behind", async () => {
  const broker = await startBroker();
  const session = await rawSession(broker);
  session.peer.socket.cork();
  session.beginAttach({ role: true, source: { kind: "source", address: "/topic/news" } });
  session.send("detach", { handle: 9 });
  session.peer.socket.uncork();
  expect(await session.refusal()).toBe("amqp:session:unattached-handle");
  // Declares are made in order.
  await declare(await broker.channel(), "later");
  await eventually(async () => expect((await broker.api("GET", "/queues")).body).toMatchObject([{ name: "later" }]));
});

test("an outcome that is left to the broker to settle comes back with the settlement", async () => {
  const broker = await startBroker();
  await fill(broker, ["1"]);
  const session = await rawSession(broker);
  const receiver = await session.receiver(queueAt("q"), { credit: 1 });
  await receiver.texts(1);
  receiver.settle(0, { kind: "accepted" }, { settled: false });
  expect(await session.next("disposition")).toMatchObject({ first: 0, settled: true, state: { kind: "accepted" } });
});

test("direct replies that have credit wait for the window, in order, and are counted meanwhile", async () => {
  const broker = await startBroker();
  const session = await rawSession(broker, {}, { incomingWindow: 1 });
  const replies = await session.receiver({ dynamic: true, capabilities: ["rabbitmq:volatile-queue"] }, SETTLED);
  await replies.ask({ linkCredit: 3, echo: true });
  await (await session.sender(replies.remote.source.address)).publish(texts(1, 4));
  expect(await replies.texts(1)).toEqual(["1"]);
  await untilUsed(broker, "outboxes");
  session.incomingWindow = 10;
  expect(await replies.ask({ linkCredit: 5, drain: true })).toMatchObject({ linkCredit: 0 });
  expect(await replies.texts()).toEqual(texts(1, 3));
  await untilEmpty(broker, "outboxes");
});
