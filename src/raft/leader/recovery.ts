// A member whose disk may have lost acknowledged writes is "recovering". It may have forgotten entries, and also a vote
// or a term, so neither its votes nor its acknowledgements count towards a majority (see quorum.ts).
//
// It has recovered once it stores a committed entry that was proposed after its restart. Whatever it forgot is then
// settled: an entry is in its log again or can never commit, and a candidate that it voted for can no longer win.

import type { Message } from "../message.ts";

/** What a leader knows of one follower's recovery. */
export class FollowerRecovery {
  /** Whether the follower's latest reply said that it is recovering. */
  isUnderWay: boolean = false;
  /** The last `recoveryId` that the follower sent. A new one means that it has restarted. */
  id: number | undefined;
  /** The index of an entry that the leader appended after it first heard `id`. Undefined until it has appended one. */
  index: number | undefined;
  /** Whether `recovered` was sent since the follower last answered a heartbeat. */
  isAnnounced: boolean = false;

  get needsEntry(): boolean {
    return this.isUnderWay && this.index === undefined;
  }

  /** Notes what a reply says of the recovery. Returns whether the reply is the first with a new `recoveryId`. */
  hear({ kind, recoveryId }: Message<unknown>): boolean {
    this.isUnderWay = recoveryId !== undefined;
    if (!this.isUnderWay) return false;
    const isFirst = recoveryId !== this.id;
    this.id = recoveryId;
    if (isFirst) this.index = undefined;
    if (isFirst || kind === "heartbeatReply") this.isAnnounced = false;
    return isFirst;
  }

  /** Whether to send `recovered` now, given that `index` is committed and the follower has stored the log up to it. */
  isAnnouncementDueAt(index: number): boolean {
    return this.isUnderWay && !this.isAnnounced && this.index !== undefined && index >= this.index;
  }
}
