import { expect, test } from "vitest";
import { MemoryMonitor } from "../../src/daemon/memory-monitor.ts";
import { Alarms } from "../../src/flow/alarms.ts";
import { nodeMemoryProbe } from "../../src/platform/memory.ts";
import { ManualClock } from "../flow/manual-clock.ts";
import { amplePools } from "../flow/support.ts";
import { startBroker } from "../support/broker.ts";
import { declare, drainNumbers, numberOf, publish, range, readyCount } from "../support/clients.ts";
import { Flood } from "../support/flood.ts";
import { bodyFrame, headerFrame, methodFrame } from "../support/frames.ts";
import { eventually } from "../support/waiting.ts";

const MEMORY_ALARM = "rabbitmq_alarms_memory_used_watermark";
const DISK_ALARM = "rabbitmq_alarms_free_disk_space_watermark";
const MiB = 1024 * 1024;
const QUICK = { clockRate: 5 };

function setShort(broker, resource, isShort) {
  if (resource === "memory") broker.memory.usedBytes = isShort ? 700_000_000 : 0;
  else broker.disk.freeBytes = isShort ? 1000 : 2 ** 40;
  return broker.untilMetric(resource === "memory" ? MEMORY_ALARM : DISK_ALARM, Number(isShort));
}

test.each([
  ["memory", "classic"],
  ["disk", "quorum"],
])("a %s alarm blocks publishers, lets consumers drain a %s queue, and clears", async (resource, type) => {
  const broker = await startBroker({}, QUICK);
  const consumer = await broker.channel();
  await declare(consumer, "q", type);
  await declare(consumer, "backlog", type);
  await publish(consumer, "backlog", range(1, 100));
  const publisher = await broker.raw();

  await setShort(broker, resource, true);
  await broker.logged({ level: "warn", resource });
  await publisher.roundTrip();
  expect(await broker.metric("weir_connections", { state: "blocking" })).toBe(2);
  expect(publisher.received("connection.blocked")).toEqual([]);

  for (const number of range(1, 20)) publisher.publish("q", String(number));
  expect(await publisher.next("connection.blocked")).toMatchObject({ reason: `low on ${resource}` });
  expect(await drainNumbers(consumer, "backlog")).toEqual(range(1, 100));
  expect(await readyCount(consumer, "q")).toBe(0);
  const metrics = await broker.metrics();
  expect(metrics.value("weir_connections", { state: "blocked" })).toBe(1);
  expect(metrics.value("weir_connections", { state: "blocking" })).toBe(1);
  const hold = { name: publisher.name, gate: `${resource}_alarm`, account: "node 'weir'" };
  expect(metrics.holds("connection")).toEqual([hold]);

  await setShort(broker, resource, false);
  await broker.logged({ msg: "alarm cleared", resource });
  await publisher.next("connection.unblocked");
  await publisher.call("queue.declare", { queue: "q", passive: true });
  expect(await drainNumbers(consumer, "q")).toEqual(range(1, 20));
  expect(publisher.received("connection.blocked")).toEqual([]);
  expect((await broker.metrics()).gatesThatHeld).toEqual([`${resource}_alarm`]);
});

test("with both alarms, a publisher is unblocked only when the last has cleared", async () => {
  const broker = await startBroker({}, QUICK);
  const client = await broker.raw();
  await Promise.all([setShort(broker, "memory", true), setShort(broker, "disk", true)]);
  client.publish("nowhere", "1");
  expect(await client.next("connection.blocked")).toMatchObject({ reason: "low on disk & memory" });

  await setShort(broker, "memory", false);
  expect(await broker.metric("weir_connections", { state: "blocked" })).toBe(1);
  expect(client.received("connection.unblocked")).toEqual([]);
  await setShort(broker, "disk", false);
  await client.next("connection.unblocked");
});

test("garbage raises no alarm, but a heap near V8's limit does", async () => {
  const broker = await startBroker({}, QUICK);
  broker.memory.garbageBytes = 900_000_000;
  await eventually(() => expect(broker.memory.garbageBytes).toBe(0));
  expect(await broker.metric(MEMORY_ALARM)).toBe(0);
  broker.memory.heapShare = 0.9;
  await broker.untilMetric(MEMORY_ALARM, 1);
});

