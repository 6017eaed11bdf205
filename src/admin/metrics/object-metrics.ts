// The figures of single queues, channels and connections, under RabbitMQ's names and in its families.

import type { ExchangeRecord, QueueRecord } from "../../catalog/records.ts";
import type { Vhost } from "../../catalog/topology.ts";
import type { Group } from "../../groups/host/group.ts";
import { flatMapLazily, mapLazily } from "../../primitives/slices.ts";
import type { DeduplicationCounts, Traffic } from "../../queue/leader/leader.ts";
import { behaviourOf } from "../../queue/types.ts";
import type { ClientChannel, ClientConnection } from "../../transport/client.ts";
import { channelsOf } from "../channels.ts";
import { channelTotals, type MessageTotal } from "../message-totals.ts";
import type { NodeView } from "../node-view.ts";
import { consumerCapacityOf, countsOf, type QueueCounts } from "../queue-counts.ts";
import type { Labels } from "./metric-set.ts";

export interface ObjectMetric<T> {
  /** Without its prefix. */
  readonly name: string;
  readonly help: string;
  readonly type: "gauge" | "counter";
  /** The families under which `/metrics/detailed` has it. */
  readonly families: readonly string[];
  /** How `/metrics` combines the figures of all objects into one. Without this, it leaves the metric out. */
  readonly join?: (a: number, b: number) => number;
  read(object: T): number | undefined;
}

export interface ObjectKind<T> {
  readonly metrics: readonly ObjectMetric<T>[];
  /** For metrics that are the same on every node. They are only in `/metrics/detailed`, under this prefix. */
  readonly clusterPrefix?: string;
  objects(node: NodeView): Iterable<T>;
  labelsOf(object: T): Labels;
}

/** What a queue's leader knows. A scrape reads it once for all the metrics, since that takes longer than they do. */
interface LedQueue {
  readonly counts: QueueCounts;
  readonly traffic: Traffic;
  readonly deduplication: DeduplicationCounts | undefined;
}

/** This node's part in a queue. */
interface QueueMember {
  readonly record: QueueRecord;
  readonly group: Group | undefined;
  readonly led: LedQueue | undefined;
}

const add = (a: number, b: number): number => a + b;
const COARSE = ["queue_coarse_metrics"];
const FINE = ["queue_metrics"];
const DELIVERY = ["queue_delivery_metrics"];

/** A sum of counters would fall whenever a queue went, so `/metrics` has the node's own counters instead. */
function ofLeader(
  name: string,
  help: string,
  families: readonly string[],
  read: (figures: LedQueue) => number | undefined,
): ObjectMetric<QueueMember> {
  const kind = name.endsWith("_total") ? ({ type: "counter" } as const) : ({ type: "gauge", join: add } as const);
  return { name: `queue_${name}`, help, families, ...kind, read: ({ led }) => led && read(led) };
}

function ofRaft(name: string, help: string, read: (group: Group) => number | undefined): ObjectMetric<QueueMember> {
  return {
    name: `raft_${name}`,
    help,
    families: ["ra_metrics"],
    type: "counter",
    join: add,
    read: ({ record, group }) => (behaviourOf(record).isReplicated && group ? read(group) : undefined),
  };
}

function ofChannel(name: string, help: string, read: (channel: ClientChannel) => number): ObjectMetric<ClientChannel> {
  return { name: `channel_${name}`, help, families: ["channel_metrics"], type: "gauge", join: add, read };
}

function always1(name: string, help: string, families: readonly string[]): ObjectMetric<object> {
  return { name, help, families, type: "gauge", read: () => 1 };
}

/** `/metrics` has these too, from the node's own counters. */
export const CHANNEL_COUNTERS: readonly { name: string; help: string; total: MessageTotal; party: string }[] = (
  [
    ["messages_published", "Messages published", "publish", "exchange"],
    ["messages_confirmed", "Messages confirmed", "confirm", "exchange"],
    ["messages_unroutable_returned", "Unroutable messages returned", "return_unroutable", "exchange"],
    ["messages_unroutable_dropped", "Unroutable messages dropped", "drop_unroutable", "exchange"],
    ["messages_delivered_ack", "Deliveries to consumers that ack", "deliver", "queue"],
    ["messages_delivered", "Deliveries to consumers that do not ack", "deliver_no_ack", "queue"],
    ["messages_redelivered", "Deliveries flagged as redelivered", "redeliver", "queue"],
    ["messages_acked", "Deliveries acknowledged", "ack", "queue"],
    ["get_ack", "Gets with an ack", "get", "queue"],
    ["get", "Gets without an ack", "get_no_ack", "queue"],
    ["get_empty", "Gets that found nothing", "get_empty", "queue"],
  ] as const
).map(([name, help, total, party]) => ({ name, help, total, party }));

