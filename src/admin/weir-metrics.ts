// What RabbitMQ does not tell: who is held, by what and for how long, and how the log is doing.

import { CONNECTION_STATES } from "../connection/connection.ts";
import { GATES, type Holds, type HoldTotals } from "../flow/holds.ts";
import type { Pool } from "../flow/pool.ts";
import { sum } from "../platform/sum.ts";
import { channelName } from "./channel-name.ts";
import type { Labels, MetricSet } from "./metric-set.ts";
import type { NodeView } from "./node-view.ts";

/** Each series names a client or a queue, so a storm must not bring thousands of them. */
const MAX_HOLDS_PER_PARTY = 20;

export function addWeirMetrics(metrics: MetricSet, node: NodeView): void {
  addFlow(metrics, node);
  addStorage(metrics, node);
}

function addFlow(metrics: MetricSet, { context, listener, broker, queueHolds, memory }: NodeView): void {
  const { groups, counters } = broker;
  const totals: Record<string, HoldTotals> = {
    connection: context.connectionHolds,
    channel: context.channelHolds,
    queue: queueHolds,
  };
  metrics.gauge("weir_connections", "Connections, by state", ["state"], () => {
    const states = [...listener.connections].map(({ state }) => state);
    return CONNECTION_STATES.map((state) => [{ state }, sum(states, (other) => Number(other === state))]);
  });
  metrics.counter("weir_gate_held_seconds_total", "Time for which each gate has held", ["party", "gate"], () =>
    Object.entries(totals).flatMap(([party, of]) =>
      GATES.map((gate) => [{ party, gate }, of.heldMs(gate) / 1000] as const),
    ),
  );
  metrics.gauge(
    "weir_held_seconds",
    "Those held longest of all who were held in the last second: by which gate, and on whose account",
    ["party", "name", "gate", "account"],
    () => {
      const connections = [...listener.connections];
      const channels = connections.flatMap(({ channels }) =>
        channels.map((channel) => ({ name: channelName(channel), holds: channel.holds })),
      );
      const queues = [...groups.queues.replicas.values()]
        .filter(({ holds }) => holds.recent)
        .map(({ record, holds }) => ({ name: groups.clientOf(record).label, holds }));
      return [
        ...longestHeld("connection", connections),
        ...longestHeld("channel", channels),
        ...longestHeld("queue", queues),
      ];
    },
  );
  metrics.gauge("weir_consumers_stalled", "Consumers that can take no more, by what stops them", ["reason"], () => {
    const stalls = [...listener.connections]
      .flatMap(({ channels }) => channels)
      .flatMap(({ deliveries }) => [...deliveries.consumers.values()].map(({ stall }) => stall));
    return ["prefetch", "socket"].map((reason) => [{ reason }, sum(stalls, (stall) => Number(stall === reason))]);
  });
  metrics.gauge("weir_pending_commands", "Batches sent to queues and not yet answered", ["queue_type"], () =>
    ["classic", "quorum"].map((type) => [
      { queue_type: type },
      sum(groups.queues.clients.values(), (queue) => (queue.record.type === type ? queue.pendingCommands : 0)),
    ]),
  );
  metrics.gauge(
    "weir_budget_used_bytes",
    "Bytes admitted and not yet taken by a queue",
    [],
    () => broker.budget.usedBytes,
  );
  metrics.gauge("weir_budget_limit_bytes", "The budget", [], () => broker.budget.limitBytes);
  metrics.gauge(
    "weir_budget_stuck_bytes",
    "Bytes on their way to queues that do not answer",
    [],
    () => broker.budget.pooledBytes,
  );
  metrics.gauge("weir_reserved_bytes", "Large messages that have begun to arrive", [], () =>
    sum(context.reservations.pools, (pool) => pool.usedBytes),
  );
  const ofPools = (read: (pool: Pool) => number) => (): [Labels, number][] =>
    context.pools.all.map((pool) => [{ pool: pool.name.replace(/[A-Z]/, "_$&").toLowerCase() }, read(pool)]);
  metrics.gauge(
    "weir_pool_used_bytes",
    "Memory that waits, by its pool",
    ["pool"],
    ofPools((pool) => pool.usedBytes),
  );
  metrics.gauge(
    "weir_pool_limit_bytes",
    "The size of each pool",
    ["pool"],
    ofPools((pool) => pool.limitBytes),
  );
  metrics.counter("weir_messages_dropped_total", "Messages that a rule has removed for good", ["reason"], () =>
    Object.entries(counters.dropped).map(([reason, count]) => [{ reason }, count]),
  );
  metrics.gauge("weir_memory_used_bytes", "The memory that the alarm counts", [], () => memory.bytes);
  metrics.counter("weir_messages_rejected_total", "Messages that a length limit kept out", [], () => counters.rejected);
  metrics.histogram(
    "weir_batch_messages",
    "Messages in each batch from a channel to a queue",
    {},
    counters.batchMessages,
  );
}

function longestHeld(party: string, all: readonly { name: string; holds: Holds }[]): [Labels, number][] {
  return all
    .flatMap(({ name, holds: { recent, recentMs } }): [Labels, number][] =>
      recent ? [[{ party, name, ...recent }, recentMs / 1000]] : [],
    )
    .sort(([, a], [, b]) => b - a)
    .slice(0, MAX_HOLDS_PER_PARTY);
}

function addStorage(metrics: MetricSet, { log }: NodeView): void {
  metrics.histogram("weir_log_sync_seconds", "Time to write and sync one flush", {}, log.stats.syncSeconds);
  metrics.histogram("weir_log_flush_bytes", "Size of each flush", {}, log.stats.flushBytes);
  metrics.gauge("weir_log_segments", "Files in the log", [], () => log.segments.length);
  metrics.gauge("weir_log_bytes", "Size of the log", [], () => sum(log.segments, (of) => of.sizeBytes));
  metrics.gauge("weir_log_live_bytes", "Messages in it that are still needed", [], () =>
    sum(log.segments, (of) => of.liveBytes),
  );
  metrics.gauge("weir_cache_bytes", "Size of the cache of message bodies", [], () => log.cache.sizeBytes);
}
