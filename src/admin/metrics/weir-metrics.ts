// What RabbitMQ does not tell: who is held, by what and for how long, and how the log is doing.

import { GATES, type HoldTotals } from "../../flow/holds.ts";
import type { Pool } from "../../flow/pools/pool.ts";
import { sum } from "../../primitives/sum.ts";
import { loadedCertificates } from "../certificates.ts";
import type { NodeView } from "../node-view.ts";
import { byLabel, type Labels, type MetricSet } from "./metric-set.ts";
import type { ObjectCounts } from "./object-counts.ts";

export function addWeirMetrics(metrics: MetricSet, node: NodeView, objects: ObjectCounts): void {
  addFlow(metrics, node, objects);
  addLinks(metrics, objects);
  addStorage(metrics, node);
  addCertificates(metrics, node);
}

function addLinks(metrics: MetricSet, { sessions, links, linkCredit, heldLinks }: ObjectCounts): void {
  metrics.gauge("weir_sessions", "Sessions of AMQP 1.0", [], () => sessions);
  metrics.gauge("weir_links", "Links of AMQP 1.0", ["direction"], () => byLabel("direction", links));
  metrics.gauge("weir_link_credit", "Messages that links may still carry", ["direction"], () =>
    byLabel("direction", linkCredit),
  );
  metrics.gauge("weir_links_held", "Links whose credit a gate has withheld in the last second", ["gate"], () =>
    byLabel("gate", heldLinks),
  );
}

function addFlow(metrics: MetricSet, { context, broker, queueHolds, memory }: NodeView, objects: ObjectCounts): void {
  const { counters } = broker;
  const totals: Record<string, HoldTotals> = {
    connection: context.connectionHolds,
    channel: context.channelHolds,
    link: context.linkHolds,
    queue: queueHolds,
  };
  metrics.gauge("weir_connections", "Connections, by state", ["state"], () =>
    byLabel("state", objects.connectionsByState),
  );
  metrics.counter("weir_gate_held_seconds_total", "Time for which each gate has held", ["party", "gate"], () =>
    Object.entries(totals).flatMap(([party, of]) =>
      GATES.map((gate) => [{ party, gate }, of.heldMs(gate) / 1000] as const),
    ),
  );
  metrics.gauge(
    "weir_held_seconds",
    "Those held longest of all who were held in the last second: by which gate, and on whose account",
    ["party", "name", "gate", "account"],
    () => Object.values(objects.holds).flat(),
  );
  metrics.gauge("weir_consumers_stalled", "Consumers that can take no more, by what stops them", ["reason"], () =>
    byLabel("reason", objects.stalledConsumers),
  );
  metrics.gauge("weir_pending_commands", "Batches sent to queues and not yet answered", ["queue_type"], () =>
    byLabel("queue_type", objects.pendingCommands),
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
  const labelsOf = ({ name }: Pool): Labels => ({ pool: name.replace(/[A-Z]/, "_$&").toLowerCase() });
  const ofPools = (read: (pool: Pool) => number) => (): [Labels, number][] =>
    context.pools.all.map((pool) => [labelsOf(pool), read(pool)]);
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
  metrics.gauge("weir_pool_waiting_queues", "Queues whose next large message waits for room", ["pool"], () =>
    context.pools.leaving.map((pool) => [labelsOf(pool), pool.waitingCount]),
  );
  metrics.counter("weir_messages_dropped_total", "Messages that a rule has removed for good", ["reason"], () =>
    byLabel("reason", counters.dropped),
  );
  metrics.gauge("weir_memory_used_bytes", "The memory that the alarm counts", [], () => memory.bytes);
  metrics.counter("weir_messages_rejected_total", "Messages that a length limit kept out", [], () => counters.rejected);
  metrics.histogram(
    "weir_batch_messages",
    "Messages in each batch that this node has sent to a queue",
    broker.groups.queues.batchMessages,
  );
}

function addStorage(metrics: MetricSet, { log }: NodeView): void {
  metrics.histogram("weir_log_sync_seconds", "Time to write and sync one flush", log.stats.syncSeconds);
  metrics.histogram("weir_log_flush_bytes", "Size of each flush", log.stats.flushBytes);
  metrics.gauge("weir_log_segments", "Files in the log", [], () => log.segments.length);
  metrics.gauge("weir_log_bytes", "Size of the log", [], () => sum(log.segments, (of) => of.sizeBytes));
  metrics.gauge("weir_log_live_bytes", "Messages in it that are still needed", [], () =>
    sum(log.segments, (of) => of.liveBytes),
  );
  metrics.gauge("weir_cache_bytes", "Size of the cache of message bodies", [], () => log.cache.sizeBytes);
}

function addCertificates(metrics: MetricSet, node: NodeView): void {
  const help = "When the first of the certificates that were loaded from a file expires";
  metrics.gauge("weir_certificate_expiry_timestamp_seconds", help, ["setting"], () => {
    const earliest: Record<string, number> = {};
    for (const { setting, expires_at } of loadedCertificates(node)) {
      earliest[setting] = Math.min(earliest[setting] ?? Number.POSITIVE_INFINITY, Date.parse(expires_at) / 1000);
    }
    return byLabel("setting", earliest);
  });
}
