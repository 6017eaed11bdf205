import { expect, test } from "vitest";
import { startBroker } from "../support/broker.ts";
import { declare, drainNumbers, numbered, range, readyCount } from "../support/clients.ts";
import { startCluster } from "../support/cluster.ts";
import { eventually } from "../support/waiting.ts";

const NUMBERS = range(1, 600);

/** `bindings` has each queue's binding key. */
async function setUp(type, bindings, table = {}, broker = undefined) {
  const node = broker ?? (await startBroker());
  const channel = await node.channel();
  await channel.assertExchange("x", type, { arguments: table });
  for (const [queue, key] of Object.entries(bindings)) await bind(channel, queue, key);
  return { broker: node, channel };
}

async function bind(channel, queue, key) {
  await declare(channel, queue);
  await channel.bindQueue(queue, "x", key);
}

/** Publishes every number once, and returns those that each queue got. */
async function spread(channel, queues, addressOf = (number) => [`key-${number}`], exchange = "x") {
  for (const number of NUMBERS) {
    const [key, options] = addressOf(number);
    channel.publish(exchange, key, numbered(number), options);
  }
  await channel.waitForConfirms();
  const shares = {};
  for (const queue of queues) shares[queue] = await drainNumbers(channel, queue);
  expect(Object.values(shares).flat()).toHaveLength(NUMBERS.length);
  return shares;
}

function expectShares(shares, fractions) {
  for (const [queue, fraction] of Object.entries(fractions)) {
    expect(Math.abs(shares[queue].length / NUMBERS.length - fraction)).toBeLessThan(0.08);
  }
}

test("a consistent hash shares keys by the weight of each queue's first binding, and keeps them through a restart", async () => {
  const { broker, channel } = await setUp("x-consistent-hash", { a: "1", b: "1", c: "2" });
  await bind(channel, "a", "10000");
  const shares = await spread(channel, ["a", "b", "c"]);
  expectShares(shares, { a: 0.25, b: 0.25, c: 0.5 });
  await broker.restart();
  expect(await spread(await broker.channel(), ["a", "b", "c"])).toEqual(shares);
});

test("a change of one binding moves keys only to or from its queue", async () => {
  const { channel } = await setUp("x-consistent-hash", { a: "1", b: "1", c: "1" });
  const before = await spread(channel, ["a", "b", "c"]);
  await channel.deleteQueue("a");
  const without = await spread(channel, ["b", "c"]);
  for (const queue of ["b", "c"]) expect(without[queue]).toEqual(expect.arrayContaining(before[queue]));
  await bind(channel, "a", "1");
  expect(await spread(channel, ["a", "b", "c"])).toEqual(before);
});

test.for([
  [{ "hash-header": "tenant" }, (id) => ({ headers: { tenant: `t${id}` } })],
  [{ "hash-header": "tenant" }, (id) => ({ headers: { tenant: id } })],
  [{ "hash-property": "message_id" }, (id) => ({ messageId: `m${id}` })],
  [{ "hash-property": "correlation_id" }, (id) => ({ correlationId: `c${id}` })],
  [{ "hash-property": "timestamp" }, (id) => ({ timestamp: 1_700_000_000 + id })],
])("%j spreads messages that have one routing key, as dead letters too", async ([table, optionsOf]) => {
  const { channel } = await setUp("x-consistent-hash", { a: "1", b: "1" }, table);
  const shares = await spread(channel, ["a", "b"], (number) => ["same", optionsOf(number % 300)]);
  expectShares(shares, { a: 0.5, b: 0.5 });
  expect(new Set(shares.a.map((number) => number % 300)).size).toBe(shares.a.length / 2);

  await declare(channel, "dying", "classic", { "x-message-ttl": 0, "x-dead-letter-exchange": "x" });
  for (const number of NUMBERS) channel.sendToQueue("dying", numbered(number), optionsOf(number % 300));
  await eventually(async () => expect((await readyCount(channel, "a")) + (await readyCount(channel, "b"))).toBe(600));
  expect({ a: await drainNumbers(channel, "a"), b: await drainNumbers(channel, "b") }).toEqual(shares);

  const lacking = await spread(channel, ["a", "b"]);
  expect(Object.values(lacking)).toContainEqual(NUMBERS);
});

