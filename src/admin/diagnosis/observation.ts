// What nodes tell each other for a diagnosis.
import type { QueueClient } from "../../groups/client/queue-client.ts";
import { filterInSlices, forEachInSlices } from "../../primitives/slices.ts";
import type { NodeView } from "../node-view.ts";
import type { ConsumerCounts, FlowConnection, FlowHold, FlowNode, FlowTotals, Trend } from "./body.ts";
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

/** What one node says of itself, in a size that does not depend on how much it has. */
export interface Observation {
  readonly node: Pick<FlowNode, "state" | "round_trips" | "figures">;
  readonly totals: Omit<FlowTotals, "queues" | "queues_without_leader">;
  readonly connections: readonly FlowConnection[];
  readonly heldGroups: readonly HeldGroup[];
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
    readonly trend: Trend | null;
  } | null;
}

/** Any queue has a few messages ready now and then. */
const NOTABLE_BACKLOG = 100;

/** Whether messages pile up, or wait for consumers that take none. Those that nobody has come for just lie there. */
export function fallsBehind({ messages_ready: ready, growth_rate, deliver_rate }: Trend, consumers: number): boolean {
  if (consumers === 0) return growth_rate > 0 && ready >= NOTABLE_BACKLOG;
  return growth_rate >= 0 && ready >= (deliver_rate === 0 ? 1 : NOTABLE_BACKLOG);
}

export function visibleQueues({ broker }: NodeView, scope: Scope | null): Promise<QueueClient[]> {
  const vhosts = new Set(scope?.vhosts);
  return filterInSlices(broker.groups.queues.clients.values(), ({ record }) => !scope || vhosts.has(record.vhost));
}

/** Joins the crowds that have one cause, and keeps the largest. A queue or an alarm is one cause on every node. */
export async function groupByCause(heldGroups: Iterable<HeldGroup>): Promise<HeldGroup[]> {
  const byCause = new Map<string | number, HeldGroup>();
  await forEachInSlices(heldGroups, ({ count, first }) => {
    const { gate, account, queue } = first.hold;
    const key = queue ?? `${gate} ${account} ${gate.endsWith("_alarm") ? "" : first.node}`;
    const known = byCause.get(key);
    byCause.set(key, { count: count + (known?.count ?? 0), first: known?.first ?? first });
  });
  return topRankedInSlices(byCause.values(), ({ count }) => [count]);
}
