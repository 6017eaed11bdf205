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
  publishOne,
  QUEUE_TYPES,
  range,
} from "../support/clients.ts";
import { startCluster } from "../support/cluster.ts";
import { eventually, standstill } from "../support/waiting.ts";
import { DROPPED, deadLettersTo, deathsOf, send, setUp, untilReady } from "./support.ts";

/** Letters that were turned away are offered again after a second of the node's time. */
const MIB = 2 ** 20;
const FAST = { clockRate: 10 };
const EXPIRED = "rabbitmq_global_messages_dead_lettered_expired_total";
const CONFIRMED = "rabbitmq_global_messages_dead_lettered_confirmed_total";
const AT_LEAST_ONCE = {
  "x-message-ttl": 0,
  "x-dead-letter-exchange": "dlx",
  "x-dead-letter-strategy": "at-least-once",
};
const ALWAYS_FULL = { "x-max-length": 0, "x-overflow": "reject-publish" };

describe.each(QUEUE_TYPES)("dead letters of a %s queue", (type) => {
  test("wait for a full target, and arrive in order", async () => {
    const { channel } = await setUp(type, { "x-message-ttl": 0, ...deadLettersTo("narrow") }, FAST);
    await declare(channel, "narrow", type, { "x-max-length": 2, "x-overflow": "reject-publish" });
    await publish(channel, "q", range(1, 6));
    const taken = [];
    while (taken.length < 6) {
      await untilReady(channel, "narrow", 2);
      for (const _ of [1, 2]) taken.push(numberOf(await channel.get("narrow", { noAck: true })));
    }
    expect(taken).toEqual(range(1, 6));
  });

  test("go on when a full target is deleted", async () => {
    const { broker, channel } = await setUp(type, { "x-message-ttl": 0, ...deadLettersTo("full") }, FAST);
    await declare(channel, "full", type, ALWAYS_FULL);
    await publish(channel, "q", [1]);
    await broker.untilMetric(EXPIRED, 1);
    await channel.deleteQueue("full");
    await declare(channel, "full", type);
    await publish(channel, "q", [2]);
    await (await consume(channel, "full")).until((letters) => letters.map(numberOf).includes(2));
  });

  test("outlast a kill while they wait", async () => {
    const broker = await spawnBroker();
    const channel = await broker.channel();
    await declare(channel, "q", type, deadLettersTo("narrow"));
    await declare(channel, "narrow", type, { "x-max-length": 1, "x-overflow": "reject-publish" });
    await publish(channel, "narrow", [0]);
    await publish(channel, "q", range(1, 5));
    await (await consume(channel, "q")).atLeast(5);
    channel.nackAll(false);
    await channel.close();
    await broker.killAndRestart();
    const letters = await (await consume(await broker.channel(), "narrow", { noAck: true })).atLeast(6);
    expect(letters.map(numberOf)).toEqual(range(0, 5));
    expect(deathsOf(letters[5])).toEqual([["q", "rejected", 1]]);
  });

  test("are dropped and counted in a cycle that no consumer is part of, or without a route", async () => {
    const { broker, channel } = await setUp(type, { "x-message-ttl": 0, ...deadLettersTo("back") });
    await declare(channel, "back", type, { "x-max-length": 0, ...deadLettersTo("q") });
    await declare(channel, "astray", type, { "x-message-ttl": 0, ...deadLettersTo("nowhere") });
    await publish(channel, "q", [1, 2]);
    await publish(channel, "astray", [1, 2, 3]);
    await broker.untilMetric(DROPPED, 2, { reason: "dead_letter_cycle" });
    await broker.untilMetric(DROPPED, 3, { reason: "dead_letter_unroutable" });
    expect(await broker.metric(DROPPED)).toBe(5);
  });

  test("go round a retry loop for as long as a consumer rejects them", async () => {
    const { channel } = await setUp(type, deadLettersTo("wait"));
    await declare(channel, "wait", type, { "x-message-ttl": 5, ...deadLettersTo("q") });
    const tries = await consume(channel, "q");
    await publish(channel, "q", [1]);
    for (const count of range(1, 3)) channel.reject((await tries.atLeast(count)).at(-1), false);
    expect(deathsOf((await tries.atLeast(4))[3])).toEqual([
      ["wait", "expired", 3],
      ["q", "rejected", 3],
    ]);
  });

  test("include what reject-publish-dlx nacks", async () => {
    const { channel } = await setUp(type, {
      "x-max-length": 1,
      "x-overflow": "reject-publish-dlx",
      ...deadLettersTo("dead"),
    });
    expect(await Promise.all([1, 2, 3].map((number) => send(channel, "q", number)))).toEqual([true, false, false]);
    await untilReady(channel, "dead", 2);
    const letters = await drain(channel, "dead");
    expect(letters.map(numberOf)).toEqual([2, 3]);
    expect(deathsOf(letters[0])).toEqual([["q", "maxlen", 1]]);
    expect(await drainNumbers(channel, "q")).toEqual([1]);
  });

  test("that cannot leave hold the publishers, until the target takes them or a purge removes them", async () => {
    const { broker, channel } = await setUp(type, { "x-max-length": 2, ...deadLettersTo("narrow") }, FAST);
    const publisher = await broker.channel();
    await declare(channel, "narrow", type, { "x-max-length": 1, "x-overflow": "reject-publish" });
    let confirmed = 0;
    const publishing = (async () => {
      while (confirmed < 80 && (await publishOne(publisher, "q", numbered(confirmed + 1, MIB)))) confirmed++;
    })();
    const untilHeld = async () => {
      await eventually(async () =>
        expect((await broker.api("GET", "/flow")).body.findings).toMatchObject([{ cause: "dead_letters" }]),
      );
      const waiting = await standstill(
        async () => (await broker.api("GET", "/queues/%2F/q")).body.messages_dlx,
        () => publish(channel, "dead", [0]),
      );
      // 32 MiB, and the message or two that have found it so.
      expect(waiting).toBeOneOf([32, 33, 34]);
      return waiting;
    };
    const purgedCount = (await untilHeld()) + 2;
    expect(await channel.purgeQueue("q")).toEqual({ messageCount: purgedCount });
    await untilHeld();
    expect(confirmed).toBeLessThan(75);

    const expected = [1, ...range(purgedCount + 2, 78)];
    const letters = await consume(channel, "narrow", { noAck: true });
    await Promise.all([publishing, letters.atLeast(expected.length)]);
    expect(letters.items.map(numberOf)).toEqual(expected);
  });

  test("reach each of their targets once, although one of those refuses them for a time", async () => {
    const { channel } = await setUp(type, { "x-message-ttl": 0, "x-dead-letter-exchange": "amq.fanout" }, FAST);
    await declare(channel, "narrow", type, { "x-max-length": 1, "x-overflow": "reject-publish" });
    for (const queue of ["narrow", "dead"]) await channel.bindQueue(queue, "amq.fanout", "");
    await publish(channel, "q", range(1, 5));
    await untilReady(channel, "dead", 5);
    expect((await (await consume(channel, "narrow", { noAck: true })).atLeast(5)).map(numberOf)).toEqual(range(1, 5));
    expect(await drainNumbers(channel, "dead")).toEqual(range(1, 5));
  });

  test("are no cycle by the deaths that a worker has published them with", async () => {
    const { channel } = await setUp(type, { "x-message-ttl": 0, ...deadLettersTo("later") });
    await declare(channel, "later", type, { "x-message-ttl": 0, ...deadLettersTo("dead") });
    const jobs = await consume(channel, "dead", { noAck: true });
    await send(channel, "q", 1);
    await send(channel, "q", 1, { headers: (await jobs.atLeast(1))[0].properties.headers });
    expect(deathsOf((await jobs.atLeast(2))[1])).toEqual([
      ["later", "expired", 2],
      ["q", "expired", 2],
    ]);
  });

  test("cannot be given a routing key that no message could carry", async () => {
    const { channel } = await setUp(type, deadLettersTo("k".repeat(255)));
    await expect(declare(channel, "long", type, deadLettersTo("é".repeat(128)))).rejects.toThrow("255 bytes");
  });
});

