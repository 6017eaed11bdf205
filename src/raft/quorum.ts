import type { MemberId } from "./membership.ts";

export function isMajority(voters: readonly MemberId[], counts: (voter: MemberId) => boolean): boolean {
  let count = 0;
  for (const voter of voters) if (counts(voter)) count++;
  return 2 * count > voters.length;
}

export interface MatchIndexes {
  matchIndexOf(member: MemberId): number;
}

/** The highest index that a majority holds. Groups are small, so comparing all pairs beats an array and a sort. */
export function majorityIndex(voters: readonly MemberId[], matches: MatchIndexes): number {
  let highest = 0;
  for (const voter of voters) {
    const index = matches.matchIndexOf(voter);
    if (index <= highest) continue;
    let holders = 0;
    for (const other of voters) if (matches.matchIndexOf(other) >= index) holders++;
    if (2 * holders > voters.length) highest = index;
  }
  return highest;
}
