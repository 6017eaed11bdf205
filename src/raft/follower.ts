import type { SnapshotPoint } from "./entry.ts";
import type { MemberId } from "./membership.ts";
import type { Append, CommitNotice, Recovered } from "./message.ts";
import type { Replica } from "./replica.ts";

/** Takes the entries of the current leader if they continue this log, or else tells it where to look. */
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

/** Returns whether this member may sleep. A notice names only what was acknowledged, but a disk can lose that. */
export function handleCommitNotice<C>(replica: Replica<C>, notice: CommitNotice): boolean {
  const { id, log, term } = replica;
  const { kind, from: leader, commitIndex, commitTerm } = notice;
  const isShared = log.shares(commitIndex, commitTerm);
  if (isShared) log.commitTo(commitIndex);
  else reject(replica, leader, commitIndex, commitTerm);
  // A leader that goes to sleep may not know of the recovery.
  if (kind === "heartbeat" || (kind === "sleep" && replica.isRecovering)) {
    replica.send({ kind: "heartbeatReply", from: id, to: leader, term, commitIndex: log.commitIndex });
    return false;
  }
  // The word may be late: overtaken by entries, or by the news of the leader's death, which will not come twice.
  return kind === "sleep" && isShared && commitIndex === log.lastIndex && replica.canReach(leader);
}

export function handleRecovered<C>(replica: Replica<C>, { from, toRecoveryId, index }: Recovered): void {
  if (toRecoveryId !== replica.recoveryId) return;
  replica.recoveryId = undefined;
  accept(replica, from, index);
}

/** Whether the snapshot replaced the log. A log that reaches it stays: it may hold later entries that were counted. */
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
