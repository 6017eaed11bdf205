import { once } from "node:events";
import { request } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { startBroker } from "../support/broker.ts";
import { declare, drainNumbers, publish, QUEUE_TYPES, range, readyCount } from "../support/clients.ts";
import { eventually, standstill } from "../support/waiting.ts";
import { clientOf } from "./support.ts";

const PUBLISH = "/exchanges/%2F/amq.default/publish";

async function start(type, queueArguments, settings) {
  const broker = await startBroker(settings);
  const channel = await broker.channel();
  await declare(channel, "q", type, queueArguments);
  const api = clientOf(broker);
  return { broker, channel, api, get: (fields) => api.post("/queues/%2F/q/get", fields) };
}

test("a message keeps its bytes and properties on its way in and out", async () => {
  const { api, channel, get } = await start();
  const properties = {
    delivery_mode: 2,
    priority: 1,
    timestamp: 17,
    app_id: "å",
    headers: { a: [1, "b", { c: true }] },
  };
  const message = { routing_key: "q", payload: "/wA=", payload_encoding: "base64", properties };
  expect(await api.post(PUBLISH, message)).toEqual({ routed: true });
  expect(await api.post(PUBLISH, { ...message, routing_key: "nowhere" })).toEqual({ routed: false });
  expect(await get({ ackmode: "ack_requeue_true" })).toEqual([
    { ...message, exchange: "", payload_bytes: 2, redelivered: false, message_count: 0 },
  ]);
  expect(await channel.get("q")).toMatchObject({
    content: Buffer.of(255, 0),
    fields: { redelivered: true },
    properties: { deliveryMode: 2, timestamp: 17, appId: "å", headers: properties.headers },
  });
});

test.each(QUEUE_TYPES)("a get leaves or takes a %s queue's messages as asked", async (type) => {
  const { api, channel, get } = await start(type, type === "quorum" ? { "x-delivery-limit": 0 } : {});
  await publish(channel, "q", range(11, 15));
  const payloads = async (fields) => (await get(fields)).map(({ payload }) => payload);
  expect(await payloads({ count: 9, ackmode: "ack_requeue_true" })).toEqual(["11", "12", "13", "14", "15"]);
  expect(await payloads({ count: 2, ackmode: "ack_requeue_false", truncate: 1 })).toEqual(["1", "1"]);
  expect(await payloads({ ackmode: "reject_requeue_false", encoding: "base64" })).toEqual([btoa("13")]);
  expect(await drainNumbers(channel, "q")).toEqual([14, 15]);
  await publish(channel, "q", [1]);
  await api.delete("/queues/%2F/q/contents");
  expect(await get({ ackmode: "ack_requeue_true" })).toEqual([]);
});

test("base64 may be wrapped, unpadded or for URLs", async () => {
  const { api, channel } = await start();
  for (const payload of ["/w\r\nA=\n", "/wA", "_wA="]) {
    await api.post(PUBLISH, { routing_key: "q", payload, payload_encoding: "base64" });
    expect((await channel.get("q")).content).toEqual(Buffer.of(255, 0));
  }
});

test("a publish is answered only after the sync", async () => {
  const { broker, api, channel } = await start();
  await channel.checkQueue("q");
  broker.disk.hold();
  let isAnswered = false;
  const answer = api.post(PUBLISH, { routing_key: "q", payload: "1", properties: { delivery_mode: 2 } }).then(() => {
    isAnswered = true;
  });
  await eventually(async () => expect((await api.get("/queues/%2F/q")).messages).toBe(1));
  expect(isAnswered).toBe(false);
  broker.disk.release();
  await answer;
});

/** Resolves once the node has the head of a publish. Its body is sent by `end`. */
async function beginPublish(broker, number) {
  const body = JSON.stringify({ routing_key: "q", payload: String(number) }).padEnd(700_000);
  const headers = { "content-length": body.length, expect: "100-continue" };
  const outgoing = request(`${broker.managementUrl}/api${PUBLISH}`, { method: "POST", auth: "guest:guest", headers });
  onTestFinished(() => void outgoing.destroy());
  const status = new Promise((resolve) => outgoing.on("response", (of) => resolve(of.statusCode)).on("error", resolve));
  await once(outgoing, "continue");
  return { status, end: () => outgoing.end(body), abort: () => outgoing.destroy() };
}

