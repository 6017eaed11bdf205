import { assert } from "../platform/assert.ts";
import type { CommandEntry, Entry, MembershipEntry, SnapshotPoint } from "./entry.ts";
import type { MemberId, Membership, MembershipChange, MembershipRefusal } from "./membership.ts";
import type { Message } from "./message.ts";
import type { RaftOptions } from "./options.ts";
import type { HardState, Ready } from "./ready.ts";
import { Replica } from "./replica.ts";
import { type Role, Roles } from "./roles.ts";

/**
 * One member of one Raft group. `C` is the type of its commands, which it never looks into.
 *
 * It does no I/O and keeps no time. Its *host* (`groups/host/group.ts`) does both, in this loop:
 * - Pass in what happens: `tick`, `step` for a message from another member, `propose` for a new command.
 * - If `hasReady`, call `takeReady`, and store, send and apply what the `Ready` lists.
 * - When those writes are durable, report that with `stored`.
 * - Stop ticking while `asleep` is true, so that an idle group costs nothing.
 *
 * `Replica` has the state of every role, `Roles` switches between roles, and `election/`, `leader/` and `follower.ts`
 * have what each role does.
 */
export class Raft<C> {
  readonly #replica: Replica<C>;
  readonly #roles: Roles<C>;

  constructor(options: RaftOptions<C>) {
    this.#replica = new Replica(options);
    this.#roles = new Roles(this.#replica, options.random);
  }

  get id(): MemberId {
    return this.#replica.id;
  }

  get role(): Role {
    return this.#roles.role;
  }

  get term(): number {
    return this.#replica.term;
  }

  get leader(): MemberId | undefined {
    return this.#roles.leader;
  }

  get hardState(): HardState {
    return this.#replica.hardState;
  }

  /** The latest membership in the log. It is in force even if its entry is not committed. */
  get membership(): Membership {
    return this.#replica.log.membership;
  }

  get commitIndex(): number {
    return this.#replica.log.commitIndex;
  }

  /** The first index that has not been compacted. It is `lastIndex + 1` when no entry is held. */
  get firstIndex(): number {
    return this.#replica.log.baseIndex + 1;
  }

  get lastIndex(): number {
    return this.#replica.log.lastIndex;
  }

  get lastTerm(): number {
    return this.#replica.log.lastTerm;
  }

  /** True of a leader that is neither transferring its leadership nor removing itself. */
  get acceptsProposals(): boolean {
    return this.#roles.leadership?.acceptsProposals ?? false;
  }

  /** True from a start with `mayHaveLostWrites` until the lost writes no longer matter: see `leader/recovery.ts`. */
  get isRecovering(): boolean {
    return this.#replica.isRecovering;
  }

  /** Whether ticks can be left out. A sleeping member may still have a Ready. */
  get asleep(): boolean {
    return this.#roles.asleep;
  }

  /** How far every member, learners included, is known to have stored the log. 0 on all but the leader. */
  get lowestMatchIndex(): number {
    return this.#roles.leadership?.lowestMatchIndex ?? 0;
  }

  get hasReady(): boolean {
    return this.#replica.hasReady || this.#roles.leadership?.hasOutput === true;
  }

  /** How far a member is known to have stored the log. 0 on all but the leader. */
  matchIndexOf(member: MemberId): number {
    return this.#roles.leadership?.matchIndexOf(member) ?? 0;
  }

  entryAt(index: number): Entry<C> | undefined {
    return this.#replica.log.entryAt(index);
  }

  tick(): void {
    this.#roles.tick();
  }

  step(message: Message<C>): void {
    assert(message.to === this.id, "a message reaches the member that it names");
    this.#roles.step(message);
    if (message.kind === "appendAccepted") this.#advanceCommit();
  }

  /** Starts a pre-vote. A sole voter leads as soon as its next Ready is stored. */
  campaign(): void {
    this.#roles.campaign();
  }

