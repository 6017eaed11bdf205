// The packets that the groups of two nodes send each other. A link keeps their order and loses none while it lasts, and
// whatever they set up ends with the link.
import type { ConsumerTerms } from "../../queue/leader/consumers/consumer.ts";
import type { Modification } from "../../queue/modifications/modification.ts";
import type { Question } from "../../queue/questions.ts";
import type { Disposition } from "../../queue/requests.ts";
import type { BatchShape } from "../../queue/state/batch.ts";
import type { Message } from "../../raft/message.ts";
import type { LeaderEpoch } from "../host/machine.ts";

/** `IdRanges`, as JSON has them. */
type Ids = number[];

/** The blobs of an append are its entries, each followed by its body. */
export interface RaftPacket {
  readonly kind: "raft";
  readonly message: Message<never>;
}

/** Sent to every node when a leader epoch begins, and again on each new link. */
export interface Leading {
  readonly kind: "leading";
  readonly epoch: LeaderEpoch;
}

/** To the catalog's leader. The blobs are proposals. */
export interface Propose {
  readonly kind: "propose";
}

/** How much a consumer may have been sent since it subscribed. */
export interface Allowance {
  readonly count: number;
  /** A message that begins within these may end beyond them, if its body is no larger than `maxBodyBytes`. */
  readonly bytes: number;
  readonly maxBodyBytes: number;
}

export const NO_ALLOWANCE: Allowance = { count: 0, bytes: 0, maxBodyBytes: 0 };

/**
 * Attaches a node to a queue's leader, with the deliveries that it claims. If that leader epoch has ended, this and the
 * node's later packets to it are ignored.
 */
export interface Attach {
  readonly kind: "attach";
  readonly epoch: LeaderEpoch;
  readonly claimed: Ids;
}

/** Each with a `request` gets an `answer`. A consumer goes by the number of the request that made it. */
export type ToLeader =
  | {
      readonly kind: "enqueue";
      readonly sequence: number;
      readonly answeredBelow: number;
      readonly shape: BatchShape;
      readonly level: number;
      readonly transient: Ids;
      readonly isDeadLetter: boolean;
      readonly isMoved?: boolean | undefined;
      readonly settling?: Ids | undefined;
    }
  | { readonly kind: "resume" }
  | { readonly kind: "consume"; readonly request: number; readonly terms: ConsumerTerms }
  | { readonly kind: "allow"; readonly consumer: number; readonly allowance: Allowance }
  | { readonly kind: "cancel"; readonly request: number; readonly consumer: number }
  | { readonly kind: "get"; readonly request: number; readonly maxBytes: number }
  /** Settles deliveries. */
  | {
      readonly kind: "resolve";
      readonly request: number;
      readonly disposition: Disposition;
      readonly ids: Ids;
      readonly modification?: Modification | undefined;
    }
  /** First deliveries that reached no client, sent back for an idle consumer elsewhere to take. */
  | { readonly kind: "give-back"; readonly ids: Ids }
  | { readonly kind: "ask"; readonly request: number; readonly question: Question };

/**
 * The answer to a `get`, with the message as its blob. A number in its place is the size of a body that is too large.
 */
export interface Got {
  readonly id: number;
  readonly redelivered: boolean;
  readonly leftCount: number;
}

export type FromLeader =
  | { readonly kind: "attached"; readonly lost: Ids }
  | { readonly kind: "handled"; readonly sequence: number }
  | { readonly kind: "enqueued"; readonly sequence: number; readonly rejected: Ids }
  | {
      readonly kind: "deliver";
      readonly consumer: number;
      readonly ids: Ids;
      readonly redelivered: boolean;
      readonly activeSinceMs: number | undefined;
    }
  | { readonly kind: "answer"; readonly request: number; readonly value: unknown };

export type Head =
  | RaftPacket
  | Leading
  | Propose
  | Attach
  | { readonly kind: "to-leader"; readonly said: ToLeader }
  | { readonly kind: "from-leader"; readonly said: FromLeader };

export type Packet = Head & { readonly group: number };
