import type { Entry } from "./entry.ts";
import type { MemberId } from "./membership.ts";

interface Envelope {
  readonly from: MemberId;
  readonly to: MemberId;
  readonly term: number;
  /** Set while the sender is recovering, to a number that is new at each of its starts. */
  readonly recoveryId?: number;
}

/**
 * A pre-vote asks whether the receiver *would* vote in the next term. It carries that term, but makes nobody enter it,
 * so a member that was cut off cannot unseat a working leader.
 */
export interface VoteRequest extends Envelope {
  readonly kind: "preVote" | "vote";
  readonly lastIndex: number;
  readonly lastTerm: number;
  /** The candidate knows the receiver as a learner, whose answer counts towards no majority. */
  readonly isToLearner?: boolean;
}

/** A granted pre-vote carries the term that was asked about, any other reply the sender's own. */
export interface VoteReply extends Envelope {
  readonly kind: "preVoteReply" | "voteReply";
  readonly granted: boolean;
  /**
   * The `recoveryId` of the request. A recovering candidate may have asked about the same term before its restart, with
   * a longer log, and must not count the replies to that earlier request.
   */
  readonly toRecoveryId?: number | undefined;
}

/** Without entries it is a probe, which only asks whether the follower has the previous position. */
export interface Append<C> extends Envelope {
  readonly kind: "append";
  readonly previousIndex: number;
  readonly previousTerm: number;
  readonly entries: readonly Entry<C>[];
  readonly commitIndex: number;
}

export interface AppendAccepted extends Envelope {
  readonly kind: "appendAccepted";
  readonly matchIndex: number;
}

/**
 * `previousIndex` is that of the rejected append. The hint is the last position at which the follower's log might still
 * equal the leader's, so that the leader need not go back one entry at a time.
 */
export interface AppendRejected extends Envelope {
  readonly kind: "appendRejected";
  readonly previousIndex: number;
  readonly hintIndex: number;
  readonly hintTerm: number;
}

/**
 * Tells a follower the commit index.
 * - `heartbeat`: sent at a fixed period. The follower replies without waiting for its disk, so that a slow sync does
 *   not cost the leader its quorum.
 * - `commit`: the commit index has moved, and no append is due that would carry it.
 * - `sleep`: the group is idle, and the follower may stop its election timer.
 */
export interface CommitNotice extends Envelope {
  readonly kind: "heartbeat" | "commit" | "sleep";
  readonly commitIndex: number;
  /** The term at that index, by which a follower sees whether it still has what it acknowledged. */
  readonly commitTerm: number;
}

export interface HeartbeatReply extends Envelope {
  readonly kind: "heartbeatReply";
  readonly commitIndex: number;
}

/**
 * Ends a follower's recovery. The follower has stored the log up to `index`, which is committed and includes an entry
 * that was proposed after the follower's restart.
 */
export interface Recovered extends Envelope {
  readonly kind: "recovered";
  readonly toRecoveryId: number | undefined;
  readonly index: number;
}

/**
 * A message that carries nothing but its kind and its term.
 * - `takeOver`: the leader tells its successor to campaign now.
 * - `wake`: a follower has not heard from its leader, which may be asleep.
 * - `snapshotRequest`: a blank member's reply to any message from a leader.
 * - `staleTerm`: the reply to a leader of an earlier term, which makes it step down.
 */
export interface ControlMessage extends Envelope {
  readonly kind: "takeOver" | "wake" | "snapshotRequest" | "staleTerm";
}

/** Any message may be lost, repeated, delayed or overtaken. */
export type Message<C> =
  | VoteRequest
  | VoteReply
  | Append<C>
  | AppendAccepted
  | AppendRejected
  | CommitNotice
  | HeartbeatReply
  | Recovered
  | ControlMessage;
