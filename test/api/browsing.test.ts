import { expect, test } from "vitest";
import { startBroker } from "../support/broker.ts";
import { consume, declare, drain, numberOf, publish, QUEUE_TYPES, range } from "../support/clients.ts";
import { browse, browseAll, kill, numbersIn, startWithDeadLetters } from "./message-support.ts";
import { clientOf } from "./support.ts";

async function start(type, queueArguments, settings) {
  const broker = await startBroker(settings);
  const channel = await broker.channel();
  await declare(channel, "q", type, queueArguments);
  return { broker, channel, api: clientOf(broker) };
}

test.for(QUEUE_TYPES)("browsing a %s queue delivers, flags and counts nothing", async (type) => {
  const { api, channel } = await start(type);
  await publish(channel, "q", range(1, 50));
  expect(await browse(api, "q")).toMatchObject({ items: { length: 20 }, scanned: 20, total: 50 });
  expect(numbersIn(await browseAll(api, "q", { count: 7 }))).toEqual(range(1, 50));

  expect((await api.get("/queues/%2F/q")).message_stats.deliver_get ?? 0).toBe(0);
  const deliveries = await drain(channel, "q");
  expect(deliveries.map(numberOf)).toEqual(range(1, 50));
  expect(
    deliveries.filter(({ fields, properties }) => fields.redelivered || properties.headers["x-delivery-count"]),
  ).toEqual([]);
  expect(await browse(api, "q")).toMatchObject({ items: [], cursor: null });
});

test("a message is shown with its body, its properties and its deaths", async () => {
  const { api, channel } = await startWithDeadLetters();
  channel.sendToQueue("work", Buffer.from("påse"), { persistent: true, headers: { tenant: "acme" } });
  await kill(channel, "work", 1);
  const time = expect.stringMatching(/^20\d\d-.*Z$/);
  const [item] = (await browse(api, "dead")).items;
  expect(item).toEqual({
    id: expect.any(String),
    state: "ready",
    enqueued_at: time,
    delivery_count: 0,
    exchange: "",
    routing_key: "dead",
    properties: {
      delivery_mode: 2,
      headers: expect.objectContaining({ tenant: "acme", "x-last-death-queue": "work" }),
    },
    payload: "påse",
    payload_bytes: 5,
    payload_encoding: "string",
    deaths: [{ queue: "work", reason: "rejected", count: 1, time, exchange: "", routing_keys: ["work"] }],
  });
  const one = (query) => api.get(`/queues/%2F/dead/messages/${item.id}${query}`);
  expect(await one("")).toEqual(item);
  expect(await one("?truncate=2")).toMatchObject({ payload: "p", payload_bytes: 5, payload_encoding: "string" });
  expect(await one("?encoding=base64")).toMatchObject({ payload: "cMOlc2U=", payload_encoding: "base64" });
  expect(await api.status("GET", "/queues/%2F/dead/messages/99")).toBe(404);
});

test("each filter picks its messages, and several must all pass", async () => {
  const { api, channel } = await startWithDeadLetters();
  await declare(channel, "brief", "classic", { "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead" });
  const send = (queue, body, options) => channel.sendToQueue(queue, Buffer.from(body), options);
  send("work", "1 nål", { headers: { tenant: "a=b", attempt: 3 } });
  send("work", "2 hay", { headers: { tenant: "nål", urgent: true } });
  await kill(channel, "work", 2);
  send("brief", "3 nål", { expiration: 0 });
  await expect.poll(async () => (await browse(api, "dead")).total).toBe(3);
  const lastMs = Date.parse((await browseAll(api, "dead")).at(-1).enqueued_at);
  await expect.poll(() => Date.now()).toBeGreaterThan(lastMs);
  send("dead", "4 hay", { headers: { "x-death": [7, { queue: "elsewhere", reason: "maxlen" }] } });
  await channel.waitForConfirms();

  for (const [query, numbers] of [
    ["contains=nål", [1, 3]],
    ["contains=NÅL", []],
    ["header=tenant", [1, 2]],
    ["header=tenant=a=b", [1]],
    ["header=attempt=3", [1]],
    ["header=tenant&header=urgent=true", [2]],
    ["header=x-first-death-reason=expired", [3]],
    ["routing_key=dead", [1, 2, 3, 4]],
    ["routing_key=work", [1, 2]],
    ["reason=rejected", [1, 2]],
    ["reason=maxlen", [4]],
    ["origin=brief", [3]],
    ["reason=rejected&contains=nål", [1]],
    [`since=${lastMs + 1}`, [4]],
    [`until=${new Date(lastMs + 1).toISOString()}`, [1, 2, 3]],
    ["since=2001-01-01&until=2001-01-02T00:00:00%2B01:00", []],
  ]) {
    expect(numbersIn(await browseAll(api, "dead", query)), query).toEqual(numbers);
  }
});

