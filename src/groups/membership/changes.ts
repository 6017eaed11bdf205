import { isMember, isVoter, type MemberId, type Membership, type MembershipChange } from "../../raft/membership.ts";

/**
 * The changes that would bring a group nearer to the `wanted` voters, best first, and none once it is there. A live
 * voter leaves only when all newcomers vote, so the group is never weaker on the way than at either end.
 */
export function changesTowards(
  membership: Membership,
  wanted: readonly MemberId[],
  forgotten: ReadonlySet<MemberId>,
): MembershipChange[] {
  const { voters, learners } = membership;
  const unwanted = [...learners, ...voters].filter((member) => !wanted.includes(member));
  const newcomers = wanted.filter((member) => !isVoter(membership, member));
  const mayGo = (member: MemberId): boolean =>
    newcomers.length === 0 || forgotten.has(member) || !isVoter(membership, member);
  return [
    ...unwanted.filter(mayGo).map((member): MembershipChange => ({ kind: "remove", member })),
    ...newcomers.map(
      (member): MembershipChange => ({ kind: isMember(membership, member) ? "promote" : "addLearner", member }),
    ),
  ];
}
