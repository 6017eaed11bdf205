import { expect, test } from "vitest";
import { startBroker } from "../support/broker.ts";
import { consume, declare, numbered, publish, publishOne, QUEUE_TYPES, range } from "../support/clients.ts";
import { eventually } from "../support/waiting.ts";

function valuesOf(metrics, expected, labels) {
  return Object.fromEntries(Object.keys(expected).map((name) => [name, metrics.value(name, labels)]));
}

test.each(QUEUE_TYPES)("the metrics count the traffic of a %s queue", async (type) => {
  const broker = await startBroker();
  const channel = await broker.channel();
  await declare(channel, "q", type, { "x-max-length": 10, "x-overflow": "reject-publish" });
  await declare(channel, "brief");
  await channel.deleteQueue("brief");
  await channel.get("q");
  await publish(channel, "q", range(1, 10), { bodyBytes: 100 });
  await publishOne(channel, "q", numbered(11, 100));
  await publish(channel, "nowhere", [12, 13], { bodyBytes: 100 });
  await publishOne(channel, "nowhere", numbered(14, 100), { mandatory: true });
  await channel.get("q", { noAck: true });
  channel.ack(await channel.get("q"));
  channel.nack(await channel.get("q"));
  await channel.prefetch(3);
  await (await consume(channel, "q")).atLeast(3);
  await (await broker.raw()).call("connection.close");
  await broker.logged({ msg: "connection closed" });

  const metrics = await broker.metrics();
  const totals = {
    rabbitmq_connections: 1,
    rabbitmq_connections_opened_total: 2,
    rabbitmq_connections_closed_total: 1,
    rabbitmq_channels: 1,
    rabbitmq_queues: 1,
    rabbitmq_queues_created_total: 2,
    rabbitmq_queues_deleted_total: 1,
    rabbitmq_consumers: 1,
    rabbitmq_global_publishers: 1,
    rabbitmq_queue_messages: 8,
    rabbitmq_queue_messages_ready: 5,
    rabbitmq_queue_messages_unacked: 3,
    rabbitmq_global_messages_received_total: 14,
    rabbitmq_global_messages_received_confirm_total: 14,
    rabbitmq_global_messages_routed_total: 11,
    rabbitmq_global_messages_confirmed_total: 13,
    rabbitmq_global_messages_unroutable_dropped_total: 2,
    rabbitmq_global_messages_unroutable_returned_total: 1,
    rabbitmq_message_size_bytes_count: 14,
    rabbitmq_message_size_bytes_sum: 1400,
    weir_messages_rejected_total: 1,
    weir_batch_messages_sum: 11,
    weir_pending_commands: 0,
    weir_budget_used_bytes: 0,
    weir_log_segments: 1,
  };
  expect(valuesOf(metrics, totals)).toEqual(totals);
  const deliveries = {
    rabbitmq_global_messages_delivered_total: 6,
    rabbitmq_global_messages_delivered_get_auto_ack_total: 1,
    rabbitmq_global_messages_delivered_get_manual_ack_total: 2,
    rabbitmq_global_messages_delivered_consume_manual_ack_total: 3,
    rabbitmq_global_messages_delivered_consume_auto_ack_total: 0,
    rabbitmq_global_messages_get_empty_total: 1,
    rabbitmq_global_messages_redelivered_total: 1,
    rabbitmq_global_messages_acknowledged_total: 1,
  };
  expect(valuesOf(metrics, deliveries, { queue_type: `rabbit_${type}_queue` })).toEqual(deliveries);
  expect(metrics.value("weir_log_sync_seconds_count")).toBeGreaterThan(0);
  expect(metrics.value("weir_log_sync_seconds_bucket", { le: "+Inf" })).toBe(
    metrics.value("weir_log_sync_seconds_count"),
  );
  expect(metrics.gatesThatHeld).toEqual([]);
});

test("the metrics name the node and its limits", async () => {
  const broker = await startBroker({
    node_name: "n1",
    "vm_memory_high_watermark.relative": 0.5,
    "disk_free_limit.absolute": 123_000_000,
    "flow.budget": 100_000,
  });
  const metrics = await broker.metrics();
  expect(metrics.value("rabbitmq_identity_info", { rabbitmq_node: "n1" })).toBe(1);
  const limits = {
    rabbitmq_resident_memory_limit_bytes: 500_000_000,
    rabbitmq_disk_space_available_bytes: broker.disk.freeBytes,
    rabbitmq_disk_space_available_limit_bytes: 123_000_000,
    weir_budget_limit_bytes: 100_000,
  };
  expect(valuesOf(metrics, limits)).toEqual(limits);
});

test.each(['q"} 1 injected{a="', "back\\slash\\n\\", "ünï,ço:dé=☃ $& <b>"])(
  "the queue name %j stays text",
  async (queue) => {
    const broker = await startBroker({ "credit_flow.log.initial": 1, "credit_flow.log.more_after": 1 });
    const client = await broker.raw();
    await client.call("queue.declare", { queue, durable: true });
    await client.call("queue.purge", { queue });
    // A queue is named in the metrics only while it is held.
    broker.disk.hold();
    client.publish(queue, "1");
    await client.roundTrip();
    const hold = { name: `queue '${queue}' in vhost '/'`, gate: "credit", account: "the log" };
    await eventually(async () => expect((await broker.metrics()).holds("queue")).toEqual([hold]));
  },
);