test("a publish without permission is refused before its body is read", async () => {
  const { broker, api } = await start();
  await api.put("/permissions/%2F/guest", { configure: "", write: "^$", read: "" });
  expect(await (await beginPublish(broker, 1)).status).toBe(401);
}, 10_000);

test("large publishes wait their turn, which those who leave give up", async () => {
  const { broker, api, channel } = await start("classic", {}, { "flow.budget": "64KiB" });
  const uploads = [];
  for (const number of range(1, 5)) uploads.push(await beginPublish(broker, number));
  const [leavesInTurn, leavesInLine, slow, ...quick] = uploads;
  for (const { end } of quick) end();
  await api.post(PUBLISH, { routing_key: "q", payload: "0" });
  leavesInLine.abort();
  leavesInTurn.abort();
  expect(
    await standstill(
      () => readyCount(channel, "q"),
      () => api.get("/overview"),
    ),
  ).toBe(1);
  slow.end();
  expect(await Promise.all([slow, ...quick].map(({ status }) => status))).toEqual([200, 200, 200]);
  expect(await drainNumbers(channel, "q")).toEqual([0, 3, 4, 5]);
});

test("a publish that cannot be taken says why", async () => {
  const full = { "x-max-length": 1, "x-overflow": "reject-publish" };
  const { api, channel } = await start("classic", full, { max_message_size: 10 });
  await api.post(PUBLISH, { routing_key: "q", payload: "1" });
  for (const [fields, status, reason] of [
    [{}, 400, "rejected the message"],
    [{ payload: "12345678901" }, 413, "larger than configured max size 10"],
    ...["*", "YQ==Yg==", "YWJjZ", "YQ=", "YWJj=", "Y==="].map((payload) => [
      { payload, payload_encoding: "base64" },
      400,
      "not base64",
    ]),
    [{ properties: { user_id: "boss" } }, 400, "user_id"],
    [{ properties: { expiration: "soon" } }, 400, "expiration"],
    [{ properties: { priority: 256 } }, 400, "properties.priority"],
  ]) {
    expect(await api.attempt("POST", PUBLISH, { routing_key: "q", payload: "2", ...fields })).toMatchObject({
      status,
      body: { reason: expect.stringContaining(reason) },
    });
  }
  expect(await readyCount(channel, "q")).toBe(1);
});

test.each([
  ["memory", { "vm_memory_high_watermark.absolute": "1MB" }, { "vm_memory_high_watermark.relative": 0.5 }],
  ["disk", { "disk_free_limit.absolute": "1PB" }, { "disk_free_limit.absolute": 0 }],
])("a %s limit that is set while running raises the alarm, which HTTP obeys", async (resource, tight, loose) => {
  const { broker, api, channel } = await start();
  broker.memory.usedBytes = 2e6;
  await api.put("/node-limits", tight);
  await broker.logged({ resource, level: "warn" });
  expect(await api.attempt("GET", "/health/checks/alarms")).toMatchObject({
    status: 503,
    body: { status: "failed", alarms: [{ node: "weir", resource }] },
  });
  expect(await api.attempt("POST", PUBLISH, { routing_key: "q", payload: "1" })).toMatchObject({
    status: 503,
    body: { reason: `publishing is blocked: node 'weir' is low on ${resource}` },
  });
  const confirmed = publish(channel, "q", [2]);
  const held = { state: "blocked", held_by: { gate: `${resource}_alarm`, account: "node 'weir'" } };
  await eventually(async () => expect(await api.get("/connections")).toMatchObject([held]));

  await api.put("/node-limits", loose);
  await confirmed;
  expect(await api.get("/health/checks/local-alarms")).toEqual({ status: "ok" });
  expect(await drainNumbers(channel, "q")).toEqual([2]);
});
