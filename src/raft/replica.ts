import { assert } from "../platform/assert.ts";
import { EntryLog } from "./entry-log.ts";
import { isVoter, type MemberId } from "./membership.ts";
import type { ControlMessage, Message } from "./message.ts";
import type { RaftLimits, RaftOptions } from "./options.ts";
import { type HardState, NONE, type Ready } from "./ready.ts";

/** What a member has in every role: its term, vote and log, and the output that waits for the next Ready. */
export class Replica<C> {
  readonly id: MemberId;
  readonly limits: RaftLimits;
  readonly log: EntryLog<C>;
  /** Set while this member is recovering, to a random number that is new at each start. Every message carries it. */
  recoveryId: number | undefined;
  /** Its term is never below the term of the last entry in `log`. */
  #hardState: HardState;
  /** Whether `#hardState` has changed since the last Ready was taken. */
  #hardStateChanged: boolean = false;
  /** The members that the node's failure detector reports as down. */
  #unreachable: readonly MemberId[] = NONE;
  /** This and the next two collect output for the next Ready, and are emptied when it is taken. */
  #messages: Message<C>[] | undefined;
  #messagesAfterStore: Message<C>[] | undefined;
  #snapshotsWanted: readonly MemberId[] = NONE;

  constructor(options: RaftOptions<C>) {
    const { electionTicks, heartbeatTicks, maxAppendBytes, maxInFlightBytes } = options;
    assert(heartbeatTicks >= 1 && electionTicks > heartbeatTicks, "a heartbeat comes sooner than an election");
    this.id = options.id;
    // A copy, since holding `options` would keep its entries alive after compaction.
    this.limits = { electionTicks, heartbeatTicks, maxAppendBytes, maxInFlightBytes };
    this.log = new EntryLog(options.snapshot, options.entries);
    this.#hardState = options.hardState;
    if (options.mayHaveLostWrites) this.recoveryId = options.random.below(2 ** 32);
    // A crash can fall between storing a leader's snapshot or entries and storing its term.
    if (this.log.lastTerm > this.term) this.enterTerm(this.log.lastTerm);
  }

  get hardState(): HardState {
    return this.#hardState;
  }

  get term(): number {
    return this.#hardState.term;
  }

  get isRecovering(): boolean {
    return this.recoveryId !== undefined;
  }

  /** A voter whose removal is not committed may hold the only log that can win, so it still campaigns. */
  get mayCampaign(): boolean {
    const log = this.log;
    if (isVoter(log.membership, this.id)) return true;
    return log.isChangingMembership && isVoter(log.membershipAt(log.membershipIndex - 1), this.id);
  }

  get hasReady(): boolean {
    return (
      this.log.hasUntaken ||
      this.#hardStateChanged ||
      this.#messages !== undefined ||
      this.#messagesAfterStore !== undefined ||
      this.#snapshotsWanted.length > 0
    );
  }

  enterTerm(term: number): void {
    assert(term > this.term, "terms only rise");
    this.#hardState = { term, votedFor: undefined };
    this.#hardStateChanged = true;
    // The waiting replies may acknowledge entries that the new leader replaces before they are ever stored.
    this.#messagesAfterStore = undefined;
  }

  voteFor(candidate: MemberId): void {
    if (this.#hardState.votedFor === candidate) return;
    assert(this.#hardState.votedFor === undefined, "a member votes once in a term");
    this.#hardState = { term: this.term, votedFor: candidate };
    this.#hardStateChanged = true;
  }

  canReach(member: MemberId): boolean {
    return !this.#unreachable.includes(member);
  }

  setReachable(member: MemberId, reachable: boolean): void {
    if (reachable === this.canReach(member)) return;
    const others = this.#unreachable.filter((id: MemberId) => id !== member);
    this.#unreachable = reachable ? others : [...others, member];
  }

  send(message: Message<C>): void {
    this.#messages ??= [];
    this.#messages.push(this.#withRecoveryId(message));
  }

  sendAfterStore(message: Message<C>): void {
    this.#messagesAfterStore ??= [];
    this.#messagesAfterStore.push(this.#withRecoveryId(message));
  }

  sendControl(kind: ControlMessage["kind"], to: MemberId): void {
    this.send({ kind, from: this.id, to, term: this.term });
  }

  wantSnapshotFor(member: MemberId): void {
    this.#snapshotsWanted = [...this.#snapshotsWanted, member];
  }

  takeReady(): Ready<C> {
    const ready: Ready<C> = {
      hardState: this.#hardStateChanged ? this.#hardState : undefined,
      entries: this.log.takeToStore(),
      messages: this.#messages ?? NONE,
      messagesAfterStore: this.#messagesAfterStore ?? NONE,
      committed: this.log.takeToApply(),
      snapshotsWanted: this.#snapshotsWanted,
    };
    this.#hardStateChanged = false;
    this.#messages = undefined;
    this.#messagesAfterStore = undefined;
    this.#snapshotsWanted = NONE;
    return ready;
  }

  #withRecoveryId(message: Message<C>): Message<C> {
    return this.recoveryId === undefined ? message : { ...message, recoveryId: this.recoveryId };
  }
}