const QUEUES: ObjectKind<QueueMember> = {
  objects: ({ broker }) =>
    mapLazily(broker.groups.queues.replicas.values(), ({ record, group, leader, state }) => ({
      record,
      group,
      led: leader && { counts: countsOf(leader, state), traffic: leader.traffic, deduplication: leader.deduplication },
    })),
  labelsOf: ({ record }) => ({ vhost: record.vhost, queue: record.name }),
  metrics: [
    ofLeader("messages_ready", "Messages that wait for a consumer", COARSE, ({ counts }) => counts.ready),
    ofLeader("messages_unacked", "Delivered and not acknowledged", COARSE, ({ counts }) => counts.unacknowledged),
    ofLeader(
      "messages_delayed",
      "Messages that wait for their time or for a retry",
      FINE,
      ({ counts }) => counts.delayed,
    ),
    ofLeader(
      "messages",
      "Ready, unacknowledged and delayed",
      COARSE,
      ({ counts }) => counts.ready + counts.unacknowledged + counts.delayed,
    ),
    ofLeader("messages_ready_bytes", "The bodies of the ready messages", FINE, ({ counts }) => counts.readyBytes),
    ofLeader(
      "messages_unacked_bytes",
      "The bodies of the unacknowledged messages",
      FINE,
      ({ counts }) => counts.unacknowledgedBytes,
    ),
    ofLeader(
      "messages_bytes",
      "The bodies of the ready, the unacknowledged and the delayed",
      FINE,
      ({ counts }) => counts.readyBytes + counts.unacknowledgedBytes + counts.delayedBytes,
    ),
    ...["consumer_capacity", "consumer_utilisation"].map((name) =>
      ofLeader(name, "1 while it has consumers and no message waits for them", FINE, ({ counts }) =>
        consumerCapacityOf(counts),
      ),
    ),
    ofLeader("consumers", "Consumers", [...FINE, "queue_consumer_count"], ({ counts }) => counts.consumers),
    ofLeader(
      "messages_published_total",
      "Messages taken",
      ["channel_queue_exchange_metrics"],
      (of) => of.traffic.published,
    ),
    ofLeader("messages_delivered_total", "Deliveries", DELIVERY, ({ traffic }) => traffic.delivered),
    ofLeader(
      "messages_redelivered_total",
      "Deliveries flagged as redelivered",
      DELIVERY,
      (of) => of.traffic.redelivered,
    ),
    ofLeader("messages_acked_total", "Deliveries acknowledged", DELIVERY, ({ traffic }) => traffic.acknowledged),
    ofLeader("deduplication_keys", "Keys that it remembers", FINE, (of) => of.deduplication?.keys),
    ofLeader("messages_duplicate_total", "Duplicates dropped", DELIVERY, (of) => of.deduplication?.duplicates),
    ofRaft("term", "The term", ({ raft }) => raft.term),
    ofRaft("last_index", "The last entry", ({ raft }) => raft.lastIndex),
    ofRaft("commit_index", "The last entry that is committed", ({ raft }) => raft.commitIndex),
    ofRaft("last_applied", "The last entry that is applied", (group) => group.appliedIndex),
    ofRaft("last_written_index", "The last entry that is synced", (group) => group.storedIndex),
    ofRaft("snapshot_index", "The last entry that is no longer kept", ({ raft }) => raft.firstIndex - 1),
    {
      ...ofRaft(
        "commit_latency_seconds",
        "A leader's last timed commit",
        (of) => of.epoch && of.commitLatencyMs / 1000,
      ),
      type: "gauge",
      join: Math.max,
    },
  ],
};

