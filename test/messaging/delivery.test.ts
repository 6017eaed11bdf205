import { once } from "node:events";
import { describe, expect, test } from "vitest";
import { consume, declare, drainNumbers, numberOf, publish, QUEUE_TYPES, range } from "../support/clients.ts";
import { startCluster } from "../support/cluster.ts";
import { DROPPED, deadLettersTo, deathsOf, send, setUp, untilReady } from "./support.ts";

const countOf = ({ properties }) => properties.headers["x-delivery-count"];

describe.each(QUEUE_TYPES)("a %s queue", (type) => {
  const priorities = type === "classic" ? { "x-max-priority": 31 } : {};

  test("keeps strict priorities across a restart, with 31 as the highest and none as 0, or as 4 in a quorum queue", async () => {
    const { broker, channel } = await setUp(type, priorities);
    const given = [undefined, 0, 4, 31, 200, 5, 4];
    await Promise.all(given.map((priority, number) => send(channel, "q", number, { priority })));
    expect(numberOf(await channel.get("q"))).toBe(3);
    await broker.restart();
    expect(await drainNumbers(await broker.channel(), "q")).toEqual(
      type === "classic" ? [3, 4, 5, 2, 6, 0, 1] : [3, 4, 5, 0, 2, 6, 1],
    );
  });

  test("drops the oldest of its lowest priority when it is full, and counts each drop by reason", async () => {
    const { broker, channel } = await setUp(type, { ...priorities, "x-max-length": 3 });
    for (const [number, priority] of [9, 1, 1, 5].entries()) await send(channel, "q", number, { priority });
    channel.reject(await channel.get("q"), false);
    expect(await drainNumbers(channel, "q")).toEqual([3, 2]);
    for (const reason of ["maxlen", "rejected"]) expect(await broker.metric(DROPPED, { reason })).toBe(1);
  });

  test("takes a delivery back from a consumer that holds it too long, but not while an alarm blocks it", async () => {
    const { broker, channel } = await setUp(type, { "x-consumer-timeout": 20_000 }, { clockRate: 20 });
    await publish(channel, "q", [1, 2]);
    const worker = await broker.raw();
    broker.memory.usedBytes = 900_000_000;
    await broker.logged({ level: "warn", resource: "memory" });
    worker.send("basic.get", { queue: "q" });
    worker.publish("dead", "its result");
    worker.send("basic.ack", { deliveryTag: 1 });
    await Promise.all([worker.next("basic.get-ok"), worker.next("connection.blocked")]);

    // This one got its message later, so its timeout shows that the worker's would have passed.
    const closed = once(channel, "error");
    await channel.get("q");
    expect((await closed)[0].message).toContain("timed out. Timeout value used: 20000 ms");
    broker.memory.usedBytes = 0;
    await worker.roundTrip();
    expect(await drainNumbers(await broker.channel(), "q")).toEqual([2]);
  });
});

test("without a dead-letter exchange only a limit that was asked for discards a message", async () => {
  const { broker, channel } = await setUp("quorum", { "x-delivery-limit": 1 });
  await declare(channel, "endless", "quorum");
  await declare(channel, "caught", "quorum", deadLettersTo("dead"));
  for (const [queue, tries, left] of [
    ["q", 2, 0],
    ["endless", 25, 1],
    ["caught", 21, 0],
  ]) {
    await publish(channel, queue, [1]);
    for (const _ of range(1, tries)) channel.nack(await channel.get(queue));
    await untilReady(channel, queue, left);
  }
  await untilReady(channel, "dead", 1);
  expect(await broker.metric(DROPPED, { reason: "delivery_limit" })).toBe(1);
});

test("delivery counts survive a failover, and a lost channel counts", async () => {
  const [leader, other] = (await startCluster()).nodes;
  await declare(await leader.channel(), "q", "quorum", { "x-delivery-limit": 2, ...deadLettersTo("dead") });
  const [channel, lost] = [await other.channel(), await other.channel()];
  await declare(channel, "dead");
  await publish(channel, "q", [1]);
  lost.nack(await lost.get("q"));
  expect(countOf(await lost.get("q"))).toBe(1);
  await lost.close();

  leader.network.pull();
  const [last] = await (await consume(channel, "q")).atLeast(1);
  expect(countOf(last)).toBe(2);
  channel.nack(last);
  const [letter] = await (await consume(channel, "dead")).atLeast(1);
  expect(deathsOf(letter)).toEqual([["q", "delivery_limit", 1]]);
});

test("the single active consumer stays the same through a failover, and the next follows it", async () => {
  const [leader, second, third] = (await startCluster()).nodes;
  await declare(await leader.channel(), "q", "quorum", { "x-single-active-consumer": true });
  const [activeChannel, channel] = [await third.channel(), await second.channel()];
  const active = await consume(activeChannel, "q");
  const waiting = await consume(channel, "q");
  await publish(channel, "q", range(1, 5));
  await active.atLeast(5);

  leader.network.pull();
  await publish(channel, "q", range(6, 10));
  expect((await active.atLeast(10)).map(numberOf)).toEqual(range(1, 10));
  expect(waiting.items).toEqual([]);
  activeChannel.ack(active.items[7], true);
  await activeChannel.close();
  expect((await waiting.atLeast(2)).map(numberOf)).toEqual([9, 10]);
});

test("a direct reply finds its requester on another node, and is counted if that has gone", async () => {
  const [first, second] = (await startCluster()).nodes;
  const [requester, server] = [await first.channel(), await second.channel()];
  await declare(server, "requests");
  const requests = await consume(server, "requests", { noAck: true });
  const replies = await consume(requester, "amq.rabbitmq.reply-to", { noAck: true });
  await send(requester, "requests", 0, { replyTo: "amq.rabbitmq.reply-to" });
  const [{ properties }] = await requests.atLeast(1);
  await publish(server, properties.replyTo, range(1, 20));
  expect((await replies.atLeast(20)).map(numberOf)).toEqual(range(1, 20));

  await requester.close();
  await publish(server, properties.replyTo, [21]);
  await second.untilMetric(DROPPED, 1, { reason: "reply_not_taken" });
});

test("a message that always fails goes behind all others after 20 failures, and is never discarded", async () => {
  const { channel } = await setUp("quorum", {});
  await send(channel, "q", 0, { priority: 9 });
  await publish(channel, "q", [1, 2, 3]);
  const got = [];
  while (got.length < 25) {
    const message = await channel.get("q");
    got.push(numberOf(message));
    if (numberOf(message) === 0) channel.nack(message);
    else channel.ack(message);
  }
  expect(got).toEqual([...Array(20).fill(0), 1, 2, 3, 0, 0]);
  expect((await channel.get("q")).properties.headers["x-delivery-count"]).toBe(22);
});
