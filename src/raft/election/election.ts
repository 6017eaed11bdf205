import type { MemberId } from "../membership.ts";
import type { VoteReply, VoteRequest } from "../message.ts";
import { isQuorum } from "../quorum.ts";
import { type HardState, NONE } from "../ready.ts";
import type { Replica } from "../replica.ts";

/**
 * Learners are asked only in groups this small (see `#learnersToAsk`). In a larger one, any majority after a promotion
 * includes at least two of the earlier voters, so one recovering voter cannot hide the promotion.
 */
const MAX_VOTERS_TO_ASK_LEARNERS: number = 2;

/** One round of pre-votes or votes. The constructor sends the requests. */
export class Election<C> {
  readonly kind: VoteRequest["kind"];
  readonly #replica: Replica<C>;
  /** The term that the candidate wants to lead. */
  readonly #term: number;
  /** Those who have granted the request. In a real vote the candidate is added only once its own vote is stored. */
  readonly #supporters: Set<MemberId> = new Set();
  /** The supporters that are recovering. */
  #recovering: readonly MemberId[] = NONE;

  constructor(replica: Replica<C>, kind: VoteRequest["kind"]) {
    const { id, log } = replica;
    this.kind = kind;
    this.#replica = replica;
    this.#term = replica.term + 1;
    if (kind === "preVote") {
      this.#supporters.add(id);
    } else {
      replica.enterTerm(this.#term);
      replica.voteFor(id);
    }
    for (const voter of log.membership.voters) this.#ask(voter, false);
    if (replica.isRecovering) this.#noteRecovering(id);
  }

  get awaitsOwnVote(): boolean {
    return !this.#supporters.has(this.#replica.id);
  }

  get isWon(): boolean {
    const { voters } = this.#replica.log.membership;
    const supports = (member: MemberId): boolean => this.#supporters.has(member);
    const isRecovering = (member: MemberId): boolean => this.#recovering.includes(member);
    if (this.awaitsOwnVote || !isQuorum(voters, supports, isRecovering)) return false;
    return !voters.some(isRecovering) || this.#learnersToAsk.every(supports);
  }

  count(reply: VoteReply): void {
    const isForThisRound = reply.term === this.#term && (reply.kind === "voteReply") === (this.kind === "vote");
    if (!isForThisRound || !reply.granted || reply.toRecoveryId !== this.#replica.recoveryId) return;
    this.#supporters.add(reply.from);
    if (reply.recoveryId !== undefined) this.#noteRecovering(reply.from);
  }

  stored({ term, votedFor }: HardState): void {
    if (term === this.#term && votedFor === this.#replica.id) this.#supporters.add(votedFor);
  }

  /**
   * The learners that must agree too if a supporter is recovering. That supporter may have forgotten that a learner was
   * promoted, and that the two of them committed entries which now only the promoted member has.
   */
  get #learnersToAsk(): readonly MemberId[] {
    const { voters, learners } = this.#replica.log.membership;
    return voters.length <= MAX_VOTERS_TO_ASK_LEARNERS ? learners : NONE;
  }

  #noteRecovering(member: MemberId): void {
    if (this.#recovering.length === 0) for (const learner of this.#learnersToAsk) this.#ask(learner, true);
    this.#recovering = [...this.#recovering, member];
  }

  #ask(to: MemberId, isToLearner: boolean): void {
    const { kind } = this;
    const replica = this.#replica;
    const { id, log } = replica;
    if (to === id) return;
    const { lastIndex, lastTerm } = log;
    const request: VoteRequest = { kind, from: id, to, term: this.#term, lastIndex, lastTerm, isToLearner };
    // Sent sooner, a request could outlive a crash, and win votes for a log that the candidate no longer has.
    if (kind === "vote") replica.sendAfterStore(request);
    else replica.send(request);
  }
}

/** Replies to a pre-vote, and returns whether it was granted. A member that still has a leader refuses. */
export function handlePreVote<C>(replica: Replica<C>, request: VoteRequest, hasLeader: boolean): boolean {
  const granted = !hasLeader && request.term > replica.term && mayVoteFor(replica, request);
  const term = granted ? request.term : replica.term;
  const { from: to, recoveryId: toRecoveryId } = request;
  replica.send({ kind: "preVoteReply", from: replica.id, to, term, granted, toRecoveryId });
  return granted;
}

/** Replies to a vote request of the current term, and returns whether the vote was granted. */
export function handleVote<C>(replica: Replica<C>, request: VoteRequest, hasLeader: boolean): boolean {
  const { term, votedFor } = replica.hardState;
  const granted = !hasLeader && (votedFor ?? request.from) === request.from && mayVoteFor(replica, request);
  if (granted) replica.voteFor(request.from);
  const { from: to, recoveryId: toRecoveryId } = request;
  replica.sendAfterStore({ kind: "voteReply", from: replica.id, to, term, granted, toRecoveryId });
  return granted;
}

/**
 * Whether the candidate's log is up to date enough for this member's vote.
 * - A learner votes when it is asked, since it may not have heard of its own promotion.
 * - A blank member refuses. No member is promoted while blank, so the candidate must mean an earlier member with this
 *   id, whose log and votes this one does not have.
 * - A blank member that is recovering may vote. It may only have lost its snapshot, and its vote counts towards no
 *   majority.
 */
function mayVoteFor<C>(replica: Replica<C>, { lastIndex, lastTerm, isToLearner }: VoteRequest): boolean {
  const { log } = replica;
  // A learner cannot become leader itself, so it refuses only a candidate that lacks a committed entry.
  if (isToLearner && !replica.mayCampaign) return !log.isAheadOf(lastIndex, lastTerm, log.commitIndex);
  return (!log.isBlank || replica.isRecovering) && !log.isAheadOf(lastIndex, lastTerm);
}
