import type { SnapshotPoint } from "./entry.ts";
import type { MemberId } from "./membership.ts";
import type { Append } from "./message.ts";
import type { Replica } from "./replica.ts";

/** Takes the entries of the current leader if they continue this log, or else tells it where to look. */
export function answerAppend<C>(replica: Replica<C>, append: Append<C>): void {
  const { id, log, term } = replica;
  const { from: leader, previousIndex, previousTerm, entries } = append;
  if (log.shares(previousIndex, previousTerm)) {
    log.merge(entries);
    // Whatever lies beyond this append may be left over from another leader.
    const sharedIndex = previousIndex + entries.length;
    log.commitTo(Math.min(append.commitIndex, sharedIndex));
    accept(replica, leader, sharedIndex);
    return;
  }
  const hintIndex = log.lastPossibleMatch(previousIndex, previousTerm);
  const hintTerm = log.termAt(hintIndex);
  replica.sendAfterStore({ kind: "appendRejected", from: id, to: leader, term, previousIndex, hintIndex, hintTerm });
}

/** Whether the snapshot replaced the log. A log that reaches it stays: it may hold later entries that were counted. */
export function answerSnapshot<C>(replica: Replica<C>, leader: MemberId, point: SnapshotPoint): boolean {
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
