import type { QueueClient } from "../../groups/client/queue-client.ts";
import { forEachInSlices } from "../../primitives/slices.ts";
import { sum } from "../../primitives/sum.ts";
import type { LastCounts } from "../history/last-counts.ts";
import type { NodeHistory } from "../history/node-history.ts";
import { NodeQuery } from "../node-query.ts";
import type { NodeView } from "../node-view.ts";
import {
  type ConsumerCounts,
  type FlowBody,
  type FlowNode,
  type FlowQueue,
  type FlowState,
  type FlowTotals,
  MAX_LISTED,
  type Trend,
} from "./body.ts";
import { briefRate } from "./figures.ts";
import { diagnose } from "./findings.ts";
import {
  groupByCause,
  groupConsumers,
  groupLoops,
  type Observation,
  type QueuePart,
  type Scope,
  vhostFilter,
} from "./observation.ts";
import { Observer } from "./observer.ts";
import type { QueueSymptom } from "./queue-symptoms.ts";
import { compareRanks, topConnections } from "./ranking.ts";

const NO_RATES = { publish_rate: 0, deliver_rate: 0, ack_rate: 0, redeliver_rate: 0, growth_rate: 0 } as const;

/** Asks every node what it sees, then asks them all about the queues that any of them named, and draws conclusions. */
export class Diagnostician {
  readonly #node: NodeView;
  readonly #lastCounts: LastCounts;
  readonly #observations: NodeQuery<Scope | null, Observation>;
  readonly #inspections: NodeQuery<readonly number[], QueuePart[]>;

  constructor(node: NodeView, history: NodeHistory) {
    const observer = new Observer(node, history);
    this.#node = node;
    this.#lastCounts = history.queues.lastCounts;
    this.#observations = new NodeQuery(node, "observe-flow", (scope) => observer.observe(scope));
    this.#inspections = new NodeQuery(node, "inspect-queues", (ids) => observer.inspect(ids));
  }