test("at-least-once keeps letters until they have a route, across a restart", async () => {
  const { broker, channel } = await setUp("quorum", AT_LEAST_ONCE, FAST);
  await publish(channel, "q", range(1, 3));
  await broker.untilMetric(EXPIRED, 3);
  await broker.restart();
  const again = await broker.channel();
  await again.assertExchange("dlx", "fanout");
  await again.bindQueue("dead", "dlx", "");
  expect((await (await consume(again, "dead")).atLeast(3)).map(numberOf)).toEqual(range(1, 3));
  expect(await broker.metric(DROPPED)).toBe(0);
});

test("letters wait for a target whose node is down or slow, and survive the loss of their own leader", async () => {
  const [first, second, home] = (await startCluster()).nodes;
  await declare(await home.channel(), "dead");
  await declare(await first.channel(), "q", "quorum", { "x-message-ttl": 0, ...deadLettersTo("dead") });
  const channel = await second.channel();
  await home.stop();
  await publish(channel, "q", range(1, 10));
  await first.untilMetric(EXPIRED, 10);
  await home.start();
  await first.untilMetric(CONFIRMED, 10);

  home.disk.hold();
  await publish(channel, "q", range(11, 20));
  await first.untilMetric(EXPIRED, 20);
  expect(await first.metric(CONFIRMED)).toBe(10);
  first.network.pull();
  home.disk.release();
  const letters = await consume(channel, "dead", { noAck: true });
  const distinct = () => [...new Set(letters.items.map(numberOf))];
  await letters.until(() => distinct().length === 20);
  expect(distinct()).toEqual(range(1, 20));
});

