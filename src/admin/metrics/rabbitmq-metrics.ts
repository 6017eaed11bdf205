// The metrics that RabbitMQ's dashboards and alerts ask for, under its names.

import { DIALECT } from "../../amqp/dialect.ts";
import type { Counters, DeliveryCounts, MessageCounters } from "../../broker/counters.ts";
import { sum } from "../../primitives/sum.ts";
import { DEATHS } from "../../queue/rules.ts";
import { nodeTotals } from "../message-totals.ts";
import type { NodeView } from "../node-view.ts";
import { byLabel, type Labels, type MetricSet } from "./metric-set.ts";
import type { ObjectCounts } from "./object-counts.ts";
import { CHANNEL_COUNTERS } from "./object-metrics.ts";

/** The node's own metrics that `/metrics/detailed` has, by family. */
export const NODE_FAMILIES: ReadonlyMap<string, RegExp> = new Map(
  Object.entries({
    auth_attempt_metrics: /^rabbitmq_auth_attempts/,
    connection_churn_metrics: /^rabbitmq_(connections|channels|queues)_\w+_total$/,
    node_coarse_metrics: /^rabbitmq_(process_open_fds|process_resident_memory_bytes|disk_space_available_bytes)$/,
    node_metrics: /^rabbitmq_(process_max_fds|\w+_limit_bytes|erlang_uptime_seconds)$/,
    node_persister_metrics: /^rabbitmq_io_/,
  }),
);

export function addRabbitmqMetrics(metrics: MetricSet, node: NodeView, objects: ObjectCounts): void {
  addNodeMetrics(metrics, node);
  addObjects(metrics, node.broker.counters, objects);
  addMessages(metrics, node.broker.counters);
}

export function addNodeMetrics(metrics: MetricSet, node: NodeView): void {
  addResources(metrics, node);
  addTotals(metrics, node);
}

/** Every endpoint has these, so that a query can join on them to get the names of the node and its cluster. */
export function addIdentity(
  metrics: MetricSet,
  { context: { settings, version }, broker }: NodeView,
  endpoint: string,
): void {
  const info = (name: string, help: string, labels: () => Labels): void =>
    metrics.gauge(name, help, Object.keys(labels()), () => [[labels(), 1]]);
  info("rabbitmq_identity_info", "The node and its cluster", () => ({
    rabbitmq_node: settings.node_name,
    rabbitmq_cluster: settings.cluster_name,
    rabbitmq_cluster_permanent_id: broker.groups.identity.charter?.id ?? "",
    rabbitmq_endpoint: endpoint,
  }));
  info("rabbitmq_build_info", "The version of RabbitMQ that Weir speaks like, and its own", () => ({
    rabbitmq_version: DIALECT.version,
    erlang_version: "none",
    prometheus_plugin_version: version,
    weir_version: version,
  }));
}

function addResources(
  metrics: MetricSet,
  { context: { alarms }, memory, disk, listener, maxOpenFiles, countOpenFiles }: NodeView,
): void {
  const gauge = (name: string, help: string, read: () => number | boolean): void =>
    metrics.gauge(`rabbitmq_${name}`, help, [], () => Number(read()));
  gauge("erlang_uptime_seconds", "Time since the node started", () => process.uptime());
  metrics.gauge("process_start_time_seconds", "When the node started", [], () =>
    Math.floor(performance.timeOrigin / 1000),
  );
  gauge("process_resident_memory_bytes", "Resident memory", () => process.memoryUsage.rss());
  gauge("resident_memory_limit_bytes", "The memory watermark", () => memory.limitBytes);
  gauge("disk_space_available_bytes", "Free space for the data directory", () => disk.bytes);
  gauge("disk_space_available_limit_bytes", "The free space below which the disk alarm rises", () => disk.limitBytes);
  gauge("process_open_fds", "Open file descriptors", countOpenFiles);
  gauge("process_max_fds", "The limit on file descriptors", () => maxOpenFiles);
  gauge("alarms_memory_used_watermark", "1 during a memory alarm", () => alarms.isRaised("memory"));
  gauge("alarms_free_disk_space_watermark", "1 during a disk alarm", () => alarms.isRaised("disk"));
  gauge("alarms_file_descriptor_limit", "1 while new connections are refused", () => listener.isFull);
}

function addObjects(metrics: MetricSet, counters: Counters, objects: ObjectCounts): void {
  const gauge = (name: string, help: string, value: number): void =>
    metrics.gauge(`rabbitmq_${name}`, help, [], () => value);
  const ofProtocol = (name: string, help: string, counts: Record<string, number>): void =>
    metrics.gauge(`rabbitmq_${name}`, help, ["protocol"], () => byLabel("protocol", counts));

  gauge("connections", "Open connections", counters.connectionsOpened - counters.connectionsClosed);
  gauge("channels", "Open channels", counters.channelsOpened - counters.channelsClosed);
  gauge("queues", "Queues that this node leads", objects.ledQueues);
  gauge("consumers", "Consumers of those queues", objects.consumersOfLedQueues);
  ofProtocol("global_publishers", "Channels that have published, and links that can", objects.publishers);
  ofProtocol("global_consumers", "Consumers on this node", objects.consumers);
}

/** RabbitMQ adds these up over its channels, queues and exchanges. The node's own counters do not fall when one goes. */
export function addSummedCounters(metrics: MetricSet, counters: Counters): void {
  const totals = nodeTotals(counters);
  const add = (name: string, help: string, value: number): void =>
    metrics.counter(`rabbitmq_${name}_total`, help, [], () => value);
  for (const { name, help, total, party } of CHANNEL_COUNTERS) {
    for (const owner of ["channel", party]) add(`${owner}_${name}`, help, totals[total]);
  }
  const routed = sum(Object.values(counters.messages), (of) => of.routed);
  for (const owner of ["queue", "queue_exchange"]) add(`${owner}_messages_published`, "Messages routed", routed);
}

