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
  readonly #firstIndex: number;
  #followers: readonly Progress<C>[] = NONE;
  #storedIndex: number;
  #transfer: LeadershipTransfer<C> | undefined;
  #ticksSinceHeartbeat: number = 0;
  #idleTicks: number = 0;
  #asleep: boolean = false;

  constructor(replica: Replica<C>) {
    const { log } = replica;
    this.#replica = replica;
    // The winner's own vote is stored, and so is everything that was handed out before it.
    this.#storedIndex = log.lastIndex;
    this.#trackMembers();
    this.#firstIndex = this.#appendNoop();
  }

  get asleep(): boolean {
    return this.#asleep || this.#followers.length === 0;
  }

  /** A leader on its way out lets its log stand still, so that a successor can have all of it. */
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

  /** Any entry of this leadership was proposed after the restart. */
  concludeOwnRecovery(): void {
    const replica = this.#replica;
    if (!replica.isRecovering) return;
    const index = Math.min(this.#storedIndex, replica.log.commitIndex);
    if (index >= this.#firstIndex) replica.recoveryId = undefined;
  }

  flush(): void {
    for (const follower of this.#followers) follower.flush();
  }

  /** Entries of other terms were handed out before this leadership, and may have been replaced since. */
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
    // Anything may have happened meanwhile, so everyone answers afresh before the group sleeps again.
    for (const follower of this.#followers) follower.forgetReportedCommit();
  }

  /** Shows a member that misses its leader that it has one. */
  showLeaderTo(member: MemberId): void {
    const follower = this.follower(member);
    if (follower === undefined) return;
    // Waking everyone would give everyone another chance to miss the word to sleep.
    if (!follower.isUpToDate) this.wake();
    follower.notify(this.#asleep ? "sleep" : "heartbeat");
  }

  takeReply(reply: Message<C>): void {
    const follower = this.follower(reply.from);
    if (follower === undefined) return;
    follower.takeReply(reply);
    if (follower.recovery.needsEntry && this.acceptsProposals) follower.recovery.index = this.#appendNoop();
    if (follower === this.#transfer?.successor) this.#offerLeadershipTo(follower);
    // If any late answer woke the leader, a slow link would keep the group awake for good.
    if (this.#asleep && !this.#isSettled) this.wake();
  }

  append(entry: Entry<C>): void {
    this.#replica.log.append(entry);
    this.wake();
  }

  changeMembership(change: MembershipChange): MembershipEntry | MembershipRefusal {
    const { log, term } = this.#replica;
    if (!this.acceptsProposals) return "handing-over";
    // Until then an earlier leader's change, which this log lacks, could still win beside this one.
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

  /** A removed leader's last words spare the group an election timeout. */
  leave(): void {
    const { log } = this.#replica;
    this.flush();
    const successor = this.#followers.find(
      ({ id, isAlive, countedIndex }: Progress<C>) =>
        isAlive && countedIndex === log.lastIndex && isVoter(log.membership, id),
    );
    if (successor !== undefined) this.#offerLeadershipTo(successor);
  }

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