test("messages that are not ready are shown with their state, and failed deliveries with their count", async () => {
  const lost = { "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "full" };
  const { api, channel } = await start("quorum", lost);
  await declare(channel, "full", "classic", { "x-max-length": 0, "x-overflow": "reject-publish" });
  await publish(channel, "q", range(1, 5));
  const [first, second, third] = [await channel.get("q"), await channel.get("q"), await channel.get("q")];
  await channel.get("q");
  channel.ack(first);
  channel.reject(second, false);
  channel.reject(third, true);
  await channel.checkQueue("q");
  expect((await browseAll(api, "q")).map((item) => [item.payload, item.state, item.delivery_count])).toEqual([
    ["2", "dead_letter", 0],
    ["3", "ready", 1],
    ["4", "unacknowledged", 0],
    ["5", "ready", 0],
  ]);
  expect(numbersIn(await browseAll(api, "q", { state: "unacknowledged" }))).toEqual([4]);
});

test.for(QUEUE_TYPES)("a cursor walks through the priorities of a %s queue in the order of delivery", async (type) => {
  const { api, channel } = await start(type, type === "classic" ? { "x-max-priority": 9 } : {});
  for (const number of range(1, 12)) {
    channel.sendToQueue("q", Buffer.from(`${number}`), { priority: [1, undefined, 7][number % 3] });
  }
  await channel.waitForConfirms();
  const seen = [await browseAll(api, "q", { count: 1 }), await browseAll(api, "q", { count: 4 })].map(numbersIn);
  const delivered = (await drain(channel, "q")).map(numberOf);
  expect(seen).toEqual([delivered, delivered]);
});

test.for(QUEUE_TYPES)("a search of a deep %s queue leaves the cache as it was", async (type) => {
  const { broker, api, channel } = await start(
    type,
    {},
    { "storage.cache_size": "4MiB", "storage.segment_size": "8MiB" },
  );
  await publish(channel, "q", range(1, 12_000), { bodyBytes: 1000, persistent: false });
  await declare(channel, "other");
  await publish(channel, "other", range(1, 100), { bodyBytes: 1000 });
  const { cursor } = await browse(api, "q", { count: 1000, truncate: 0 });
  expect(numbersIn(await browseAll(api, "q", { contains: "777 ", cursor }))).toEqual(
    range(1, 11).map((thousands) => 1000 * thousands + 777),
  );

  const { readsBegun } = broker.disk;
  expect(readsBegun).toBeGreaterThan(0);
  await (await consume(channel, "other")).atLeast(100);
  expect(broker.disk.readsBegun).toBe(readsBegun);
  expect((await drain(channel, "q")).map(numberOf)).toEqual(range(1, 12_000));
});

test("browsing takes the permission to read, and bad input is refused by name", async () => {
  const { broker, api } = await start();
  await api.put("/users/ann", { password: "ann", tags: "monitoring" });
  await api.put("/permissions/%2F/ann", { configure: ".*", write: ".*", read: "^other$" });
  for (const path of ["messages", "messages/1"]) {
    expect(await clientOf(broker, "ann:ann").status("GET", `/queues/%2F/q/${path}`)).toBe(401);
  }
  expect(await api.status("GET", "/queues/%2F/none/messages")).toBe(404);
  for (const query of ["count=0", "count=1001", "cursor=x", "since=yesterday", "reason=tired", "contain=x"]) {
    const { status, body } = await api.attempt("GET", `/queues/%2F/q/messages?${query}`);
    expect([status, body.reason]).toEqual([400, expect.stringContaining(query.split("=")[0])]);
  }
  expect(await browse(api, "q", { cursor: 2 ** 52 })).toMatchObject({ items: [], cursor: null });
});
