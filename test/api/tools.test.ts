// What frameworks, agents and command-line tools written for RabbitMQ read.
import { expect, test } from "vitest";
import { startBroker } from "../support/broker.ts";
import { consume, declare, publish, range } from "../support/clients.ts";
import { startCluster } from "../support/cluster.ts";
import { eventually } from "../support/waiting.ts";
import { clientOf, EVERYTHING } from "./support.ts";

test("NServiceBus finds its flag, and sees its policy lift a delivery limit", async () => {
  const broker = await startBroker();
  const api = clientOf(broker);
  const channel = await broker.channel();
  await declare(channel, "plain", "quorum");
  await declare(channel, "limited", "quorum", { "x-dead-letter-exchange": "" });
  await declare(channel, "classic");
  expect(await api.get("/overview")).toMatchObject({ disable_stats: false, product_version: "4.2.5" });
  expect(await api.get("/feature-flags?name=stream_queue")).toMatchObject([{ state: "enabled" }]);
  const limits = async () => (await api.get("/queues")).map((queue) => queue.delivery_limit);
  expect(await limits()).toEqual([undefined, 20, "unlimited"]);
  await api.put("/policies/%2F/nsb", {
    pattern: "limited",
    "apply-to": "quorum_queues",
    definition: { "delivery-limit": -1 },
  });
  expect(await limits()).toEqual([undefined, "unlimited", "unlimited"]);
});

test("a queue and its vhost give their bytes, their growth and their consumers", async () => {
  const broker = await startBroker({}, { clockRate: 10 });
  const api = clientOf(broker);
  const channel = await broker.channel();
  await declare(channel, "q", "quorum", { "x-consumer-timeout": 9e6 });
  await channel.prefetch(2);
  const inbox = await consume(channel, "q", { consumerTag: "only", exclusive: true });
  expect(await api.get("/queues/%2F/q")).toMatchObject({ consumer_utilisation: 1 });
  await publish(channel, "q", range(1, 5), { bodyBytes: 10 });
  await inbox.atLeast(2);
  expect(await api.get("/queues/%2F/q")).toMatchObject({
    stale: false,
    message_bytes: 50,
    message_bytes_ready: 30,
    message_bytes_unacknowledged: 20,
    messages_persistent: 5,
    consumer_utilisation: 0,
    exclusive_consumer_tag: "only",
    consumer_details: [{ consumer_timeout: 9e6 }],
  });
  await api.put("/vhosts/empty");
  expect(await api.get("/vhosts")).toMatchObject([{ messages: 5, messages_ready: 3 }, { messages: 0 }]);
  await eventually(async () => {
    await publish(channel, "q", range(1, 10));
    expect((await api.get("/vhosts/%2F")).messages_ready_details.rate).toBeGreaterThan(0);
  });
});

test("a channel counts each way in and out, and what is still open", async () => {
  const broker = await startBroker();
  const api = clientOf(broker);
  const channel = await broker.channel();
  await declare(channel, "q");
  for (const mandatory of [true, false, false]) channel.publish("", "nowhere", Buffer.alloc(0), { mandatory });
  await channel.get("q");
  await publish(channel, "q", range(1, 4));
  await channel.get("q", { noAck: true });
  channel.nack(await channel.get("q"));
  const inbox = await consume(channel, "q");
  await inbox.atLeast(3);
  channel.ackAll();
  await channel.checkQueue("q");
  const [{ message_stats, messages_unconfirmed }] = await api.get("/channels");
  expect(messages_unconfirmed).toBe(0);
  expect(message_stats).toMatchObject({ publish: 7, confirm: 7, return_unroutable: 1, drop_unroutable: 2 });
  expect(message_stats).toMatchObject({ get_empty: 1, get_no_ack: 1, get: 1, deliver: 3, redeliver: 1, ack: 3 });

  await declare(channel, "slow");
  const raw = await broker.raw();
  await raw.call("tx.select", {});
  raw.publish("slow", "staged");
  await raw.roundTrip();
  broker.disk.hold();
  channel.sendToQueue("slow", Buffer.alloc(0), { persistent: true });
  await broker.untilMetric("rabbitmq_channel_messages_unconfirmed", 1);
  expect(await broker.metric("rabbitmq_channel_messages_uncommitted")).toBe(1);
  broker.disk.release();
  await channel.waitForConfirms();
});

