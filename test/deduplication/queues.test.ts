import { describe, expect, test } from "vitest";
import { textField } from "../../src/amqp/field-table.ts";
import { PropertyList } from "../../src/amqp/property-list.ts";
import { at, HOUR_MS, runJob, untilCounts, watch } from "../delays/support.ts";
import { startBroker } from "../support/broker.ts";
import { declare, drainNumbers, numbered, numberOf, QUEUE_TYPES, range, readyCount } from "../support/clients.ts";
import { startCluster } from "../support/cluster.ts";
import { Metrics } from "../support/metrics.ts";
import { eventually } from "../support/waiting.ts";
import { FOR_AN_HOUR, figuresOf, keyed, ON, send } from "./support.ts";

async function setUp(type, table, settings = {}) {
  const broker = await startBroker(settings);
  const channel = await broker.channel();
  await declare(channel, "q", type, table);
  return { broker, channel };
}

const back = (queue) => ({ "x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue });

/** Numbers from `first` on, with one letter each as the key. */
const lettered = (letters, first = 1) => [...letters].map((key, i) => [first + i, key]);

/** Of the messages with the keys a to d, it requeues the first, acknowledges the next two, and publishes each key again. */
async function republishInTransaction(broker) {
  const client = await broker.raw();
  await client.call("tx.select");
  for (const _ of range(1, 3)) await client.call("basic.get", { queue: "q" });
  client.send("basic.reject", { deliveryTag: 1, requeue: true });
  client.send("basic.ack", { deliveryTag: 3, multiple: true });
  for (const [number, key] of lettered("abcdb", 11)) {
    const properties = new PropertyList();
    properties.headers = new Map([["x-deduplication-header", textField(key)]]);
    client.publish("q", numbered(number), { properties: properties.encode() });
  }
  await client.call("tx.commit");
  return drainNumbers(await broker.channel(), "q");
}

test("a transaction on another node than the leader may publish the key that it acknowledges", async () => {
  const { nodes } = await startCluster();
  const channel = await nodes[0].channel();
  await declare(channel, "q", "quorum", ON);
  await send(channel, lettered("abcd"));
  expect(await republishInTransaction(nodes[1])).toEqual([1, 4, 12, 13]);
});

describe.each(QUEUE_TYPES)("a %s queue", (type) => {
  test("drops, confirms and counts a duplicate until its original is acknowledged", async () => {
    const { broker, channel } = await setUp(type, ON);
    expect(await send(channel, lettered("abab"))).toEqual([true, true, true, true]);
    const held = await channel.get("q");
    await send(channel, lettered("ac", 5));
    channel.ack(held);
    await send(channel, lettered("aab", 7));
    expect([numberOf(held), ...(await drainNumbers(channel, "q"))]).toEqual([1, 2, 6, 7]);
    expect((await figuresOf(broker)).duplicates).toBe(5);
    expect(await broker.metric("weir_messages_dropped_total", { reason: "duplicate" })).toBe(5);
    await eventually(async () => expect((await figuresOf(broker)).keys).toBe(0));
  });

  test("takes the key of a message that the same transaction acknowledges, and not of one that it requeues", async () => {
    const { broker, channel } = await setUp(type, ON);
    await send(channel, lettered("abcd"));
    expect(await republishInTransaction(broker)).toEqual([1, 4, 12, 13]);
  });

  test("remembers exactly the last x-cache-size keys, in one batch or in many", async () => {
    const { channel } = await setUp(type, { ...ON, "x-cache-size": 2 });
    await send(channel, lettered("abacabc"));
    expect(await drainNumbers(channel, "q")).toEqual([1, 2, 4, 5, 6, 7]);
    for (const pair of lettered("xyxzxyz")) await send(channel, [pair]);
    expect(await drainNumbers(channel, "q")).toEqual([1, 2, 4, 5, 6, 7]);
  });

  test("takes a key again after x-cache-ttl and not before, and then forgets it", async () => {
    const { broker, channel } = await setUp(type, { ...ON, "x-cache-ttl": 300 });
    const startMs = Date.now();
    await eventually(async () => {
      await send(channel, [[1, "a"]]);
      expect(await readyCount(channel, "q")).toBe(2);
    });
    expect(Date.now() - startMs).toBeGreaterThanOrEqual(299);
    await eventually(async () => expect((await figuresOf(broker)).keys).toBe(0));
  });

  test.for([ON, FOR_AN_HOUR])("with %j keeps its keys through compaction and a restart", async (table) => {
    const { broker, channel } = await setUp(type, table, { "storage.segment_size": "64KiB" });
    await send(channel, keyed(range(1, 700)));
    await declare(channel, "churn");
    for (let i = 0; i < 10; i++) {
      await send(channel, keyed(range(1, 10)), { queue: "churn", bodyBytes: 10_000 });
      await channel.purgeQueue("churn");
    }
    await send(channel, keyed(range(701, 710)));
    await broker.restart();
    const again = await broker.channel();
    await send(again, keyed(range(1, 711), 1000));
    expect(await drainNumbers(again, "q")).toEqual([...range(1, 710), 1711]);
  });

  test("leaves no key for a message that it refuses, and refuses that message's duplicates too", async () => {
    const { channel } = await setUp(type, { ...FOR_AN_HOUR, "x-max-length": 2, "x-overflow": "reject-publish" });
    expect(await send(channel, lettered("aabcbc"))).toEqual([true, true, true, false, true, false]);
    expect(await drainNumbers(channel, "q")).toEqual([1, 3]);
    await send(channel, lettered("abc", 7));
    expect(await drainNumbers(channel, "q")).toEqual([9]);
  });

  test("lets in every message whose header is no key, and tells a number from its digits", async () => {
    const { channel } = await setUp(type, FOR_AN_HOUR);
    const malformed = [undefined, null, "", true, [1], { a: 1 }].flatMap((key) => [key, key]);
    const keys = [...malformed, 7, "7", 1.5, "k".repeat(5000), { "!": "long", value: 7 }, Buffer.from("7"), 1.5];
    await send(
      channel,
      keys.map((key, i) => [i, key]),
    );
    expect(await drainNumbers(channel, "q")).toEqual(range(0, malformed.length + 3));
  });

  test("takes back its own message as a dead letter, and from an operator", async () => {
    const { broker, channel } = await setUp(type, { ...FOR_AN_HOUR, ...back("retry") });
    await declare(channel, "retry", type, { "x-message-ttl": 0, ...back("q") });
    await declare(channel, "parked", type);
    await send(channel, [[1, "a"]]);
    channel.reject(await channel.get("q"), false);
    await eventually(async () => expect(await readyCount(channel, "q")).toBe(1));
    await send(channel, [[2, "a"]], { queue: "parked" });
    expect(await runJob(broker, "parked", "move", { to: "q" })).toMatchObject({ state: "done" });
    expect(await drainNumbers(channel, "q")).toEqual([1, 2]);
  });

  test("frees the key of a dead letter that cannot leave yet", async () => {
    const { broker, channel } = await setUp(type, { ...ON, ...back("full") });
    await declare(channel, "full", type, { "x-max-length": 0, "x-overflow": "reject-publish" });
    await send(channel, [[1, "a"]], { expiration: "0" });
    await untilCounts(broker, "q", { messages_dlx: 1 });
    await send(channel, [[2, "a"]]);
    expect(await drainNumbers(channel, "q")).toEqual([2]);
  });

  test("knows the keys of the dead letters and the moved messages that it has taken", async () => {
    const { broker, channel } = await setUp(type, ON);
    await declare(channel, "dying", type, { "x-message-ttl": 0, ...back("q") });
    await declare(channel, "parked", type);
    await send(channel, [[1, "a"]], { queue: "dying" });
    await eventually(async () => expect(await readyCount(channel, "q")).toBe(1));
    await send(channel, [[2, "b"]], { queue: "parked" });
    await runJob(broker, "parked", "move", { to: "q" });
    await send(channel, lettered("abc", 3));
    expect(await drainNumbers(channel, "q")).toEqual([1, 2, 5]);
  });

  test("delivers a message only when its key is synced", async () => {
    const { broker, channel } = await setUp(type, FOR_AN_HOUR);
    const consuming = await broker.channel();
    const until = await watch(consuming, "q");
    await send(channel, [[1, "a"]]);
    await until(1);
    broker.disk.hold();
    const sent = send(channel, [[2, "b"]]);
    await broker.disk.holding();
    await consuming.checkQueue("q");
    expect(await until(1)).toHaveLength(1);
    broker.disk.release();
    await sent;
    expect((await until(2)).map(numberOf)).toEqual([1, 2]);
  });

  test("keeps the facts of the messages around a duplicate, and counts a delayed one as in the queue", async () => {
    const { broker, channel } = await setUp(type, ON);
    const later = { headers: at(Date.now() + HOUR_MS) };
    await Promise.all([
      send(channel, lettered("aa")),
      send(channel, lettered("b", 3), later),
      send(channel, lettered("bc", 4)),
    ]);
    await untilCounts(broker, "q", { messages_delayed: 1 });
    expect(await drainNumbers(channel, "q")).toEqual([1, 5]);
  });

  test("forgets the keys that have left from behind a message that stays, and keeps that one's", async () => {
    const { broker, channel } = await setUp(type, ON);
    await send(channel, keyed(range(1, 1500)));
    await channel.get("q");
    await channel.purgeQueue("q");
    await eventually(async () => expect((await figuresOf(broker)).keys).toBe(1));
    await broker.restart();
    const again = await broker.channel();
    await send(again, keyed([1, 2], 1000));
    expect(await drainNumbers(again, "q")).toEqual([1, 1002]);
  });

  test("follows a policy", async () => {
    const { broker, channel } = await setUp(type, {});
    await send(channel, lettered("aa"));
    expect(await figuresOf(broker)).toBeUndefined();
    const definition = { "message-deduplication": true, "cache-size": 10 };
    await broker.api("PUT", "/policies/%2F/p", { pattern: "^q$", definition });
    await send(channel, lettered("aa", 3));
    await broker.api("DELETE", "/policies/%2F/p");
    await send(channel, lettered("a", 5));
    expect(await drainNumbers(channel, "q")).toEqual([1, 2, 3, 5]);
  });

  test("confirms a duplicate only when its original is synced", async () => {
    const { broker, channel } = await setUp(type, ON);
    await send(channel, [[0, "first"]]);
    const other = await broker.channel();
    broker.disk.hold();
    const original = send(channel, [[1, "a"]]);
    await broker.disk.holding();
    let isConfirmed = false;
    const duplicate = send(other, [[2, "a"]]).then(() => (isConfirmed = true));
    // A request to the queue sends the open batch ahead of itself.
    await (await broker.channel()).checkQueue("q");
    await broker.untilMetric("weir_messages_dropped_total", 1, { reason: "duplicate" });
    await other.checkExchange("amq.direct");
    expect(isConfirmed).toBe(false);
    broker.disk.release();
    await Promise.all([original, duplicate]);
    expect(await drainNumbers(channel, "q")).toEqual([0, 1]);
  });
});

test("a transient message stands in for no persistent one, and its key goes with it in a restart", async () => {
  const { broker, channel } = await setUp("classic", FOR_AN_HOUR);
  const transient = { persistent: false };
  await Promise.all([send(channel, lettered("aab"), transient), send(channel, lettered("bc", 4))]);
  await send(channel, lettered("ac", 6), transient);
  expect(await readyCount(channel, "q")).toBe(4);
  await broker.restart();
  const again = await broker.channel();
  await send(again, lettered("abc", 8), transient);
  expect(await drainNumbers(again, "q")).toEqual([4, 5, 8]);
});

test("only a queue with deduplication has its metrics", async () => {
  const { broker, channel } = await setUp("quorum", FOR_AN_HOUR);
  await declare(channel, "plain");
  await send(channel, lettered("aba"));
  const metrics = new Metrics(await (await fetch(`${broker.metricsUrl}/per-object`)).text());
  expect(metrics.value("rabbitmq_queue_deduplication_keys", { queue: "q" })).toBe(2);
  expect(metrics.value("rabbitmq_queue_messages_duplicate_total", { queue: "q" })).toBe(1);
  expect(metrics.all("rabbitmq_queue_deduplication_keys", { queue: "plain" })).toEqual([]);
});

test("the messages around a duplicate keep their groups", async () => {
  const { channel } = await setUp("quorum", { ...ON, "x-group-header": "tenant" });
  const of = (tenant) => ({ headers: { tenant } });
  await Promise.all([send(channel, lettered("aabc"), of("big")), send(channel, lettered("ad", 5), of("small"))]);
  expect(await drainNumbers(channel, "q")).toEqual([1, 6, 3, 4]);
});

test("an exclusive queue drops duplicates too", async () => {
  const channel = await (await startBroker()).channel();
  await channel.assertQueue("q", { exclusive: true, arguments: ON });
  for (const pair of lettered("aab")) await send(channel, [pair]);
  expect(await drainNumbers(channel, "q")).toEqual([1, 3]);
});

test("wrong values, and a window without deduplication, are refused by name", async () => {
  const { broker } = await setUp("quorum", ON);
  for (const [table, text] of [
    [{ "x-message-deduplication": "yes" }, /'x-message-deduplication'/],
    [{ ...ON, "x-cache-size": 0 }, /'x-cache-size'/],
    [{ ...ON, "x-cache-size": 1_000_001 }, /'x-cache-size'/],
    [{ ...ON, "x-cache-ttl": "1" }, /'x-cache-ttl'/],
    [{ "x-cache-ttl": 1 }, /'x-cache-ttl'.*needs 'x-message-deduplication'/],
  ]) {
    const refusal = { code: 406, message: expect.stringMatching(text) };
    await expect(declare(await broker.channel(), "new", "classic", table)).rejects.toMatchObject(refusal);
  }
  await expect(declare(await broker.channel(), "q", "quorum")).rejects.toThrow("'x-message-deduplication'");
  const { status, body } = await broker.api("PUT", "/policies/%2F/p", { pattern: "", definition: { "cache-ttl": -1 } });
  expect([status, body.reason]).toEqual([400, expect.stringContaining("'cache-ttl'")]);
});