test("an ack does not overtake a blocked publish, and a client that did not ask is not told", async () => {
  const broker = await startBroker({}, QUICK);
  const channel = await broker.channel();
  await declare(channel, "q");
  await publish(channel, "q", [1]);
  const worker = await broker.raw({ capabilities: [] });
  const { deliveryTag } = await worker.call("basic.get", { queue: "q" });

  await setShort(broker, "memory", true);
  worker.publish("q", "2");
  worker.send("basic.ack", { deliveryTag });
  await broker.untilMetric("weir_connections", 1, { state: "blocked" });
  expect(await broker.metric("rabbitmq_queue_messages_unacked")).toBe(1);

  await setShort(broker, "memory", false);
  await worker.roundTrip();
  expect(await broker.metric("rabbitmq_queue_messages_unacked")).toBe(0);
  expect(await drainNumbers(channel, "q")).toEqual([2]);
  expect(worker.inbox.items.filter(({ name }) => name !== "heartbeat")).toEqual([]);
});

test.each([0, 60])("a blocked client that dies is noticed, with a heartbeat of %i s", async (heartbeat) => {
  const broker = await startBroker({}, QUICK);
  const channel = await broker.channel();
  await declare(channel, "q");
  await publish(channel, "q", [1]);
  const client = await broker.raw({ heartbeat });
  await client.call("basic.get", { queue: "q" });
  await setShort(broker, "memory", true);

  // With its buffers full, the end of its stream cannot reach the broker.
  const flood = new Flood(client, "q");
  await client.next("connection.blocked");
  await flood.stopWhenPushedBack(() => broker.metrics());
  client.socket.destroy();

  await broker.untilMetric("rabbitmq_connections", 1);
  await broker.untilMetric("rabbitmq_queue_messages_ready", 1);
  const message = await channel.get("q");
  expect([numberOf(message), message.fields.redelivered]).toEqual([1, true]);
  expect(await broker.metric(MEMORY_ALARM)).toBe(1);
});

test("a silent client is dropped, unless it is blocked", async () => {
  const broker = await startBroker({}, QUICK);
  await setShort(broker, "memory", true);
  const blocked = await broker.raw({ heartbeat: 1 });
  blocked.publish("nowhere", "1");
  await blocked.next("connection.blocked");

  // It falls silent later, so by the time it is dropped the other would have been too.
  const silent = await broker.raw({ heartbeat: 1 });
  await silent.ended;
  await broker.logged({ connection: silent.name, reason: "missed heartbeats from client" });
  expect(silent.received("heartbeat")).not.toEqual([]);
  blocked.inbox.items.length = 0;
  await blocked.next("heartbeat");
  expect(await broker.metric("weir_connections", { state: "blocked" })).toBe(1);
});

test("the real memory probe raises the alarm for live Buffers, and clears it when they are gone", () => {
  const [probe, clock, alarms] = [nodeMemoryProbe(), new ManualClock(), new Alarms("n1")];
  probe.collectGarbage();
  const limitBytes = probe.usedBytes() + 100 * MiB;
  const monitor = new MemoryMonitor({
    probe,
    clock,
    alarms,
    pools: amplePools(),
    limitBytes,
    totalBytes: probe.totalBytes,
    dropCache() {},
  });
  const live = [Buffer.allocUnsafe(200 * MiB)];
  monitor.check();
  expect(alarms.raisedOn()).toEqual(["memory"]);

  live.pop();
  clock.advance(1000);
  monitor.check();
  expect(alarms.raisedOn()).toEqual([]);
});

test("an unfinished message, which only its publisher can release, keeps no alarm up", async () => {
  const broker = await startBroker({ max_message_size: 200 * MiB }, QUICK);
  const channel = await broker.channel();
  await declare(channel, "q");
  const client = await broker.raw();
  client.write(methodFrame(1, "basic.publish", { routingKey: "q" }), headerFrame(1, 200 * MiB), bodyFrame(1, "x"));
  await broker.untilMetric("weir_reserved_bytes", 200 * MiB);
  broker.memory.usedBytes = 700_000_000 + 200 * MiB;
  await broker.untilMetric(MEMORY_ALARM, 1);

  const confirmed = publish(channel, "q", [1]);
  broker.memory.usedBytes = 700_000_000;
  await confirmed;
  expect(await broker.metric("weir_memory_used_bytes")).toBeLessThanOrEqual(700_000_000 - 200 * MiB);
});
