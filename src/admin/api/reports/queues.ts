import { ExactInteger } from "../../../amqp/exact-json.ts";
import type { JsonTable } from "../../../amqp/field-json.ts";
import { destinationJson } from "../../../broker/definitions/export.ts";
import type { Catalog } from "../../../catalog/catalog.ts";
import type { BindingDestination, PolicyDefinition, QueueRecord, QueueType } from "../../../catalog/records.ts";
import type { Vhost } from "../../../catalog/topology.ts";
import type { Groups } from "../../../groups/groups.ts";
import { isMajority } from "../../../primitives/majority.ts";
import { flatMapLazily } from "../../../primitives/slices.ts";
import { behaviourOf } from "../../../queue/types.ts";
import {
  LENGTH_NAMES,
  type LengthName,
  QUEUE_COUNTERS,
  type QueueCounter,
  type QueueHistory,
} from "../../history/queue-history.ts";
import { atRest, type SampleGrid, type SampleGrids, withSamples } from "../../history/stats.ts";
import type { NodeView } from "../../node-view.ts";
import { consumerCapacityOf } from "../../queue-counts.ts";
import { ERLANG_QUEUE } from "./erlang-fields.ts";
import { type Activity, type LeaderFigures, QueueFigures } from "./queue-figures.ts";
import { type Lengths, lengthsOf, QueueTotals } from "./queue-totals.ts";

interface CountFields extends Lengths {
  readonly messages_dlx: number;
  readonly messages_delayed: number;
  readonly message_bytes: number;
  readonly message_bytes_ready: number;
  readonly message_bytes_unacknowledged: number;
  readonly messages_persistent?: number;
  readonly message_bytes_persistent?: number;
  readonly consumers: number;
  readonly consumer_capacity: number;
  readonly consumer_utilisation: number;
  readonly head_message_timestamp: ExactInteger | number | null;
}

interface PolicyFields {
  readonly policy: string | null;
  readonly operator_policy: string | null;
  readonly effective_policy_definition: PolicyDefinition;
}

export interface QueueRow extends Partial<CountFields>, Partial<Activity>, PolicyFields {
  readonly name: string;
  readonly vhost: string;
  readonly type: QueueType;
  readonly durable: boolean;
  readonly auto_delete: boolean;
  readonly exclusive: boolean;
  readonly internal: boolean;
  readonly internal_owner: false;
  readonly unapplied_policies: readonly { name: string; kind: "policy" | "operator_policy"; reason: string }[];
  readonly arguments: JsonTable;
  /** Only a quorum queue has one. */
  readonly delivery_limit: number | "unlimited" | undefined;
  /** Only a queue with `x-delivery-rate` has one. */
  readonly delivery_rate: number | undefined;
  readonly state: "running" | "flow" | "electing" | "minority" | "down";
  /** No leader replied, so the counts are the last that are known. */
  readonly stale: boolean;
  readonly node: string;
  readonly leader: string | null;
  readonly members: readonly string[];
  readonly online: readonly string[];
}

/** Describes queues, with the counts that their leaders have now. */
export class QueueReports {
  readonly figures: QueueFigures;
  readonly #groups: Groups;
  readonly #history: QueueHistory;

  constructor(node: NodeView, history: QueueHistory) {
    this.figures = new QueueFigures(node, history);
    this.#history = history;
    this.#groups = node.broker.groups;
  }

  /** Asks the leaders of these queues, and returns a function that makes the row of each. */
  async describe(records: Iterable<QueueRecord>, grids: SampleGrids = {}): Promise<(record: QueueRecord) => QueueRow> {
    const known = new Map<number, LeaderFigures | undefined>();
    await this.figures.visit(records, true, ({ id }, figures) => known.set(id, figures));
    return (record) => this.#withHistory(this.#row(record, known.get(record.id)), record, grids);
  }

  /** The lengths of all the queues in these virtual hosts, or with null of the cluster, as `totals` has counted them. */
  lengths({ lengths }: QueueTotals, vhosts: readonly Vhost[] | null, grid: SampleGrid | undefined): Lengths {
    const samples = grid && this.#history.totalLengths(vhosts, grid);
    return samples ? withSamples<LengthName>(lengths, (name) => samples[name]) : lengths;
  }

