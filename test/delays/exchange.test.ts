import { expect, test } from "vitest";
import { startBroker } from "../support/broker.ts";
import { declare, drain, drainNumbers, numbered, numberOf, QUEUE_TYPES, range } from "../support/clients.ts";
import { leaderOf, startCluster } from "../support/cluster.ts";
import { at, browse, declareDelayed, HOUR_MS, runJob, send, untilCounts, watch } from "./support.ts";

const HOLDING = "amq.delayed.later";
const TEN_YEARS_MS = 315_360_000_000;
const after = (delay) => ({ "x-delay": delay });

async function setUp(type = "direct", more = {}) {
  const broker = await startBroker();
  const channel = await broker.channel();
  await declareDelayed(channel, "later", type, more);
  await declare(channel, "q", "quorum");
  await channel.bindQueue("q", "later", "k");
  return { broker, channel };
}

test("messages come in the order of their times, never early, with x-delay negated", async () => {
  const { channel } = await setUp();
  const until = await watch(channel, "q");
  const sentAtMs = Date.now();
  await send(channel, "later", "k", [[600, after(600)], [200, after("200")], [400, after(400.9)], [0]]);
  const seen = await until(4);
  expect(seen.map(numberOf)).toEqual([0, 200, 400, 600]);
  for (const message of seen.slice(1)) {
    expect(message.atMs - sentAtMs).toBeGreaterThanOrEqual(numberOf(message));
    expect(message.properties.headers).toEqual(after(-numberOf(message)));
    expect(message.fields).toMatchObject({ exchange: "later", routingKey: "k", redelivered: false });
  }
});

test("a released message keeps its other headers and properties, and its delivery time", async () => {
  const { broker, channel } = await setUp();
  const until = await watch(channel, "q");
  const around = (delay) => ({ first: "a", ...after(delay), last: { nested: [1] } });
  await send(
    channel,
    "later",
    "k",
    [
      [1, around("00000000020")],
      [2, { ...around(1), ...at(Date.now() + HOUR_MS) }],
    ],
    { messageId: "id", priority: 3 },
  );
  const [{ properties }] = await until(1);
  expect(properties).toMatchObject({ headers: around(-20), messageId: "id", priority: 3 });
  await untilCounts(broker, "q", { messages_delayed: 1 });
});

test("an x-delay that is 0, negative or malformed routes at once", async () => {
  const { channel } = await setUp();
  await send(
    channel,
    "later",
    "k",
    [0, -1, "soon", true, [5]].map((value, i) => [i, after(value)]),
  );
  expect(await drainNumbers(channel, "q")).toEqual([0, 1, 2, 3, 4]);
});

test("a held message is not unroutable, and is routed by the bindings of its due time", async () => {
  const { broker, channel } = await setUp("topic", { "alternate-exchange": "amq.fanout" });
  const returned = [];
  channel.on("return", (message) => returned.push(message));
  await declare(channel, "lost");
  await channel.bindQueue("lost", "amq.fanout", "");
  await send(channel, "later", "a.b", [[1, after(TEN_YEARS_MS)]], { mandatory: true });
  await send(channel, "later", "c", [[2, after(2 ** 32)]], { BCC: ["a.c"] });
  await send(channel, "later", "nowhere", [[3, after(HOUR_MS)]]);
  expect((await broker.api("GET", "/exchanges/%2F/later")).body.messages_delayed).toBe(3);
  expect([returned, await drainNumbers(channel, "lost")]).toEqual([[], []]);
  expect(Date.parse((await browse(broker, HOLDING))[0].due_at) - Date.now()).toBeGreaterThan(TEN_YEARS_MS - 60_000);
  await channel.bindQueue("q", "later", "a.*");
  await runJob(broker, HOLDING, "release");
  await untilCounts(broker, HOLDING, { messages: 0, messages_dlx: 0 });
  const routed = await drain(channel, "q");
  expect(routed.map(({ properties }) => properties.headers)).toEqual([after(-TEN_YEARS_MS), after(-(2 ** 32))]);
  expect(await drainNumbers(channel, "lost")).toEqual([3]);
});

test("a message that is due waits for a full queue and holds up no other, and no policy drops a held one", async () => {
  const { broker, channel } = await setUp();
  const definition = { "max-length": 1, overflow: "reject-publish" };
  await broker.api("PUT", "/policies/%2F/short", { pattern: "^(q|amq.*)$", definition });
  await declare(channel, "roomy");
  for (const key of ["k", "other"]) await channel.bindQueue("roomy", "later", key);
  for (const number of [1, 2, 3]) channel.publish("later", "k", numbered(number, 300_000), { headers: after(20) });
  await send(channel, "later", "other", [[4, after(40)]]);
  await untilCounts(broker, "roomy", { messages_ready: 4 });
  const taken = await (await watch(channel, "q", { noAck: true }))(3);
  expect(taken.map(numberOf)).toEqual([1, 2, 3]);
  expect(await drainNumbers(channel, "roomy")).toEqual([1, 2, 3, 4]);
});