function addTotals(metrics: MetricSet, { broker: { groups, counters }, log }: NodeView): void {
  const total = (name: string, help: string, read: () => number): void =>
    metrics.counter(`rabbitmq_${name}_total`, help, [], read);
  const logins = (name: string, help: string, pick: (of: { succeeded: number; failed: number }) => number): void =>
    metrics.counter(`rabbitmq_${name}_total`, help, ["protocol"], () =>
      Object.entries(counters.logins).map(([protocol, of]) => [{ protocol }, pick(of)]),
    );
  const { flushBytes, syncSeconds } = log.stats;

  logins("auth_attempts", "Logins", ({ succeeded, failed }) => succeeded + failed);
  logins("auth_attempts_succeeded", "Logins that succeeded", ({ succeeded }) => succeeded);
  logins("auth_attempts_failed", "Logins that were refused", ({ failed }) => failed);
  for (const name of ["io_write_ops", "io_sync_ops"]) {
    total(name, "Flushes of the log, each a write and a sync", () => sum(flushBytes.counts, (count) => count));
  }
  total("io_write_bytes", "Bytes written to the log", () => flushBytes.sum);
  total("io_sync_time_seconds", "Time to write and sync the log", () => syncSeconds.sum);
  total("connections_opened", "Connections opened", () => counters.connectionsOpened);
  total("connections_closed", "Connections closed", () => counters.connectionsClosed);
  total("channels_opened", "Channels opened", () => counters.channelsOpened);
  total("channels_closed", "Channels closed", () => counters.channelsClosed);
  total("queues_declared", "Declares of queues, new or not", () => counters.queuesDeclared);
  total("queues_created", "Queues created", () => groups.queues.churn.created);
  total("queues_deleted", "Queues deleted", () => groups.queues.churn.deleted);
}

function addMessages(metrics: MetricSet, counters: Counters): void {
  const protocols = Object.entries(counters.messages);
  const incoming = (name: string, help: string, pick: (of: MessageCounters) => number): void =>
    metrics.counter(`rabbitmq_global_messages_${name}_total`, help, ["protocol"], () =>
      protocols.map(([protocol, of]) => [{ protocol }, pick(of)]),
    );
  const outgoing = (name: string, help: string, pick: (of: DeliveryCounts) => number): void =>
    metrics.counter(`rabbitmq_global_messages_${name}_total`, help, ["protocol", "queue_type"], () =>
      protocols.flatMap(([protocol, { deliveries }]) =>
        Object.entries(deliveries).map(
          ([type, of]) => [{ protocol, queue_type: `rabbit_${type}_queue` }, pick(of)] as const,
        ),
      ),
    );

  incoming("received", "Messages published", (of) => of.received);
  incoming("received_confirm", "Messages published in confirm mode", (of) => of.receivedToConfirm);
  incoming("routed", "Messages routed, once for each queue", (of) => of.routed);
  incoming("confirmed", "Messages confirmed", (of) => of.confirmed);
  incoming("unroutable_dropped", "Unroutable messages dropped", (of) => of.unroutableDropped);
  incoming("unroutable_returned", "Unroutable messages returned", (of) => of.unroutableReturned);
  outgoing(
    "delivered",
    "Deliveries",
    (of) => of.consumeAutoAck + of.consumeManualAck + of.getAutoAck + of.getManualAck,
  );
  outgoing("delivered_consume_auto_ack", "Deliveries to consumers that do not ack", (of) => of.consumeAutoAck);
  outgoing("delivered_consume_manual_ack", "Deliveries to consumers that ack", (of) => of.consumeManualAck);
  outgoing("delivered_get_auto_ack", "Gets without an ack", (of) => of.getAutoAck);
  outgoing("delivered_get_manual_ack", "Gets with an ack", (of) => of.getManualAck);
  outgoing("get_empty", "Gets that found nothing", (of) => of.getEmpty);
  outgoing("redelivered", "Deliveries flagged as redelivered", (of) => of.redelivered);
  outgoing("acknowledged", "Deliveries acknowledged", (of) => of.acknowledged);
  metrics.counter(
    "rabbitmq_global_messages_dead_lettered_confirmed_total",
    "Dead letters that their next queues have taken",
    ["protocol", "queue_type", "dead_letter_strategy"],
    () =>
      Object.entries(counters.deaths).map(([type, of]) => [
        { protocol: "amqp091", queue_type: `rabbit_${type}_queue`, dead_letter_strategy: "at_least_once" },
        of.deadLettersConfirmed,
      ]),
  );
  for (const death of DEATHS) {
    const labelNames = ["queue_type", "dead_letter_strategy"];
    metrics.counter(
      `rabbitmq_global_messages_dead_lettered_${death}_total`,
      `Deaths for the reason '${death}'`,
      labelNames,
      () =>
        Object.entries(counters.deaths).flatMap(([type, of]): [Labels, number][] => [
          [{ queue_type: `rabbit_${type}_queue`, dead_letter_strategy: "disabled" }, of.discarded[death]],
          [{ queue_type: `rabbit_${type}_queue`, dead_letter_strategy: "at_least_once" }, of.deadLettered[death]],
        ]),
    );
  }
  metrics.histogram(
    "rabbitmq_message_size_bytes",
    "Sizes of published bodies",
    protocols.map(([protocol, of]) => [{ protocol }, of.messageBytes]),
  );
}
