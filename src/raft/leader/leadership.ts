import { assert } from "../../platform/assert.ts";
import type { Entry, MembershipEntry } from "../entry.ts";
import {
  changed,
  isVoter,
  type MemberId,
  type Membership,
  type MembershipChange,
  type MembershipRefusal,
} from "../membership.ts";
import type { Message } from "../message.ts";
import { isQuorum, quorumIndex } from "../quorum.ts";
import { NONE } from "../ready.ts";
import type { Replica } from "../replica.ts";
import { Progress } from "./progress.ts";

const IDLE_HEARTBEATS_BEFORE_SLEEP: number = 3;

interface LeadershipTransfer<C> {
  readonly successor: Progress<C>;
  remainingTicks: number;
}

/** One member's time as leader, within one term. */
export class Leadership<C> {
  readonly #replica: Replica<C>;
  /** The index of the no-op that this leader appended first. Every entry from there on is of its term. */
  readonly #firstIndex: number;
  /** One for each voter and learner of the log's latest membership, other than the leader itself. */
  #followers: readonly Progress<C>[] = NONE;
  /** How far the leader's own log is durable: its own `matchIndex`. It never falls, and is at most `lastIndex`. */
  #storedIndex: number;
  /** Set while the leadership is being handed over. No proposal is accepted meanwhile. */
  #transfer: LeadershipTransfer<C> | undefined;
  #ticksSinceHeartbeat: number = 0;
  /** The ticks since the last proposal or other reason to stay awake. */
  #idleTicks: number = 0;
  #asleep: boolean = false;

  constructor(replica: Replica<C>) {
    const { log } = replica;
    this.#replica = replica;
    // A candidate wins only once its own vote is stored, and Readies are stored in order, so its whole log is durable.
    this.#storedIndex = log.lastIndex;
    this.#trackMembers();
    this.#firstIndex = this.#appendNoop();
  }

  get asleep(): boolean {
    return this.#asleep || this.#followers.length === 0;
  }

  /** A leader that is handing over or removing itself appends nothing more, so that its successor can catch up. */
  get acceptsProposals(): boolean {
    return this.#transfer === undefined && isVoter(this.#replica.log.membership, this.#replica.id);
  }

  get isRemoved(): boolean {
    const { id, log } = this.#replica;
    return !log.isChangingMembership && !isVoter(log.membership, id);
  }

  get hasQuorum(): boolean {
    return this.#hasLiveQuorumIn(this.#replica.log.membership);
  }