test.for(QUEUE_TYPES)("a full %s queue gets its messages in order, but for one that never fits", async (type) => {
  const { broker, channel } = await setUp();
  await declare(channel, "short", type, { "x-max-length-bytes": 30_000, "x-overflow": "reject-publish" });
  await channel.bindQueue("short", "later", "k");
  const publish = (number, bodyBytes) =>
    channel.publish("later", "k", numbered(number, bodyBytes), { headers: after(1) });
  publish(0, 30_001);
  for (const number of range(1, 30)) publish(number, number % 3 === 0 ? 9000 : 100);
  await untilCounts(broker, "q", { messages_ready: 31 });
  await untilCounts(broker, HOLDING, { messages_dlx: 20 });
  const until = await watch(channel, "short", { noAck: true });
  for (const number of range(31, 60)) publish(number, 100);
  expect((await until(60)).map(numberOf)).toEqual(range(1, 60));
  expect(await drainNumbers(channel, "q")).toEqual(range(0, 60));
  await untilCounts(broker, HOLDING, { messages_dlx: 1 });
  await channel.deleteQueue("short");
  await untilCounts(broker, HOLDING, { messages: 0, messages_dlx: 0 });
});

test("messages that wait for a full queue keep the order of their times through a restart, and go with a purge", async () => {
  const { broker, channel } = await setUp();
  const setLimit = (length) =>
    broker.api("PUT", "/policies/%2F/p", {
      pattern: "^q$",
      definition: { "max-length": length, overflow: "reject-publish" },
    });
  await setLimit(0);
  await send(
    channel,
    "later",
    "k",
    [300, 200, 100].map((delayMs) => [delayMs, after(delayMs)]),
  );
  await untilCounts(broker, HOLDING, { messages_dlx: 3 });
  await broker.restart();
  await setLimit(2);
  await untilCounts(broker, HOLDING, { messages_dlx: 1, messages_delayed: 0 });
  const again = await broker.channel();
  expect(await again.purgeQueue(HOLDING)).toEqual({ messageCount: 1 });
  expect(await drainNumbers(again, "q")).toEqual([100, 200]);
});

test("held messages go with their exchange, and its queue is nobody else's", async () => {
  const { broker, channel } = await setUp();
  await send(channel, "later", "k", [[1, after(HOUR_MS)]]);
  await send(channel, "", HOLDING, [[2]]);
  await untilCounts(broker, HOLDING, { messages: 1, internal: true });
  await expect((await broker.channel()).deleteQueue(HOLDING)).rejects.toThrow("belongs to the delayed exchange");
  await expect((await broker.channel()).bindQueue(HOLDING, "amq.direct", "")).rejects.toThrow("belongs to");
  const { body: definitions } = await broker.api("GET", "/definitions");
  expect(definitions.queues.map(({ name }) => name)).toEqual(["q"]);
  await channel.deleteExchange("later");
  expect((await broker.api("GET", `/queues/%2F/${HOLDING}`)).status).toBe(404);
  await broker.api("POST", "/definitions", definitions);
  await broker.restart();
  await untilCounts(broker, HOLDING, { messages: 0 });
});

test("x-delayed-type must name another type, and the same in a redeclare", async () => {
  const { broker } = await setUp();
  for (const [name, type] of [
    ["new", "x-delayed-message"],
    ["new", "none"],
    ["new", 5],
    ["later", "topic"],
  ]) {
    await expect(declareDelayed(await broker.channel(), name, type)).rejects.toThrow(/406.*'x-delayed-type'/);
  }
});

test("held messages outlive the node that led them", async () => {
  const { nodes } = await startCluster();
  const [first, second] = nodes;
  await declareDelayed(await first.channel(), "later", "fanout");
  const channel = await second.channel();
  await declare(channel, "q", "quorum");
  await channel.bindQueue("q", "later", "");
  const sentAtMs = Date.now();
  await send(channel, "later", "", [
    [1, after(1000)],
    [2, after(HOUR_MS)],
  ]);
  expect(await leaderOf(second, HOLDING)).toBe("n1");
  await first.stop();
  const [message] = await (await watch(channel, "q"))(1);
  expect(message.atMs - sentAtMs).toBeGreaterThanOrEqual(1000);
  await untilCounts(second, HOLDING, { messages_delayed: 1 });
});
