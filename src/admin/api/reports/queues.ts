import type { JsonTable } from "../../../amqp/field-json.ts";
import { destinationJson } from "../../../broker/definitions/export.ts";
import type { Catalog } from "../../../catalog/catalog.ts";
import type { Definition, Destination, QueueRecord, QueueType } from "../../../catalog/records.ts";
import type { Groups } from "../../../groups/groups.ts";
import type { QueueLeader } from "../../../queue/leader.ts";
import { SingleActive } from "../../../queue/single-active.ts";
import type { NodeView } from "../../node-view.ts";
import { mapInSlices, slicesOf } from "../../slices.ts";
import { Survey } from "../../survey.ts";
import { type HeldBy, heldBy } from "./held-by.ts";
import { Rates, type Stats } from "./rates.ts";

/** A queue that is new, or in an election, has no leader for a moment. */
const LEADER_PATIENCE_MS = 500;

type Flow = "publish" | "deliver_get" | "redeliver" | "ack";

/** What only a queue's leader knows. */
interface Figures {
  readonly messages: number;
  readonly messages_ready: number;
  readonly messages_unacknowledged: number;
  readonly messages_dlx: number;
  readonly message_bytes_ready: number;
  readonly consumers: number;
  /** When the single active consumer subscribed. */
  readonly active_consumer_since?: number;
  readonly message_stats: Stats<Flow>;
  readonly held_by: HeldBy | null;
}

interface PolicyFields {
  readonly policy: string | null;
  readonly operator_policy: string | null;
  readonly effective_policy_definition: Definition;
}

export interface QueueRow extends Partial<Figures>, PolicyFields {
  readonly name: string;
  readonly vhost: string;
  readonly type: QueueType;
  readonly durable: boolean;
  readonly auto_delete: boolean;
  readonly exclusive: boolean;
  readonly unapplied_policies: readonly { name: string; kind: "policy" | "operator_policy"; reason: string }[];
  readonly arguments: JsonTable;
  readonly state: "running" | "flow" | "electing" | "minority" | "down";
  readonly node: string;
  readonly leader: string | null;
  readonly members: readonly string[];
  readonly online: readonly string[];
}

/** Describes queues, with the counts that their leaders have now. */
export class QueueReports {
  readonly #groups: Groups;
  readonly #rates: Rates<QueueLeader, Flow>;
  readonly #survey: Survey<readonly number[], [id: number, Figures][]>;

  constructor(node: NodeView) {
    this.#groups = node.broker.groups;
    this.#rates = new Rates(node.context.clock, ({ traffic }: QueueLeader) => ({
      publish: traffic.published,
      deliver_get: traffic.delivered,
      redeliver: traffic.redelivered,
      ack: traffic.acknowledged,
    }));
    this.#survey = new Survey(node, "queue-figures", (ids) => ids.flatMap((id) => this.#ownFigures(id)));
  }

  sample(): void {
    this.#rates.sample([...this.#groups.queues.replicas.values()].flatMap(({ leader }) => leader ?? []));
  }

  async describe(records: readonly QueueRecord[]): Promise<QueueRow[]> {
    const { queues, peers } = this.#groups;
    const clients = records.flatMap(({ id }) => queues.clients.get(id) ?? []);
    await peers.within(LEADER_PATIENCE_MS, () => clients.every(({ leader, isGone }) => leader || isGone));
    const known = new Map<number, { leader: string; figures: Figures }>();
    const askLeader = async (leader: string): Promise<void> => {
      const ids = clients.filter(({ leaderMember }) => leaderMember === leader).map(({ record }) => record.id);
      for await (const slice of slicesOf(ids)) {
        const answers = await this.#survey.ask(leader, slice);
        if (!answers) return;
        for (const [id, figures] of answers) known.set(id, { leader, figures });
      }
    };
    await Promise.all(this.#groups.members.map(askLeader));
    return mapInSlices(records, (record) => this.#row(record, known.get(record.id)));
  }

  #row(record: QueueRecord, led: { leader: string; figures: Figures } | undefined): QueueRow {
    const { catalog, peers, queues } = this.#groups;
    const { type, members } = record;
    const nameOf = (member: string): string => catalog.nodes.get(member)?.name ?? member;
    const online = members.filter((member) => peers.isLinked(member));
    const isSilent = queues.clients.get(record.id)?.leader !== undefined || online.length === 0;
    const trouble = isSilent ? "down" : 2 * online.length > members.length ? "electing" : "minority";
    return {
      ...destinationJson(record),
      type,
      exclusive: record.owner !== undefined,
      ...policyFields(catalog, record),
      unapplied_policies: catalog.unappliedPoliciesOf(record).map(({ policy: { name, isOperator }, reason }) => ({
        name,
        kind: isOperator ? "operator_policy" : "policy",
        reason,
      })),
      state: led ? (led.figures.held_by ? "flow" : "running") : trouble,
      node: nameOf(led?.leader ?? (members[0] as string)),
      leader: led ? nameOf(led.leader) : null,
      members: members.map(nameOf),
      online: online.map(nameOf),
      ...led?.figures,
    };
  }

  #ownFigures(id: number): [number, Figures][] {
    const { leader, holds } = this.#groups.queues.replicas.get(id) ?? {};
    if (!leader || !holds) return [];
    const { counts, audience } = leader;
    const figures: Figures = {
      messages: counts.ready + counts.unacknowledged,
      messages_ready: counts.ready,
      messages_unacknowledged: counts.unacknowledged,
      messages_dlx: counts.deadLetters,
      message_bytes_ready: counts.readyBytes,
      consumers: counts.consumers,
      active_consumer_since: audience instanceof SingleActive ? audience.active?.terms.sinceMs : undefined,
      message_stats: this.#rates.of(leader),
      held_by: heldBy(holds),
    };
    return [[id, figures]];
  }
}

export function policyFields(catalog: Catalog, resource: Destination): PolicyFields {
  const { policy, operatorPolicy, definition } = catalog.policiesOf(resource);
  return { policy: policy ?? null, operator_policy: operatorPolicy ?? null, effective_policy_definition: definition };
}
