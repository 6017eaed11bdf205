// A quorum is either a majority of the voters, counting none that is recovering (see leader/recovery.ts), or all the
// voters, recovering or not. The second rule lets a group go on when most of its members are recovering. It is safe
// because an entry that a majority once stored is still on one of the voters, unless every member of that majority has
// lost it.

import { holdsForMajority, isMajority } from "../primitives/majority.ts";
import type { MemberId } from "./membership.ts";

type Test = (member: MemberId) => boolean;

export function isQuorum(voters: readonly MemberId[], agrees: Test, isRecovering: Test): boolean {
  return holdsForMajority(voters, (voter: MemberId) => agrees(voter) && !isRecovering(voter)) || voters.every(agrees);
}

export interface MatchIndexes {
  matchIndexOf(member: MemberId): number;
  /** Like `matchIndexOf`, but without what the member acknowledged while it was recovering. */
  countedIndexOf(member: MemberId): number;
}

/** The highest index that a quorum holds. Groups are small, so comparing all pairs beats an array and a sort. */
export function quorumIndex(voters: readonly MemberId[], matches: MatchIndexes): number {
  let highest = Number.POSITIVE_INFINITY;
  for (const voter of voters) highest = Math.min(highest, matches.matchIndexOf(voter));
  for (const voter of voters) {
    const index = matches.countedIndexOf(voter);
    if (index <= highest) continue;
    let holders = 0;
    for (const other of voters) if (matches.countedIndexOf(other) >= index) holders++;
    if (isMajority(holders, voters.length)) highest = index;
  }
  return highest;
}
