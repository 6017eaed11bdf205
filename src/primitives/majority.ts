/** The smallest number of members that is more than half of `total`. Any two sets of that size share a member. */
export function majorityOf(total: number): number {
  return (total >> 1) + 1;
}

export function isMajority(count: number, total: number): boolean {
  return count >= majorityOf(total);
}

/** Whether `test` holds for more than half of `members`. */
export function holdsForMajority<Member>(members: readonly Member[], test: (member: Member) => boolean): boolean {
  let count = 0;
  for (const member of members) if (test(member)) count++;
  return isMajority(count, members.length);
}