  async totals(vhosts: readonly Vhost[]): Promise<{ all: QueueTotals; byVhost: Map<string, QueueTotals> }> {
    const [all, byVhost] = [new QueueTotals(), new Map<string, QueueTotals>()];
    const records = flatMapLazily(vhosts, ({ queues }) => queues.values());
    await this.figures.visit(records, false, ({ vhost }, figures) => {
      const own = byVhost.get(vhost) ?? new QueueTotals();
      byVhost.set(vhost, own);
      for (const totals of [all, own]) totals.add(figures);
    });
    return { all, byVhost };
  }

  /** A queue whose leader does not reply has no rates of the moment, but it has its history. */
  #withHistory(row: QueueRow, { id }: QueueRecord, { lengths, msg_rates: rates }: SampleGrids): QueueRow {
    const queue = (lengths || rates) && this.#groups.queues.clients.get(id);
    if (!queue || row.messages === undefined) return row;
    const { queues } = this.#history;
    if (lengths) {
      const samples = this.#history.lengthsOf(queue, lengths);
      Object.assign(
        row,
        withSamples<LengthName>(row as Lengths, (name) => samples[name], LENGTH_NAMES),
      );
    }
    if (rates) {
      const stats = row.message_stats ?? atRest<QueueCounter>(queues.stats(queue, undefined, QUEUE_COUNTERS));
      Object.assign(row, { message_stats: withSamples(stats, (name) => queues.samples(queue, name, rates)) });
    }
    return row;
  }

  #row(record: QueueRecord, figures: LeaderFigures | undefined): QueueRow {
    const { catalog, peers, queues } = this.#groups;
    const { type, members } = record;
    const { leader, activity } = figures ?? {};
    const client = queues.clients.get(record.id);
    const deliveryLimit = client?.rules.deliveryLimit;
    const nameOf = (member: string): string => catalog.nodes.get(member)?.name ?? member;
    const online = members.filter((member) => peers.isLinked(member));
    const isSilent = client?.leader !== undefined || online.length === 0;
    const trouble = isSilent ? "down" : isMajority(online.length, members.length) ? "electing" : "minority";
    // If the row began with a spread, V8 would make a hidden class for each row, which takes dozens of times as long.
    return {
      type,
      ...destinationJson(record),
      exclusive: record.owner !== undefined,
      internal: record.holdsFor !== undefined,
      internal_owner: false,
      ...policyFields(catalog, record),
      unapplied_policies: catalog.unappliedPoliciesOf(record).map(({ policy: { name, isOperator }, reason }) => ({
        name,
        kind: isOperator ? "operator_policy" : "policy",
        reason,
      })),
      delivery_limit: deliveryLimit === Number.POSITIVE_INFINITY ? "unlimited" : deliveryLimit,
      delivery_rate: client?.rules.deliveryRate,
      state: leader ? (activity?.held_by ? "flow" : "running") : trouble,
      stale: !leader,
      node: nameOf(leader ?? (members[0] as string)),
      leader: leader ? nameOf(leader) : null,
      members: members.map(nameOf),
      online: online.map(nameOf),
      ...(figures && countFields(type, figures)),
      ...activity,
      ...ERLANG_QUEUE,
    };
  }
}

function countFields(type: QueueType, { counts, growth, headTimestamp }: LeaderFigures): CountFields {
  const lengths = lengthsOf(counts, growth);
  const bytes = counts.readyBytes + counts.unacknowledgedBytes + counts.delayedBytes;
  return {
    messages_dlx: counts.deadLetters,
    messages_delayed: counts.delayed,
    ...lengths,
    message_bytes: bytes,
    message_bytes_ready: counts.readyBytes,
    message_bytes_unacknowledged: counts.unacknowledgedBytes,
    // A classic queue does not count its persistent messages apart.
    ...(!behaviourOf({ type }).keepsTransientInMemory && {
      messages_persistent: lengths.messages,
      message_bytes_persistent: bytes,
    }),
    consumers: counts.consumers,
    consumer_capacity: consumerCapacityOf(counts),
    consumer_utilisation: consumerCapacityOf(counts),
    head_message_timestamp: headTimestamp === undefined ? null : ExactInteger.of(BigInt(headTimestamp)),
  };
}

export function policyFields(catalog: Catalog, resource: BindingDestination): PolicyFields {
  const { policy, operatorPolicy, definition } = catalog.policiesOf(resource);
  return { policy: policy ?? null, operator_policy: operatorPolicy ?? null, effective_policy_definition: definition };
}