const CHANNELS: ObjectKind<ClientChannel> = {
  objects: ({ listener }) => channelsOf(listener),
  labelsOf: (channel) => ({ channel: channel.name }),
  metrics: [
    ofChannel("consumers", "Consumers", ({ deliveries }) => deliveries.consumers.size),
    ofChannel("messages_unacked", "Delivered and not acknowledged", ({ deliveries }) => deliveries.unackedCount),
    ofChannel("prefetch", "The prefetch that its consumers share", ({ deliveries }) => deliveries.sharedPrefetchCount),
    ofChannel(
      "messages_unconfirmed",
      "Published and not yet confirmed",
      ({ publishing }) => publishing.unconfirmedCount,
    ),
    ofChannel(
      "messages_uncommitted",
      "Published in the open transaction",
      ({ publishing }) => publishing.uncommittedCount,
    ),
    ...CHANNEL_COUNTERS.map(
      ({ name, help, total, party }): ObjectMetric<ClientChannel> => ({
        name: `channel_${name}_total`,
        help,
        families: [`channel_${party}_metrics`],
        type: "counter",
        read: (channel) => channelTotals(channel)[total],
      }),
    ),
    {
      ...ofChannel("prefetch", "The prefetch of each new consumer", (of) => of.deliveries.consumerPrefetchCount),
      name: "consumer_prefetch",
    },
  ],
};

const CONNECTIONS: ObjectKind<ClientConnection> = {
  objects: ({ listener }) =>
    flatMapLazily(listener.connections, (connection) => (connection.login ? [connection] : [])),
  // RabbitMQ puts a connection's name in the label `channel` too.
  labelsOf: ({ name }) => ({ channel: name }),
  metrics: [
    {
      name: "connection_channels",
      help: "Open channels",
      families: ["connection_metrics"],
      type: "gauge",
      join: add,
      read: ({ channels }) => channels.length,
    },
    {
      name: "connection_incoming_bytes_total",
      help: "Bytes received",
      families: ["connection_coarse_metrics"],
      type: "counter",
      read: ({ receivedBytes }) => receivedBytes,
    },
    {
      name: "connection_outgoing_bytes_total",
      help: "Bytes sent",
      families: ["connection_coarse_metrics"],
      type: "counter",
      read: ({ sentBytes }) => sentBytes,
    },
  ],
};

/** These series are always 1. A query joins on them to get their labels. */
const QUEUE_MEMBERS: ObjectKind<QueueMember> = {
  objects: QUEUES.objects,
  labelsOf: (replica) => ({
    ...QUEUES.labelsOf(replica),
    queue_type: `rabbit_${replica.record.type}_queue`,
    membership: replica.led ? "leader" : "follower",
  }),
  metrics: [
    always1("queue_info", "A queue's type, and this node's part in it", [...COARSE, ...FINE, "queue_consumer_count"]),
  ],
};

const EXCHANGES: ObjectKind<[Vhost, ExchangeRecord]> = {
  clusterPrefix: "rabbitmq_cluster_",
  objects: ({ broker }) =>
    flatMapLazily(broker.catalog.vhosts(), (vhost) => mapLazily(vhost.exchanges.values(), (of) => [vhost, of])),
  labelsOf: ([, { vhost, name, type }]) => ({ vhost, exchange: name, type }),
  metrics: [
    always1("exchange_name", "An exchange", ["exchange_names"]),
    {
      name: "exchange_bindings",
      help: "Bindings of which it is the source",
      families: ["exchange_bindings"],
      type: "gauge",
      read: ([vhost, exchange]) => vhost.bindings.from(exchange)?.size ?? 0,
    },
  ],
};

const VHOSTS: ObjectKind<Vhost> = {
  clusterPrefix: "rabbitmq_cluster_",
  objects: ({ broker }) => broker.catalog.vhosts(),
  labelsOf: ({ name }) => ({ vhost: name }),
  metrics: [always1("vhost_status", "1, since a node runs every vhost", ["vhost_status"])],
};

export const OBJECT_KINDS: readonly ObjectKind<object>[] = [
  QUEUES,
  QUEUE_MEMBERS,
  CHANNELS,
  CONNECTIONS,
  EXCHANGES,
  VHOSTS,
];