test("a modulus hash gives each binding a share, in whatever order they were made", async () => {
  const { channel } = await setUp("x-modulus-hash", { a: "", b: "any" });
  await bind(channel, "b", "other");
  const shares = await spread(channel, ["a", "b"]);
  expectShares(shares, { a: 1 / 3, b: 2 / 3 });
  await channel.unbindQueue("a", "x", "");
  expect((await spread(channel, ["b"])).b).toEqual(NUMBERS);
  await bind(channel, "a", "");
  expect(await spread(channel, ["a", "b"])).toEqual(shares);
});

test("no message is lost to the bindings of a deleted queue, however many it had", async () => {
  const { broker, channel } = await setUp("x-modulus-hash", { a: "", b: "" });
  const binding = { vhost: "/", source: "x", destination: "a", destination_type: "queue" };
  const bindings = range(1, 4000).map((number) => ({ ...binding, routing_key: `${number}` }));
  expect((await broker.api("POST", "/definitions", { bindings })).status).toBeLessThan(300);
  await channel.deleteQueue("a");
  expect((await spread(channel, ["b"])).b).toEqual(NUMBERS);
});

test("a local random exchange picks anew for each message, among the queues of the publisher's node", async () => {
  const { nodes } = await startCluster();
  const { channel } = await setUp("x-local-random", { a: "", b: "" }, {}, nodes[0]);
  const [second, third] = [await nodes[1].channel(), await nodes[2].channel()];
  await bind(second, "c", "");
  const shares = await spread(channel, ["a", "b"], () => ["same"]);
  expect(Math.min(shares.a.length, shares.b.length)).toBeGreaterThan(200);
  expect((await spread(second, ["c"])).c).toEqual(NUMBERS);
  const returned = new Promise((resolve) => third.on("return", resolve));
  third.publish("x", "", numbered(1), { mandatory: true });
  expect((await returned).fields.replyText).toBe("NO_ROUTE");
});

test("wrong arguments and bindings get 406 with their names", async () => {
  const { broker, channel } = await setUp("x-consistent-hash", { q: "1" });
  await channel.assertExchange("local", "x-local-random");
  await declare(channel, "replicated", "quorum");
  const hashing = (name, table) => (it) => it.assertExchange(name, "x-consistent-hash", { arguments: table });
  for (const [attempt, text] of [
    [hashing("y", { "hash-header": "h", "hash-property": "message_id" }), "hash-header and hash-property"],
    [hashing("y", { "hash-header": 5 }), "'hash-header'"],
    [hashing("y", { "hash-property": "app_id" }), "'hash-property'"],
    [hashing("x", { "hash-header": "h" }), "inequivalent arg 'hash-header'"],
    ...["", "0", "-1", "1.5", "10001", "k"].map((key) => [(it) => it.bindQueue("q", "x", key), "must be a weight"]),
    [(it) => it.bindQueue("q", "local", "k"), "key must be empty"],
    [(it) => it.bindQueue("replicated", "local", ""), "not a classic queue"],
    [(it) => it.bindExchange("x", "local", ""), "not a classic queue"],
  ]) {
    const refusal = { code: 406, message: expect.stringContaining(text) };
    await expect(attempt(await broker.channel())).rejects.toMatchObject(refusal);
  }
});

test("the API lists the types, and imported definitions route as the original did", async () => {
  const { broker, channel } = await setUp("x-consistent-hash", { c: "3", a: "1", b: "2" });
  const { exchange_types } = (await broker.api("GET", "/overview")).body;
  expect(exchange_types.map(({ name }) => name)).toEqual(
    expect.arrayContaining(["x-consistent-hash", "x-modulus-hash", "x-local-random"]),
  );
  const copy = await startBroker();
  await copy.api("POST", "/definitions", (await broker.api("GET", "/definitions")).body);
  expect(await spread(await copy.channel(), ["a", "b", "c"])).toEqual(await spread(channel, ["a", "b", "c"]));
});
