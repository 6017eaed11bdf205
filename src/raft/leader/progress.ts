import { assert } from "../../platform/assert.ts";
import { weightBytes } from "../entry.ts";
import type { MemberId } from "../membership.ts";
import type { AppendAccepted, AppendRejected, CommitNotice, Message } from "../message.ts";
import type { Replica } from "../replica.ts";
import { InFlight } from "./in-flight.ts";
import { FollowerRecovery } from "./recovery.ts";

/**
 * - `probe`: the leader does not know where the two logs diverge, so it asks with empty appends, one at a time.
 * - `replicate`: entries go out without waiting for replies, up to `maxInFlightBytes`.
 * - `snapshot`: the follower needs entries that were compacted, so the host is sending it a snapshot.
 */
type Mode = "probe" | "replicate" | "snapshot";

/**
 * What a leader knows of one follower, and what it sends there next.
 *
 * Invariant: `countedIndex <= matchIndex <= the leader's lastIndex`.
 */
export class Progress<C> {
  readonly id: MemberId;
  readonly recovery: FollowerRecovery = new FollowerRecovery();
  readonly #leader: Replica<C>;
  /** Empty unless the mode is `replicate`. */
  readonly #inFlight: InFlight = new InFlight();
  #mode: Mode = "probe";
  /** It only rises, except that `#resetMatch` sets it to 0 when the follower may have lost what it acknowledged. */
  #matchIndex: number = 0;
  #countedIndex: number = 0;
  /**
   * The index of the next entry to send. In `replicate` mode it is above `matchIndex`, and the entries between the two
   * are in flight. In `probe` mode it is a guess, which the next probe tests. At or below the log's `baseIndex`, a
   * snapshot is needed.
   */
  #nextIndex: number;
  /** In snapshot mode, an index that the follower has once the snapshot is in. */
  #snapshotFloorIndex: number = 0;
  /** The commit index that the follower has been sent, so that no notice repeats it. */
  #sentCommitIndex: number = 0;
  /** The highest commit index in the follower's heartbeat replies since the group woke or the link was reset. */
  #reportedCommitIndex: number = 0;
  /** The ticks since its last reply. */
  #silentTicks: number = 0;
  /**
   * Whether it has replied since this leadership began or its link was reset. `isAlive` is true of a new follower that
   * has said nothing yet, which is too little to start a costly snapshot on.
   */
  #hasAnswered: boolean = false;
  /** Whether to send an append even if there is no entry for it. */
  #isProbeDue: boolean = true;

  constructor(leader: Replica<C>, id: MemberId) {
    this.id = id;
    this.#leader = leader;
    this.#nextIndex = leader.log.lastIndex + 1;
  }

  /** How far the follower's durable log is known to equal the leader's. */
  get matchIndex(): number {
    return this.#matchIndex;
  }

  /** At most `matchIndex`. It leaves out what the follower acknowledged while it was recovering. */
  get countedIndex(): number {
    return this.#countedIndex;
  }

  get isAlive(): boolean {
    return this.#silentTicks < this.#leader.limits.electionTicks && this.#leader.canReach(this.id);
  }

  /**
   * Whether a learner may be promoted. Under load it never has every committed entry, so it is enough that the rest has
   * been sent.
   */
  get isCaughtUp(): boolean {
    const { membershipIndex, commitIndex } = this.#leader.log;
    const isKeepingUp = this.#mode === "replicate" && this.#nextIndex > commitIndex;
    return this.isAlive && isKeepingUp && this.#countedIndex >= membershipIndex;
  }

  /** Whether it has every entry and knows that all are committed, so that the group may sleep as far as it goes. */
  get isUpToDate(): boolean {
    const { lastIndex } = this.#leader.log;
    return this.#countedIndex === lastIndex && this.#reportedCommitIndex === lastIndex && !this.recovery.isUnderWay;
  }

  get hasOutput(): boolean {
    return this.#isAppendDue || this.#isSnapshotDue || this.#isCommitDue || this.#isRecoveredDue;
  }

  tick(): void {
    this.#silentTicks++;
  }

