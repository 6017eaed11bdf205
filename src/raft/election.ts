import type { MemberId } from "./membership.ts";
import type { VoteReply, VoteRequest } from "./message.ts";
import { isMajority } from "./quorum.ts";
import type { HardState } from "./ready.ts";
import type { Replica } from "./replica.ts";

/** One round of asking the voters, which begins when it is made. */
export class Election<C> {
  readonly kind: VoteRequest["kind"];
  readonly #replica: Replica<C>;
  readonly #term: number;
  readonly #supporters: Set<MemberId> = new Set();

  constructor(replica: Replica<C>, kind: VoteRequest["kind"]) {
    const { id, log } = replica;
    const term = replica.term + 1;
    this.kind = kind;
    this.#replica = replica;
    this.#term = term;
    if (kind === "preVote") {
      this.#supporters.add(id);
    } else {
      replica.enterTerm(term);
      replica.voteFor(id);
    }
    for (const to of log.membership.voters) {
      if (to === id) continue;
      const request: VoteRequest = { kind, from: id, to, term, lastIndex: log.lastIndex, lastTerm: log.lastTerm };
      // Sent sooner, a request could outlive a crash, and win votes for a log that the candidate no longer has.
      if (kind === "vote") replica.sendAfterStore(request);
      else replica.send(request);
    }
  }

  get awaitsOwnVote(): boolean {
    return !this.#supporters.has(this.#replica.id);
  }

  get isWon(): boolean {
    const { voters } = this.#replica.log.membership;
    return !this.awaitsOwnVote && isMajority(voters, (voter: MemberId) => this.#supporters.has(voter));
  }

  count(reply: VoteReply): void {
    const isForThisRound = reply.term === this.#term && (reply.kind === "voteReply") === (this.kind === "vote");
    if (isForThisRound && reply.granted) this.#supporters.add(reply.from);
  }

  stored({ term, votedFor }: HardState): void {
    if (term === this.#term && votedFor === this.#replica.id) this.#supporters.add(votedFor);
  }
}

/** Answers, and says whether it was with yes. A member that still has a leader helps nobody to depose it. */
export function answerPreVote<C>(replica: Replica<C>, request: VoteRequest, hasLeader: boolean): boolean {
  const granted = !hasLeader && request.term > replica.term && mayEndorse(replica, request);
  const term = granted ? request.term : replica.term;
  replica.send({ kind: "preVoteReply", from: replica.id, to: request.from, term, granted });
  return granted;
}

/** Answers a request of the current term, and says whether it was with yes. */
export function answerVote<C>(replica: Replica<C>, request: VoteRequest, hasLeader: boolean): boolean {
  const { term, votedFor } = replica.hardState;
  const granted = !hasLeader && (votedFor ?? request.from) === request.from && mayEndorse(replica, request);
  if (granted) replica.voteFor(request.from);
  replica.sendAfterStore({ kind: "voteReply", from: replica.id, to: request.from, term, granted });
  return granted;
}

/**
 * A learner votes when asked, as it may not have heard of its promotion. A blank member does not: nobody is promoted
 * while blank, so the candidate is thinking of an earlier life, whose promises this member cannot keep.
 */
function mayEndorse<C>({ log }: Replica<C>, request: VoteRequest): boolean {
  return !log.isBlank && !log.isAheadOf(request.lastIndex, request.lastTerm);
}