test("at-least-once finds a new route while letters without one keep coming", async () => {
  const { broker, channel } = await setUp("quorum", AT_LEAST_ONCE);
  await channel.assertExchange("dlx", "headers");
  await send(channel, "q", 1, { headers: { wanted: "yes" } });
  await broker.untilMetric(EXPIRED, 1);
  await channel.bindQueue("dead", "dlx", "", { wanted: "yes" });
  await eventually(async () => {
    await send(channel, "q", 2);
    expect(await broker.metric(CONFIRMED)).toBe(1);
  });
  expect(await drainNumbers(channel, "dead")).toEqual([1]);
});

test("at-least-once keeps the letters of a full target that is deleted, and the default counts them", async () => {
  const { broker, channel } = await setUp("quorum", { ...AT_LEAST_ONCE, ...deadLettersTo("full") }, FAST);
  await declare(channel, "careless", "quorum", { "x-message-ttl": 0, ...deadLettersTo("full") });
  await declare(channel, "full", "quorum", ALWAYS_FULL);
  for (const [number, queue] of ["q", "careless"].entries()) await publish(channel, queue, [number]);
  await broker.untilMetric(EXPIRED, 2);
  await channel.deleteQueue("full");
  await broker.untilMetric(DROPPED, 1, { reason: "dead_letter_unroutable" });
  await declare(channel, "full", "quorum");
  expect((await (await consume(channel, "full")).atLeast(1)).map(numberOf)).toEqual([0]);
});

test("a dead letter is whole although storing the one before it pushes it out of the cache", async () => {
  const channel = await (await startBroker({ "storage.cache_size": 2 * MIB })).channel();
  const bodyOf = (number) => Buffer.alloc(200_000, number);
  await declare(channel, "q", "classic", deadLettersTo("dead"));
  await declare(channel, "dead");
  // These fill the cache to the brim, with the first of them in its oldest part.
  for (const number of range(1, 10)) await publishOne(channel, "q", bodyOf(number));
  const [first, second] = await (await consume(channel, "q")).atLeast(10);
  for (const message of [second, first]) channel.reject(message, false);

  const letters = await (await consume(channel, "dead")).atLeast(2);
  expect(letters.map(({ content }) => [...new Set(content)]).sort()).toEqual([[1], [2]]);
});

test("messages that die together each keep their own key, past and headers", async () => {
  const { channel } = await setUp("quorum", { "x-dead-letter-exchange": "amq.headers" });
  await declare(channel, "other");
  await declare(channel, "before", "quorum", { "x-message-ttl": 0, "x-dead-letter-exchange": "amq.direct" });
  await channel.bindQueue("dead", "amq.headers", "", { to: "dead" });
  await channel.bindQueue("other", "amq.headers", "", { to: "other" });
  for (const key of ["a", "ab", "before"]) await channel.bindQueue("q", "amq.direct", key);
  await declare(channel, "plain", "quorum", deadLettersTo("dead"));
  for (const key of ["a", "ab", "before"]) await channel.bindQueue("plain", "amq.direct", key);

  await send(channel, "before", 1, { headers: { to: "dead" } });
  await untilReady(channel, "plain", 1);
  for (const [i, key] of ["before", "a", "a", "ab"].entries())
    channel.publish("amq.direct", key, numbered(2 + i), { headers: { to: i === 2 ? "other" : "dead" } });
  const past = (letter) => [
    numberOf(letter),
    letter.properties.headers["x-death"].flatMap((death) => death["routing-keys"]),
  ];
  const all = [
    [1, ["before", "before"]],
    [2, ["before"]],
    [3, ["a"]],
    [4, ["a"]],
    [5, ["ab"]],
  ];
  for (const [queue, expected] of [
    ["plain", all],
    ["q", all.toSpliced(3, 1)],
  ]) {
    channel.nack((await (await consume(channel, queue)).atLeast(5)).at(-1), true, false);
    await untilReady(channel, "dead", expected.length);
    expect((await drain(channel, "dead")).map(past)).toEqual(expected);
  }
  await untilReady(channel, "other", 1);
});
