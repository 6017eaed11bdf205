import type { Entry } from "./entry.ts";
import type { MemberId } from "./membership.ts";

interface Envelope {
  readonly from: MemberId;
  readonly to: MemberId;
  readonly term: number;
  /** Set while the sender is recovering, to a number that is new at each of its starts. */
  readonly recoveryId?: number;
}

/** A pre-vote asks about a term that has not begun. It carries that term, and changes nobody's. */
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
  /** That of the request. A recovering candidate may have asked about this term before, with a longer log. */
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

/** The hint is the follower's last position that the leader might share. */
export interface AppendRejected extends Envelope {
  readonly kind: "appendRejected";
  readonly previousIndex: number;
  readonly hintIndex: number;
  readonly hintTerm: number;
}

/**
 * The leader sends `heartbeat`, `commit` when the commit index moved and no append carries it, and `sleep`.
 * Only a heartbeat is answered, and without waiting for the disk, so that a slow sync deposes nobody.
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

/** Ends a follower's recovery: the entry at `index`, which it has stored, was proposed since and is committed. */
export interface Recovered extends Envelope {
  readonly kind: "recovered";
  readonly toRecoveryId: number | undefined;
  readonly index: number;
}

/**
 * - `takeOver`: the leader tells its successor to campaign now.
 * - `wake`: a follower misses its leader, which may be asleep.
 * - `snapshotRequest`: a blank member's answer to whatever a leader says.
 * - `staleTerm`: the answer to a leader of an earlier term.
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
