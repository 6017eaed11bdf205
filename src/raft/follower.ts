import type { SnapshotPoint } from "./entry.ts";
import type { MemberId } from "./membership.ts";
import type { Append, CommitNotice, Recovered } from "./message.ts";
import type { Replica } from "./replica.ts";

/** Takes the current leader's entries if they continue this log. Otherwise rejects them, with a hint where to retry. */
export function handleAppend<C>(replica: Replica<C>, append: Append<C>): void {
  const { log } = replica;
  const { from: leader, previousIndex, previousTerm, entries } = append;
  if (log.shares(previousIndex, previousTerm)) {
    log.merge(entries);
    // Whatever lies beyond this append may be left over from another leader.
    const sharedIndex = previousIndex + entries.length;
    log.commitTo(Math.min(append.commitIndex, sharedIndex));
    accept(replica, leader, sharedIndex);
  } else {
    reject(replica, leader, previousIndex, previousTerm);
  }
}

/**
 * Advances the commit index, and returns whether this member may sleep. The leader names only an index that this member
 * has acknowledged, but the log is checked all the same, since a damaged disk may have lost that entry.
 */
export function handleCommitNotice<C>(replica: Replica<C>, notice: CommitNotice): boolean {
  const { id, log, term } = replica;
  const { kind, from: leader, commitIndex, commitTerm } = notice;
  const isShared = log.shares(commitIndex, commitTerm);
  if (isShared) log.commitTo(commitIndex);
  else reject(replica, leader, commitIndex, commitTerm);
  // A recovering member replies to `sleep` too: the leader may not know of the recovery, and must stay awake to end it.
  if (kind === "heartbeat" || (kind === "sleep" && replica.isRecovering)) {
    replica.send({ kind: "heartbeatReply", from: id, to: leader, term, commitIndex: log.commitIndex });
    return false;
  }
  // A `sleep` may arrive late: after newer entries, or after the failure detector has reported the leader as dead. That
  // report comes only once, so a member that slept then would never campaign.
  return kind === "sleep" && isShared && commitIndex === log.lastIndex && replica.canReach(leader);
}

export function handleRecovered<C>(replica: Replica<C>, { from, toRecoveryId, index }: Recovered): void {
  if (toRecoveryId !== replica.recoveryId) return;
  replica.recoveryId = undefined;
  accept(replica, from, index);
}

/**
 * Returns whether the snapshot replaced the log. A log that already has the snapshot's last entry is kept, because the
 * leader may have counted its later entries towards a commit.
 */
export function handleSnapshot<C>(replica: Replica<C>, leader: MemberId, point: SnapshotPoint): boolean {
  const { log } = replica;
  const isNeeded = log.isBlank || !log.shares(point.index, point.term);
  if (isNeeded) log.resetTo(point);
  else log.commitTo(point.index);
  accept(replica, leader, point.index);
  return isNeeded;
}

function accept<C>(replica: Replica<C>, leader: MemberId, sharedIndex: number): void {
  const matchIndex = Math.max(sharedIndex, replica.log.commitIndex);
  replica.sendAfterStore({ kind: "appendAccepted", from: replica.id, to: leader, term: replica.term, matchIndex });
}

function reject<C>(replica: Replica<C>, leader: MemberId, previousIndex: number, previousTerm: number): void {
  const { id, log, term } = replica;
  const hintIndex = log.lastPossibleMatch(previousIndex, previousTerm);
  const hintTerm = log.termAt(hintIndex);
  replica.sendAfterStore({ kind: "appendRejected", from: id, to: leader, term, previousIndex, hintIndex, hintTerm });
}