  get quorumIndex(): number {
    return quorumIndex(this.#replica.log.membership.voters, this);
  }

  get lowestMatchIndex(): number {
    let lowest = this.#storedIndex;
    for (const follower of this.#followers) lowest = Math.min(lowest, follower.matchIndex);
    return lowest;
  }

  get hasOutput(): boolean {
    for (const follower of this.#followers) if (follower.hasOutput) return true;
    return false;
  }

  follower(member: MemberId): Progress<C> | undefined {
    for (const follower of this.#followers) if (follower.id === member) return follower;
    return undefined;
  }

  matchIndexOf(member: MemberId): number {
    return member === this.#replica.id ? this.#storedIndex : (this.follower(member)?.matchIndex ?? 0);
  }

  countedIndexOf(member: MemberId): number {
    if (member !== this.#replica.id) return this.follower(member)?.countedIndex ?? 0;
    return this.#replica.isRecovering ? 0 : this.#storedIndex;
  }

  /**
   * Ends the leader's own recovery once it has stored a committed entry of this term, all of which are newer than its
   * restart.
   */
  concludeOwnRecovery(): void {
    const replica = this.#replica;
    if (!replica.isRecovering) return;
    const index = Math.min(this.#storedIndex, replica.log.commitIndex);
    if (index >= this.#firstIndex) replica.recoveryId = undefined;
  }

  flush(): void {
    for (const follower of this.#followers) follower.flush();
  }

  /**
   * Notes that the log is durable up to `last`. An entry of an earlier term is ignored: it was handed to the host
   * before this leadership, and may have been replaced since.
   */
  stored(last: Entry<C>): void {
    if (last.term !== this.#replica.term) return;
    assert(last.index > this.#storedIndex, "each Ready is reported as stored once, in order");
    this.#storedIndex = last.index;
  }

  tick(): void {
    const { heartbeatTicks } = this.#replica.limits;
    for (const follower of this.#followers) follower.tick();
    if (this.#transfer !== undefined && --this.#transfer.remainingTicks === 0) this.#transfer = undefined;
    if (++this.#idleTicks >= IDLE_HEARTBEATS_BEFORE_SLEEP * heartbeatTicks && this.#isSettled) {
      this.#asleep = true;
      for (const follower of this.#followers) follower.notify("sleep");
    } else if (++this.#ticksSinceHeartbeat >= heartbeatTicks) {
      this.#ticksSinceHeartbeat = 0;
      for (const follower of this.#followers) follower.notify("heartbeat");
    }
  }

  wake(): void {
    this.#idleTicks = 0;
    if (!this.#asleep) return;
    this.#asleep = false;
    // Anything may have happened meanwhile, so every follower must report again before the group sleeps again.
    for (const follower of this.#followers) follower.forgetReportedCommit();
  }

  /** Sends a notice to a follower that has not heard from its leader, so that it does not campaign. */
  showLeaderTo(member: MemberId): void {
    const follower = this.follower(member);
    if (follower === undefined) return;
    // The group wakes only if this follower is behind. Otherwise all followers would need a new `sleep`, which could be
    // lost again.
    if (!follower.isUpToDate) this.wake();
    follower.notify(this.#asleep ? "sleep" : "heartbeat");
  }

  takeReply(reply: Message<C>): void {
    const follower = this.follower(reply.from);
    if (follower === undefined) return;
    follower.takeReply(reply);
    if (follower.recovery.needsEntry && this.acceptsProposals) follower.recovery.index = this.#appendNoop();
    if (follower === this.#transfer?.successor) this.#offerLeadershipTo(follower);
    // Only a reply that shows work to do wakes the leader. If every late reply did, a slow link would keep the group
    // awake.
    if (this.#asleep && !this.#isSettled) this.wake();
  }

  append(entry: Entry<C>): void {
    this.#replica.log.append(entry);
    this.wake();
  }

  changeMembership(change: MembershipChange): MembershipEntry | MembershipRefusal {
    const { log, term } = this.#replica;
    if (!this.acceptsProposals) return "handing-over";
    // An earlier leader may have begun a change that this log lacks. Until an entry of this term is committed, that
    // change could still take effect, and the majorities of the two changes need not overlap.
    if (log.termAt(log.commitIndex) !== term) return "nothing-committed-in-term";
    if (log.isChangingMembership) return "change-in-progress";
    const membership = changed(log.membership, change);
    if (typeof membership === "string") return membership;
    if (change.kind === "promote" && !this.follower(change.member)?.isCaughtUp) return "learner-behind";
    if (!this.#hasLiveQuorumIn(membership)) return "would-lose-quorum";
    const entry: MembershipEntry = { kind: "membership", index: log.lastIndex + 1, term, membership };
    this.append(entry);
    this.#trackMembers();
    return entry;
  }

  transferTo(member: MemberId): boolean {
    const { log, limits } = this.#replica;
    const successor = this.follower(member);
    if (!this.acceptsProposals || !successor?.isAlive || !isVoter(log.membership, member)) return false;
    if (successor.recovery.isUnderWay) return false;
    this.#transfer = { successor, remainingTicks: limits.electionTicks };
    this.wake();
    this.#offerLeadershipTo(successor);
    return true;
  }

  /**
   * Called when the leader's own removal is committed. It names a successor, which saves the group an election timeout.
   */
  leave(): void {
    const { log } = this.#replica;
    this.flush();
    const successor = this.#followers.find(
      ({ id, isAlive, countedIndex }: Progress<C>) =>
        isAlive && countedIndex === log.lastIndex && isVoter(log.membership, id),
    );
    if (successor !== undefined) this.#offerLeadershipTo(successor);
  }

  /** Whether every entry is committed and every reachable follower knows it, so that the group may sleep. */
  get #isSettled(): boolean {
    const replica = this.#replica;
    if (this.#transfer !== undefined || replica.log.commitIndex < replica.log.lastIndex) return false;
    return this.#followers.every((follower: Progress<C>) => follower.isUpToDate || !replica.canReach(follower.id));
  }

  #hasLiveQuorumIn({ voters }: Membership): boolean {
    const replica = this.#replica;
    return isQuorum(
      voters,
      (id: MemberId) => id === replica.id || this.follower(id)?.isAlive === true,
      (id: MemberId) => this.follower(id)?.recovery.isUnderWay ?? replica.isRecovering,
    );
  }

  /** Returns its index. */
  #appendNoop(): number {
    const { log, term } = this.#replica;
    this.append({ kind: "noop", index: log.lastIndex + 1, term });
    return log.lastIndex;
  }

  #offerLeadershipTo(successor: Progress<C>): void {
    if (successor.matchIndex === this.#replica.log.lastIndex) this.#replica.sendControl("takeOver", successor.id);
  }

  #trackMembers(): void {
    const replica = this.#replica;
    const { voters, learners } = replica.log.membership;
    this.#followers = [...voters, ...learners]
      .filter((id: MemberId) => id !== replica.id)
      .map((id: MemberId) => this.follower(id) ?? new Progress(replica, id));
  }
}
