export type MemberId = string;

/** Who is in a group. A membership holds from the moment its entry is in a member's log, committed or not. */
export interface Membership {
  /** They elect the leader, and a majority of them commits an entry. Empty only on a blank member. */
  readonly voters: readonly MemberId[];
  /** They get the log and count towards no majority. No member is both a learner and a voter. */
  readonly learners: readonly MemberId[];
}

/** A change moves at most one voter, so that any majority before it overlaps any majority after it. */
export interface MembershipChange {
  readonly kind: "addLearner" | "promote" | "remove";
  readonly member: MemberId;
}

export type MembershipRefusal =
  | "not-leader"
  | "handing-over"
  | "nothing-committed-in-term"
  | "change-in-progress"
  | "already-a-member"
  | "not-a-member"
  | "not-a-learner"
  | "learner-behind"
  | "last-voter"
  | "would-lose-quorum";

export function isVoter(membership: Membership, member: MemberId): boolean {
  return membership.voters.includes(member);
}

export function isMember(membership: Membership, member: MemberId): boolean {
  return isVoter(membership, member) || membership.learners.includes(member);
}

/** The membership after `change`, or why the change makes no sense. */
export function changed(membership: Membership, { kind, member }: MembershipChange): Membership | MembershipRefusal {
  const voters = membership.voters.filter((id: MemberId) => id !== member);
  const learners = membership.learners.filter((id: MemberId) => id !== member);
  switch (kind) {
    case "addLearner":
      return isMember(membership, member) ? "already-a-member" : { voters, learners: [...learners, member] };
    case "promote":
      return membership.learners.includes(member) ? { voters: [...voters, member], learners } : "not-a-learner";
    case "remove":
      if (!isMember(membership, member)) return "not-a-member";
      return voters.length === 0 ? "last-voter" : { voters, learners };
  }
}