test("a node has the fields that typed clients require, and a breakdown of its memory", async () => {
  const broker = await startBroker();
  const api = clientOf(broker);
  const [node] = await api.get("/nodes");
  const required = `uptime run_queue processors os_pid fd_total proc_total mem_limit mem_alarm disk_free_limit
    disk_free_alarm rates_mode enabled_plugins being_drained applications`.split(/\s+/);
  expect(Object.keys(node)).toEqual(expect.arrayContaining(required));
  expect(node.io_write_bytes).toBeGreaterThan(0);
  const { total, strategy: _, ...parts } = (await api.get(`/nodes/${node.name}/memory`)).memory;
  expect(Object.values(parts).reduce((a, b) => a + b)).toBe(Math.max(total.rss, total.allocated));
  expect((await api.get(`/nodes/${node.name}/memory/relative`)).memory.other_proc).toBeLessThanOrEqual(100);
  expect(await api.get(`/nodes/${node.name}?memory=true`)).toHaveProperty("memory.binary");
  expect(await api.get("/federation-links")).toEqual([]);
  expect(await (await fetch(`${broker.managementUrl}/api/version`)).json()).toBe("4.2.5");

  await broker.connect();
  await clientOf(broker, "guest:wrong").attempt("GET", "/whoami");
  expect(await api.get(`/auth/attempts/${node.name}`)).toMatchObject([
    { protocol: "amqp091", auth_attempts: 1, auth_attempts_failed: 0 },
    { protocol: "amqp10", auth_attempts: 0 },
    { protocol: "http", auth_attempts_failed: 1 },
  ]);
});

test("the checks of listeners and of the connection limit pass and fail", async () => {
  const broker = await startBroker({ connection_max: 1 });
  const check = (name) => broker.api("GET", `/health/checks/${name}`);
  expect(await check("protocol-listener/amqp091,http,http%2Fprometheus")).toMatchObject({ status: 200 });
  expect(await check("protocol-listener/amqp,mqtt")).toMatchObject({ status: 503, body: { missing: ["mqtt"] } });
  expect(await check(`port-listener/${broker.port}`)).toEqual({
    status: 200,
    body: { status: "ok", port: broker.port },
  });
  expect(await check("below-node-connection-limit")).toMatchObject({ status: 200 });
  await broker.connect();
  expect(await check("below-node-connection-limit")).toMatchObject({ status: 503, body: { limit: 1 } });
});

test("a certificate is reported once its end is within the period", async () => {
  const file = (name) => new URL(`../access/certificates/${name}`, import.meta.url).pathname;
  const broker = await startBroker({
    "listeners.ssl.default": 0,
    "ssl_options.certfile": file("server.crt"),
    "ssl_options.keyfile": file("server.key"),
  });
  const check = (period) => broker.api("GET", `/health/checks/certificate-expiration/${period}`);
  expect(await check("1/months")).toMatchObject({ status: 200 });
  expect(await check("1000/years")).toMatchObject({ status: 503, body: { expired: [{ protocol: "amqp/ssl" }] } });
  expect(await check("1/eons")).toMatchObject({ status: 400 });
});

test("a PUT has RabbitMQ's defaults and takes its further fields", async () => {
  const api = clientOf(await startBroker());
  await api.put("/exchanges/%2F/x", {});
  await api.put("/queues/%2F/q", {});
  await api.put("/vhosts/v", { defaultqueuetype: "quorum" });
  await api.put("/users/u", { password: "p", tags: "", permissions: { v: EVERYTHING } });
  expect(await api.get("/exchanges/%2F/x")).toMatchObject({ type: "direct", durable: false, auto_delete: false });
  expect(await api.get("/queues/%2F/q")).toMatchObject({ type: "classic", durable: false, auto_delete: false });
  expect(await api.get("/vhosts/v")).toMatchObject({ default_queue_type: "quorum" });
  expect(await api.get("/users/u/permissions")).toEqual([{ vhost: "v", user: "u", ...EVERYTHING }]);
  expect(await api.status("PUT", "/users/w", { password: "p", permissions: { typo: EVERYTHING } })).toBe(404);
  expect(await api.status("GET", "/users/w")).toBe(404);
});

test("a queue is put on the node that its PUT names", async () => {
  const api = clientOf((await startCluster(2)).nodes[0]);
  await api.put("/queues/%2F/far", { durable: true, node: "n2" });
  expect(await api.get("/queues/%2F/far")).toMatchObject({ members: ["n2"] });
  expect(await api.status("PUT", "/queues/%2F/lost", { durable: true, node: "n9" })).toBe(400);
});

test("users are made from a hash, found without permissions, and deleted in bulk", async () => {
  const broker = await startBroker();
  const api = clientOf(broker);
  const { ok: password_hash } = await api.get("/auth/hash_password/secret");
  for (const name of ["a", "b"]) await api.put(`/users/${name}`, { password_hash, tags: "management" });
  expect(await clientOf(broker, "a:secret").status("GET", "/whoami")).toBe(200);
  expect(await clientOf(broker, "a:secret").status("POST", "/users/bulk-delete", { users: ["b"] })).toBe(401);
  expect(await api.get("/users/without-permissions?columns=name")).toEqual([{ name: "a" }, { name: "b" }]);
  await api.post("/users/bulk-delete", { users: ["a", "nobody", "b"] });
  expect(await api.get("/users?columns=name")).toEqual([{ name: "guest" }]);
});