  flush(): void {
    while (this.#isAppendDue) this.#sendAppend();
    if (this.#isCommitDue) this.notify("commit");
    if (this.#isRecoveredDue) this.#sendRecovered();
    if (this.#isSnapshotDue) {
      this.#enter("snapshot");
      this.#snapshotFloorIndex = this.#leader.log.baseIndex;
      this.#leader.wantSnapshotFor(this.id);
    }
  }

  notify(kind: CommitNotice["kind"]): void {
    const { id, log, term } = this.#leader;
    const commitIndex = this.#safeCommitIndex;
    const commitTerm = commitIndex === 0 ? 0 : log.termAt(commitIndex);
    this.#sentCommitIndex = Math.max(this.#sentCommitIndex, commitIndex);
    this.#leader.send({ kind, from: id, to: this.id, term, commitIndex, commitTerm });
  }

  takeReply(reply: Message<C>): void {
    if (this.recovery.hear(reply)) this.#resetMatch();
    this.#silentTicks = 0;
    this.#hasAnswered = true;
    if (reply.kind === "appendAccepted") this.#accepted(reply);
    else if (reply.kind === "appendRejected") this.#rejected(reply);
    else if (reply.kind === "heartbeatReply") this.#answeredHeartbeat(reply.commitIndex);
    else if (reply.kind === "snapshotRequest") this.#foundBlank();
  }

  /** Called when the link was reset: whatever was in flight is lost, and the follower may have restarted. */
  startOver(): void {
    this.#enter("probe");
    this.#hasAnswered = false;
    this.#sentCommitIndex = 0;
    this.forgetReportedCommit();
  }

  snapshotFailed(): void {
    if (this.#mode === "snapshot") this.startOver();
  }

  forgetReportedCommit(): void {
    this.#reportedCommitIndex = 0;
  }

  #accepted({ matchIndex, recoveryId }: AppendAccepted): void {
    assert(matchIndex <= this.#leader.log.lastIndex, "a follower accepts only what its leader has");
    this.#matchIndex = Math.max(this.#matchIndex, matchIndex);
    if (recoveryId === undefined) this.#countedIndex = Math.max(this.#countedIndex, matchIndex);
    this.#inFlight.releaseThrough(matchIndex);
    if (this.#mode === "replicate") {
      this.#nextIndex = Math.max(this.#nextIndex, matchIndex + 1);
    } else if (matchIndex >= (this.#mode === "probe" ? this.#nextIndex - 1 : this.#snapshotFloorIndex)) {
      this.#enter("replicate");
      this.#nextIndex = this.#matchIndex + 1;
    }
  }

  #rejected({ previousIndex, hintIndex, hintTerm }: AppendRejected): void {
    if (this.#mode === "snapshot") return;
    // The follower rejects a position that it has acknowledged. Either the reply is old, or the follower has lost
    // entries.
    if (previousIndex <= this.#matchIndex) {
      this.#resetMatch();
      return;
    }
    // After one append is lost, the follower rejects all that were sent after it. Only the reply to the latest probe
    // counts.
    if (this.#mode === "probe" && previousIndex !== this.#nextIndex - 1) return;
    this.#enter("probe");
    this.#nextIndex = Math.max(this.#matchIndex, this.#leader.log.lastPossibleMatch(hintIndex, hintTerm)) + 1;
  }

  /**
   * A heartbeat reply triggers a probe if anything is still unacknowledged, which is how lost messages are made up for.
   * The follower rejects the probe if appends were lost, and accepts it if only its replies were.
   */
  #answeredHeartbeat(commitIndex: number): void {
    this.#reportedCommitIndex = Math.max(this.#reportedCommitIndex, commitIndex);
    if (this.#mode === "snapshot" && commitIndex >= this.#snapshotFloorIndex) this.#enter("probe");
    if (this.#mode === "probe") this.#nextIndex = Math.max(this.#nextIndex, commitIndex + 1);
    const isUncounted = this.#countedIndex < this.#matchIndex && !this.recovery.isUnderWay;
    if (this.#mode === "probe" || this.#inFlight.sizeBytes > 0 || isUncounted) this.#isProbeDue = true;
  }

  #foundBlank(): void {
    if (this.#mode === "snapshot") return;
    this.#resetMatch();
    // It lacks even the founding membership at index 0, which only a snapshot carries.
    this.#nextIndex = 0;
  }

  /** Forgets what the follower has acknowledged, and asks whether it still has that. */
  #resetMatch(): void {
    if (this.#matchIndex > 0) this.#nextIndex = Math.max(this.#matchIndex, this.#leader.log.baseIndex) + 1;
    this.#enter("probe");
    this.#matchIndex = 0;
    this.#countedIndex = 0;
    this.#sentCommitIndex = 0;
    this.forgetReportedCommit();
  }

  /**
   * The commit index that this follower may be told. Beyond `matchIndex` it may hold another leader's entries, which it
   * must not commit. It is 0 if the entry at `matchIndex` has been compacted, since a notice must name that entry's
   * term.
   */
  get #safeCommitIndex(): number {
    const { baseIndex, commitIndex } = this.#leader.log;
    return this.#matchIndex < baseIndex ? 0 : Math.min(commitIndex, this.#matchIndex);
  }

  get #isRecoveredDue(): boolean {
    return this.recovery.isAnnouncementDueAt(this.#safeCommitIndex);
  }

  get #isCommitDue(): boolean {
    return this.#safeCommitIndex > this.#sentCommitIndex;
  }

  get #isBehindLog(): boolean {
    return this.#nextIndex <= this.#leader.log.baseIndex;
  }

  get #isSnapshotDue(): boolean {
    return this.#isBehindLog && this.#mode !== "snapshot" && this.#hasAnswered && this.isAlive;
  }

  get #isAppendDue(): boolean {
    if (this.#mode === "snapshot" || this.#isBehindLog) return false;
    return this.#isProbeDue || this.#nextEntryBytes(0) > 0;
  }

  /** The weight of the next entry, or 0 if there is none that may join an append of `appendBytes`. */
  #nextEntryBytes(appendBytes: number): number {
    const { log, limits } = this.#leader;
    const entry = this.#mode === "replicate" ? log.entryAt(this.#nextIndex) : undefined;
    if (entry === undefined) return 0;
    const entryBytes = weightBytes(entry);
    const inFlightBytes = this.#inFlight.sizeBytes + appendBytes;
    if (appendBytes > 0 && appendBytes + entryBytes > limits.maxAppendBytes) return 0;
    if (inFlightBytes > 0 && inFlightBytes + entryBytes > limits.maxInFlightBytes) return 0;
    return entryBytes;
  }

  #sendAppend(): void {
    const { id, log, term } = this.#leader;
    const previousIndex = this.#nextIndex - 1;
    let appendBytes = 0;
    for (let bytes = this.#nextEntryBytes(0); bytes > 0; bytes = this.#nextEntryBytes(appendBytes)) {
      appendBytes += bytes;
      this.#nextIndex++;
    }
    const lastIndex = this.#nextIndex - 1;
    if (appendBytes > 0) {
      this.#inFlight.add(lastIndex, appendBytes);
      this.#sentCommitIndex = Math.min(log.commitIndex, lastIndex);
    }
    this.#isProbeDue = false;
    this.#leader.send({
      kind: "append",
      from: id,
      to: this.id,
      term,
      previousIndex,
      previousTerm: log.termAt(previousIndex),
      entries: log.slice(previousIndex, lastIndex),
      commitIndex: log.commitIndex,
    });
  }

  #sendRecovered(): void {
    const { id, term } = this.#leader;
    const { recovery } = this;
    recovery.isAnnounced = true;
    const index = this.#safeCommitIndex;
    this.#leader.send({ kind: "recovered", from: id, to: this.id, term, toRecoveryId: recovery.id, index });
  }

  #enter(mode: Mode): void {
    this.#mode = mode;
    this.#isProbeDue = mode === "probe";
    this.#inFlight.clear();
  }
}
