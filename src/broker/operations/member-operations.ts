import { refusal } from "../../amqp/errors.ts";
import type { MoveQueue } from "../../catalog/commands.ts";
import { holdersOf } from "../../catalog/plans/nodes.ts";
import type { QueueClient } from "../../groups/client/queue-client.ts";
import type { Groups } from "../../groups/groups.ts";
import { ifFailed, type Procedure } from "../../peers/calls.ts";
import { holdsForMajority } from "../../primitives/majority.ts";
import { behaviourOf } from "../../queue/types.ts";
import type { CatalogChanges } from "../events/catalog-changes.ts";
import type { Actor } from "../events/event.ts";
import type { EventRecorder } from "../events/event-recorder.ts";
import { OPERATION_TIMEOUT_MS, requireMajority } from "./node-operations.ts";

export interface MemberStatus {
  readonly node: string;
  /** `blank` waits for its first snapshot, and a `learner` is catching up. */
  readonly role: "leader" | "follower" | "candidate" | "learner" | "blank" | "down";
  readonly term?: number;
  readonly commitIndex?: number;
  readonly lastIndex?: number;
}

const MEMBER_STATUS: Procedure<number, Omit<MemberStatus, "node">> = { name: "member-status" };
const HAND_OVER: Procedure<{ queue: number; successor: string }, void> = { name: "hand-over" };
const HAND_OVER_TIMEOUT_MS = 10_000;
/** A queue that is new, or has just changed, has no leader for a moment. */
const ELECTION_TIMEOUT_MS = 3000;

/** What an operator does to the members of quorum queues. */
export class MemberOperations {
  readonly #groups: Groups;
  readonly #changes: CatalogChanges;
  readonly #events: EventRecorder;

  constructor(groups: Groups, changes: CatalogChanges, events: EventRecorder) {
    this.#changes = changes;
    this.#events = events;
    this.#groups = groups;
    groups.calls.serve(MEMBER_STATUS, (id) => this.#ownStatus(id));
    groups.calls.serve(HAND_OVER, ({ queue, successor }) =>
      groups.queues.replicas.get(queue)?.group?.handOver(successor),
    );
  }

  /** Asks each member for its own status. One that does not reply is `down`. */
  members({ record }: QueueClient): Promise<MemberStatus[]> {
    const { calls, catalog } = this.#groups;
    return Promise.all(
      holdersOf(record).map(async (member) => ({
        node: catalog.nodes.get(member)?.name ?? member,
        ...(await calls.call(member, MEMBER_STATUS, record.id).catch(ifFailed({ role: "down" }))),
      })),
    );
  }

  /** Returns whether all the queues have their new members by now. If one is refused, none is changed. */
  async move(queues: readonly QueueClient[], change: MoveQueue["change"], member: string, by: Actor): Promise<boolean> {
    const groups = this.#groups;
    requireMajority(groups);
    if (change === "grow" && !groups.peers.isLinked(member)) throw refusal("that node is down");
    await groups.peers.within(ELECTION_TIMEOUT_MS, () => queues.every(({ leader, isGone }) => leader || isGone));
    const commandFor = ({ record }: QueueClient): MoveQueue => ({ kind: "move-queue", id: record.id, change, member });
    const moving = queues.filter((queue) => this.#checkMove(queue, commandFor(queue)));
    await Promise.all(moving.map((queue) => this.#changes.apply(commandFor(queue), by)));
    return groups.peers.within(OPERATION_TIMEOUT_MS, () =>
      queues.every(({ record, isGone }) => isGone || !record.leaving),
    );
  }

  /** Evens out how many quorum queues each node leads, and returns how many have another leader now. */
  async rebalance(by: Actor): Promise<number> {
    const { queues, peers, identity, calls } = this.#groups;
    requireMajority(this.#groups);
    const led = [...queues.clients.values()].filter(({ record, leader }) => behaviourOf(record).isReplicated && leader);
    const isAble = (member: string): boolean => member === identity.member || peers.isStaying(member);
    const moves = [...planBalance(led, isAble)];
    for (const [{ record, leaderMember = "" }, successor] of moves) {
      // A leader that has just gone leaves nothing to hand over.
      void calls.call(leaderMember, HAND_OVER, { queue: record.id, successor }).catch(ifFailed(undefined));
    }
    const doneCount = (): number => moves.filter(([queue, successor]) => queue.leaderMember === successor).length;
    await peers.within(HAND_OVER_TIMEOUT_MS, () => doneCount() === moves.length);
    if (moves.length > 0) this.#events.record("cluster.rebalanced", { by, details: { queues: doneCount() } });
    return doneCount();
  }

  /** Returns whether there is anything to change, and throws if the queue could not complete the change. */
  #checkMove({ record, label, leader }: QueueClient, command: MoveQueue): boolean {
    const { catalog, peers } = this.#groups;
    const foregone = catalog.preview(command);
    if (foregone?.refusal) throw foregone.refusal;
    if (foregone) return false;
    if (!leader) throw refusal(`${label} has no leader`);
    const staying = record.members.filter((member) => member !== command.member);
    if (command.change === "shrink" && !holdsForMajority(staying, (member) => peers.isLinked(member))) {
      throw refusal(`${label} would be left without a majority of running members`);
    }
    return true;
  }

  #ownStatus(id: number): Omit<MemberStatus, "node"> {
    const replica = this.#groups.queues.replicas.get(id);
    const raft = replica?.group?.raft;
    if (!raft) return { role: replica ? "leader" : "blank" };
    const { term, commitIndex, lastIndex, membership } = raft;
    if (membership.voters.length === 0) return { role: "blank" };
    const role = membership.learners.includes(raft.id)
      ? "learner"
      : raft.role === "preCandidate"
        ? "candidate"
        : raft.role;
    return { role, term, commitIndex, lastIndex };
  }
}

/** Gives queues to the member that leads fewest, until no leader has two more than a member that could take over. */
function planBalance(queues: readonly QueueClient[], isAble: (member: string) => boolean): Map<QueueClient, string> {
  const leaders = new Map(queues.map((queue) => [queue, queue.leaderMember as string]));
  const counts = new Map<string, number>();
  const countOf = (member: string): number => counts.get(member) ?? 0;
  for (const member of leaders.values()) counts.set(member, countOf(member) + 1);
  for (let hasMoved = true; hasMoved; ) {
    hasMoved = false;
    for (const [queue, leader] of leaders) {
      const [idlest = leader] = queue.record.members.filter(isAble).sort((a, b) => countOf(a) - countOf(b));
      if (countOf(leader) - countOf(idlest) < 2) continue;
      counts.set(leader, countOf(leader) - 1).set(idlest, countOf(idlest) + 1);
      leaders.set(queue, idlest);
      hasMoved = true;
    }
  }
  return new Map([...leaders].filter(([queue, leader]) => leader !== queue.leaderMember));
}
