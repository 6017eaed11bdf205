import type { QueueRecord } from "../../catalog/records.ts";
import { filterInSlices } from "../../primitives/slices.ts";
import { sum } from "../../primitives/sum.ts";
import { NodeQuery } from "../node-query.ts";
import type { NodeView } from "../node-view.ts";
import {
  type ConsumerCounts,
  type FlowBody,
  type FlowNode,
  type FlowQueue,
  type FlowState,
  MAX_LISTED,
} from "./body.ts";
import { diagnose } from "./findings.ts";
import { groupByCause, type Observation, type QueuePart, type Scope, visibleQueues } from "./observation.ts";
import { Observer } from "./observer.ts";
import { compareRanks, topConnections } from "./ranking.ts";

/** Asks every node what it sees, then asks them all about the queues that any of them named, and draws conclusions. */
export class Diagnostician {
  readonly #node: NodeView;
  readonly #observations: NodeQuery<Scope | null, Observation>;
  readonly #inspections: NodeQuery<readonly number[], QueuePart[]>;

  constructor(node: NodeView) {
    const observer = new Observer(node);
    this.#node = node;
    this.#observations = new NodeQuery(node, "observe-flow", (scope) => observer.observe(scope));
    this.#inspections = new NodeQuery(node, "inspect-queues", (ids) => observer.inspect(ids));
  }

  async examine(scope: Scope | null): Promise<FlowBody> {
    const { admission, catalog, peers, alarms } = this.#node.broker.groups;
    const names = new Map([...admission.nodes, admission.own].map(({ member, name }) => [member, name]));
    const observed = await repliesOf(this.#observations, [...names.keys()], scope);
    const all = [...observed.values()];
    const candidates = all.flatMap((of) => of.candidates).sort((a, b) => compareRanks(a.rank, b.rank));
    const ids = [...new Set(candidates.map(({ id }) => id))].slice(0, MAX_LISTED);
    const inspected = await repliesOf(this.#inspections, [...observed.keys()], ids);

    const nameOf = (member: string): string => names.get(member) ?? member;
    const partsOf = (i: number): Map<string, QueuePart> =>
      new Map([...inspected].map(([member, parts]) => [nameOf(member), parts[i] as QueuePart]));
    const total = (figure: keyof Observation["totals"]): number => sum(all, ({ totals }) => totals[figure]);
    const heldGroups = await groupByCause(all.flatMap((of) => of.heldGroups));
    const queues = await visibleQueues(this.#node, scope);
    const leaderless = await filterInSlices(queues, ({ leader }) => !leader);
    const flow: FlowState = {
      node: admission.own.name,
      totals: {
        connections: total("connections"),
        held: total("held"),
        queues: queues.length,
        queues_without_leader: leaderless.length,
        messages_ready: total("messages_ready"),
        messages_unacknowledged: total("messages_unacknowledged"),
        publish_rate: total("publish_rate"),
        deliver_rate: total("deliver_rate"),
        ack_rate: total("ack_rate"),
      },
      connections: await topConnections(
        all.flatMap((of) => of.connections),
        heldGroups.map(({ first }) => first.name),
      ),
      queues: ids.flatMap((id, i) => {
        const record = catalog.queueById(id);
        return record ? this.#describeQueue(record, partsOf(i), nameOf) : [];
      }),
      nodes: [...names]
        .map(([member, name]): FlowNode => {
          const absent = { state: peers.isLinked(member) ? "silent" : "down", round_trips: [], figures: null } as const;
          return { name, alarms: alarms.raisedOn(name), ...(observed.get(member)?.node ?? absent) };
        })
        .sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true })),
    };
    const findings = diagnose(flow, heldGroups);
    return { summary: findings[0]?.sentence ?? "Nobody is held back", findings, ...flow };
  }

  #describeQueue(record: QueueRecord, parts: Map<string, QueuePart>, nameOf: (member: string) => string): FlowQueue {
    const { id, vhost, name, type } = record;
    const leaderMember = this.#node.broker.groups.queues.clients.get(id)?.leaderMember;
    const [ledBy, { leader = null } = {}] = [...parts].find(([, part]) => part.leader) ?? [];
    const consumers = (figure: keyof ConsumerCounts): number => sum(parts.values(), (part) => part.consumers[figure]);
    return {
      id,
      vhost,
      name,
      type,
      // A leader that is silent is still the leader.
      leader: ledBy ?? (leaderMember === undefined ? null : nameOf(leaderMember)),
      trend: leader?.trend ?? null,
      pending_commands: sum(parts.values(), (part) => part.pendingCommands),
      accounts: [...parts].flatMap(([node, { account }]) => (account ? { node, ...account } : [])),
      consumers: {
        count: consumers("count"),
        at_prefetch: consumers("at_prefetch"),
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

/** Those that came in time, by member. */
async function repliesOf<Input, Output>(
  query: NodeQuery<Input, Output>,
  members: readonly string[],
  input: Input,
): Promise<Map<string, Output>> {
  const replies = await Promise.all(members.map((member) => query.ask(member, input)));
  return new Map(members.flatMap((member, i) => (replies[i] === undefined ? [] : [[member, replies[i] as Output]])));
}