  async examine(scope: Scope | null): Promise<FlowBody> {
    const { admission, peers, alarms } = this.#node.broker.groups;
    const names = new Map([...admission.nodes, admission.own].map(({ member, name }) => [member, name]));
    const observed = await repliesOf(this.#observations, [...names.keys()], scope);
    const all = [...observed.values()];
    const { queues, symptoms } = await this.#inspect(observed, (member) => names.get(member) ?? member);
    const heldGroups = await groupByCause(all.flatMap((of) => of.heldGroups));
    const flow: FlowState = {
      node: admission.own.name,
      timestamp: this.#node.context.clock.wallMs(),
      sees_all_connections: !scope,
      totals: await this.#totals(observed, scope),
      connections: await topConnections(
        all.flatMap((of) => of.connections),
        heldGroups,
      ),
      queues,
      consumers: await groupConsumers(all.flatMap((of) => of.consumers)),
      nodes: [...names]
        .map(([member, name]): FlowNode => {
          const absent = { state: peers.isLinked(member) ? "silent" : "down", round_trips: [], figures: null } as const;
          return { name, alarms: alarms.raisedOn(name), ...(observed.get(member)?.node ?? absent) };
        })
        .sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true })),
    };
    const findings = diagnose(flow, { heldGroups, symptoms, loops: await groupLoops(all.flatMap((of) => of.loops)) });
    const calm = scope ? "None of your connections is held back" : "Nobody is held back";
    return { summary: findings[0]?.sentence ?? calm, findings, ...flow };
  }

  /** The messages are counted from what this node last heard of each queue, so the sum does not fall with a node. */
  async #totals(observed: ReadonlyMap<string, Observation>, scope: Scope | null): Promise<FlowTotals> {
    const total = (figure: keyof Observation["totals"]): number => sum(observed.values(), (of) => of.totals[figure]);
    const isVisible = vhostFilter(scope);
    const counts = {
      queues: 0,
      queues_without_leader: 0,
      messages_ready: 0,
      messages_unacknowledged: 0,
      stale: false,
      messages_stale: 0,
    };
    await forEachInSlices(this.#node.broker.groups.queues.clients.values(), (queue) => {
      if (!isVisible(queue.record.vhost)) return;
      const { leaderMember } = queue;
      const { ready = 0, unacknowledged = 0 } = this.#lastCounts.of(queue)?.counts ?? {};
      counts.queues++;
      counts.messages_ready += ready;
      counts.messages_unacknowledged += unacknowledged;
      if (leaderMember === undefined) counts.queues_without_leader++;
      else if (observed.has(leaderMember)) return;
      counts.stale = true;
      counts.messages_stale += ready + unacknowledged;
    });
    return {
      connections: total("connections"),
      held: total("held"),
      hidden_publishers: total("hidden_publishers"),
      hidden_held: total("hidden_held"),
      ...counts,
      publish_rate: briefRate(total("publish_rate")),
      deliver_rate: briefRate(total("deliver_rate")),
      ack_rate: briefRate(total("ack_rate")),
      redeliver_rate: briefRate(total("redeliver_rate")),
    };
  }

  /** Asks the nodes that have replied about the queues that rank highest among all their candidates. */
  async #inspect(
    observed: ReadonlyMap<string, Observation>,
    nameOf: (member: string) => string,
  ): Promise<{ queues: FlowQueue[]; symptoms: Map<number, QueueSymptom> }> {
    const candidates = [...observed.values()].flatMap((of) => of.candidates);
    candidates.sort((a, b) => compareRanks(a.rank, b.rank));
    const ids = [...new Set(candidates.map(({ id }) => id))].slice(0, MAX_LISTED);
    const inspected = await repliesOf(this.#inspections, [...observed.keys()], ids);
    const symptoms = new Map<number, QueueSymptom>();
    const queues = ids.flatMap((id, i) => {
      const queue = this.#node.broker.groups.queues.clients.get(id);
      const parts = new Map([...inspected].map(([member, ofNode]) => [nameOf(member), ofNode[i] as QueuePart]));
      for (const { leader } of parts.values()) if (leader?.symptom) symptoms.set(id, leader.symptom);
      return queue ? this.#describeQueue(queue, parts, nameOf) : [];
    });
    return { queues, symptoms };
  }

  #lastTrend(queue: QueueClient): Trend | null {
    const counts = this.#lastCounts.of(queue)?.counts;
    return counts
      ? { messages_ready: counts.ready, messages_unacknowledged: counts.unacknowledged, ...NO_RATES }
      : null;
  }

  #describeQueue(queue: QueueClient, parts: Map<string, QueuePart>, nameOf: (member: string) => string): FlowQueue {
    const { record, leaderMember } = queue;
    const { id, vhost, name, type } = record;
    const [ledBy, { leader = null } = {}] = [...parts].find(([, part]) => part.leader) ?? [];
    const consumers = (figure: keyof ConsumerCounts): number => sum(parts.values(), (part) => part.consumers[figure]);
    return {
      id,
      vhost,
      name,
      type,
      // A leader that is silent is still the leader.
      leader: ledBy ?? (leaderMember === undefined ? null : nameOf(leaderMember)),
      stale: !leader,
      trend: leader?.trend ?? this.#lastTrend(queue),
      pending_commands: sum(parts.values(), (part) => part.pendingCommands),
      accounts: [...parts].flatMap(([node, { account }]) => (account ? { node, ...account } : [])),
      consumers: {
        count: consumers("count"),
        at_prefetch: consumers("at_prefetch"),
        without_credit: consumers("without_credit"),
        not_reading: consumers("not_reading"),
      },
      backed_up_dead_letters: leader?.backedUpDeadLetters ?? 0,
      uses_log: leader?.usesLog ?? record.durable,
      members: record.members.map(nameOf).map((node) => {
        const storedIndex = parts.get(node)?.storedIndex ?? null;
        return { node, lag: leader && storedIndex !== null ? Math.max(0, leader.lastIndex - storedIndex) : null };
      }),
    };
  }
}

/** The replies that came in time, by member. */
async function repliesOf<Input, Output>(
  query: NodeQuery<Input, Output>,
  members: readonly string[],
  input: Input,
): Promise<Map<string, Output>> {
  const replies = await Promise.all(members.map((member) => query.ask(member, input)));
  return new Map(members.flatMap((member, i) => (replies[i] === undefined ? [] : [[member, replies[i] as Output]])));
}
