// What nodes tell each other for a diagnosis, and how their parts are joined.

import { forEachInSlices } from "../../primitives/slices.ts";
import type {
  ConsumerCounts,
  FlowConnection,
  FlowConsumer,
  FlowHold,
  FlowNode,
  FlowTotals,
  QueueName,
  Trend,
} from "./body.ts";
import type { QueueSymptom } from "./queue-symptoms.ts";
import { type Rank, topRankedInSlices } from "./ranking.ts";

/** A user who may see only the queues of some virtual hosts, and their own connections to those. */
export interface Scope {
  readonly user: string;
  readonly vhosts: readonly string[];
}

/** The connections that one thing holds. */
export interface HeldGroup {
  readonly count: number;
  /** The oldest of them. */
  readonly first: FlowConnection & { readonly hold: FlowHold };
}

/** A message that clients requeue again and again. */
export interface RequeueLoop extends Pick<FlowConsumer, "label" | "connection"> {
  readonly queue: QueueName;
  readonly hasOtherClients: boolean;
  readonly times: number;
  readonly ms: number;
}

export type RateTotal = "publish_rate" | "deliver_rate" | "ack_rate" | "redeliver_rate";
export type ConnectionTotal = "connections" | "held" | "hidden_publishers" | "hidden_held";

/** What one node says of itself, in a size that does not depend on how much it has. */
export interface Observation {
  readonly node: Pick<FlowNode, "state" | "round_trips" | "figures">;
  readonly totals: Pick<FlowTotals, RateTotal | ConnectionTotal>;
  readonly connections: readonly FlowConnection[];
  readonly heldGroups: readonly HeldGroup[];
  readonly consumers: readonly FlowConsumer[];
  readonly loops: readonly RequeueLoop[];
  /** The queues that it finds worth a closer look. */
  readonly candidates: readonly { readonly id: number; readonly rank: Rank }[];
}

/** One node's part in one queue. */
export interface QueuePart {
  readonly pendingCommands: number;
  readonly account: { readonly bytes: number; readonly is_stuck: boolean } | null;
  readonly consumers: ConsumerCounts;
  readonly storedIndex: number | null;
  readonly leader: {
    readonly lastIndex: number;
    readonly usesLog: boolean;
    readonly backedUpDeadLetters: number;
    readonly trend: Trend;
    readonly symptom: QueueSymptom | null;
  } | null;
}

/** Returns whether a user may see what is in a virtual host. A null scope is that of a user who sees all. */
export function vhostFilter(scope: Scope | null): (vhost: string) => boolean {
  const vhosts = new Set(scope?.vhosts);
  return (vhost) => !scope || vhosts.has(vhost);
}

/** Joins the groups that have one cause, and keeps the largest. A queue or an alarm is one cause on every node. */
export async function groupByCause(groups: Iterable<HeldGroup>): Promise<HeldGroup[]> {
  const byCause = new Map<string | number, HeldGroup>();
  await forEachInSlices(groups, ({ count, first }) => {
    const { gate, account, queue } = first.hold;
    const key = queue ?? `${gate} ${account} ${gate.endsWith("_alarm") ? "" : first.node}`;
    const known = byCause.get(key);
    byCause.set(key, { count: count + (known?.count ?? 0), first: known?.first ?? first });
  });
  return topRankedInSlices(byCause.values(), ({ count }) => [count]);
}

/** Of the consumers that have one trouble with one queue, keeps the one that holds most, and counts the others. */
export async function groupConsumers(consumers: Iterable<FlowConsumer>): Promise<FlowConsumer[]> {
  const byCause = new Map<string, FlowConsumer>();
  await forEachInSlices(consumers, (consumer) => {
    const key = `${consumer.cause} ${consumer.queue.id}`;
    const known = byCause.get(key);
    const worst = known && known.messages_unacknowledged >= consumer.messages_unacknowledged ? known : consumer;
    byCause.set(key, known ? { ...worst, others: known.others + consumer.others + 1 } : consumer);
  });
  return topRankedInSlices(byCause.values(), (consumer) => [consumer.messages_unacknowledged]);
}

/** Clients on several nodes may pass one message around, and each node has counted the times of its own. */
export function groupLoops(loops: Iterable<RequeueLoop>): Promise<RequeueLoop[]> {
  const byQueue = new Map<number, RequeueLoop>();
  for (const loop of loops) {
    const known = byQueue.get(loop.queue.id);
    byQueue.set(loop.queue.id, known ? { ...known, hasOtherClients: true } : loop);
  }
  return topRankedInSlices(byQueue.values(), ({ times }) => [times]);
}