  propose(command: C, sizeBytes: number): CommandEntry<C> {
    const { leadership } = this.#roles;
    assert(leadership?.acceptsProposals, "only a leader that accepts proposals is given one");
    const entry: CommandEntry<C> = { kind: "command", index: this.lastIndex + 1, term: this.term, command, sizeBytes };
    leadership.append(entry);
    return entry;
  }

  /** Returns the entry that was appended, or the reason why none was. A follower is not told of its removal. */
  changeMembership(change: MembershipChange): MembershipEntry | MembershipRefusal {
    return this.#roles.leadership?.changeMembership(change) ?? "not-leader";
  }

  /**
   * Returns whether a transfer began, for which `to` must be another voter that is alive. A transfer that has not
   * succeeded after an election timeout is given up.
   */
  transferLeadership(to: MemberId): boolean {
    return this.#roles.leadership?.transferTo(to) ?? false;
  }

  /** Builds the appends only now, so that all proposals since the last Ready share them. */
  takeReady(): Ready<C> {
    this.#roles.leadership?.flush();
    return this.#replica.takeReady();
  }

  /** Reports that a Ready and all before it are durable. */
  stored(ready: Ready<C>): void {
    const last = ready.entries.at(-1);
    if (last !== undefined) {
      this.#roles.leadership?.stored(last);
      this.#advanceCommit();
    }
    if (ready.hardState !== undefined) this.#roles.stored(ready.hardState);
  }

  /** Forgets the entries up to `index`, which has been handed out as committed. */
  compact(index: number): void {
    this.#replica.log.compact(index);
  }

  /** `index` must lie between `firstIndex - 1` and the last index that was handed out as committed. */
  snapshotPointAt(index: number): SnapshotPoint {
    return this.#replica.log.snapshotPointAt(index);
  }

  /** Reports that a snapshot could not be sent. A Ready asks for it again after the member next replies. */
  snapshotFailed(member: MemberId): void {
    this.#roles.leadership?.follower(member)?.snapshotFailed();
  }

  /**
   * Offers a snapshot that `from` sent as the leader of `term`. If this returns true, the host must replace its state
   * and its whole log with the snapshot. It must queue that write before it takes the next Ready, because that Ready
   * tells the leader that the snapshot is stored.
   */
  restore(from: MemberId, term: number, point: SnapshotPoint): boolean {
    return this.#roles.restore(from, term, point);
  }

  /** The link to a member was reset, and whatever was on it is lost, a snapshot included. */
  unreachable(member: MemberId): void {
    this.wake();
    this.#roles.leadership?.follower(member)?.startOver();
  }

  /**
   * Takes the finding of the node's failure detector. An unreachable member does not keep the group awake, and a leader
   * that can no longer reach a majority steps down.
   */
  setReachable(member: MemberId, reachable: boolean): void {
    this.#replica.setReachable(member, reachable);
    this.wake();
    this.#roles.checkQuorum();
  }

  /**
   * Reports that the leader's node is dead or has restarted. This member then grants pre-votes, and campaigns within a
   * few ticks instead of waiting for its election timeout.
   */
  forgetLeader(): void {
    this.#roles.forgetLeader();
  }

  wake(): void {
    this.#roles.wake();
  }

  /** An earlier term's entry can be on a majority and still be replaced (figure 8 of the Raft paper). */
  protected mayCommitByCounting(entryTerm: number): boolean {
    return entryTerm === this.term;
  }

  #advanceCommit(): void {
    const { leadership } = this.#roles;
    if (leadership === undefined) return;
    const { log } = this.#replica;
    const index = leadership.quorumIndex;
    if (index > log.commitIndex && this.mayCommitByCounting(log.termAt(index))) log.commitTo(index);
    leadership.concludeOwnRecovery();
    if (leadership.isRemoved) {
      leadership.leave();
      this.#roles.stepDown();
    }
  }
}
