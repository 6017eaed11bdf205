// What a node can ask of a queue's leader, whether that is on the same node or on another.

import type { IdRanges } from "../primitives/ids/id-ranges.ts";
import type { IdSet } from "../primitives/ids/id-set.ts";
import type { Consumer } from "./leader/consumers/consumer.ts";
import type { MessageView } from "./message/layout.ts";
import type { Modification } from "./modifications/modification.ts";
import type { AnswerTo, Question } from "./questions.ts";
import type { BatchShape } from "./state/batch.ts";
import type { Stamp } from "./state/senders.ts";

export const DISPOSITIONS = ["ack", "discard", "requeue", "nack", "release"] as const;

/**
 * What becomes of a delivery. `discard` is a nack or reject without requeue. `nack` is a `requeue` by `basic.nack`, which
 * only a delayed retry tells apart. `release` is a requeue that no client asked for, as when the message never reached
 * one, and so does not count as a failed delivery.
 */
export type Disposition = (typeof DISPOSITIONS)[number];

export function isRequeue(disposition: Disposition): boolean {
  return disposition === "requeue" || disposition === "nack";
}

/** A batch of messages that a node wants in the queue. */
export interface Offer {
  readonly stamp: Stamp;
  /** The messages, one after another. They are valid until `answered` is called. */
  readonly bytes: Buffer;
  readonly shape: BatchShape;
  /** The priority level that all of them have. */
  readonly level: number;
  /** The offsets of the messages that need not survive a restart. */
  readonly transient: IdRanges;
  readonly isDeadLetter: boolean;
  /**
   * An operator moves or copies the messages from another queue, which keeps those that are rejected. So a full queue just
   * rejects them, whatever its `overflow`: it drops nothing for them, and makes no dead letters of them.
   */
  readonly isMoved?: boolean | undefined;
  /**
   * Deliveries that a transaction will settle for good once its publishes are safe. Their deduplication keys count as
   * free for this batch, or the queue would drop a publish for a message that is about to leave.
   */
  readonly settling?: IdRanges | undefined;
  /** A classic queue has taken the batch, and returns its senders' credit ahead of the answer. */
  handled(): void;
  /** The batch may be confirmed, except for the messages at the offsets in `rejected`. */
  answered(rejected: IdRanges): void;
}

/** One `basic.get`. Exactly one of its methods is called. */
export interface Getter {
  /** The largest body that its node has room for. */
  readonly maxBytes: number;
  deliver(id: number, message: MessageView, redelivered: boolean, leftCount: number): void;
  empty(): void;
  /** The next message has a body above `maxBytes`, and stays where it is. */
  tooLarge(bodyBytes: number): void;
}

/**
 * One node's handle on a queue's leader: an `Attachment` if that is on this node, and otherwise a `RemoteLeader`.
 * A leader whose epoch has ended, or whose queue is being deleted, answers nothing. The node then hears of a new leader
 * and asks again, or hears that the queue is gone.
 */
export interface Leader {
  /** The messages that this node's clients have been delivered, and that it has not settled. */
  readonly held: IdSet;
  enqueue(offer: Offer): void;
  /** The answer is false if an exclusive consumer is in the way, or if others are in the way of this exclusive one. */
  consume(consumer: Consumer, answer: (accepted: boolean) => void): void;
  cancel(consumer: Consumer, answer: () => void): void;
  /** The consumer may have room again. */
  wake(consumer: Consumer): void;
  get(getter: Getter): void;
  /** The answer comes when the messages are durably gone, or back in the queue. */
  settle(disposition: Disposition, ids: IdRanges, answer: () => void, modification?: Modification): void;
  ask<Q extends Question>(question: Q, answer: (value: AnswerTo<Q>) => void): void;
  /** The node has repeated all that an earlier leader left unanswered, and has subscribed its consumers again. */
  resume(): void;
  /** The node gets nothing more through this handle. It keeps what it holds until it attaches again or is expelled. */
  suspend(): void;
}
