import type { MessageView } from "../../message/layout.ts";

/** What a leader is told of a consumer. The consumer's node tells each new leader again. */
export interface ConsumerTerms {
  readonly isExclusive: boolean;
  readonly priority: number;
  /** When it subscribed, by the wall clock of its own node. */
  readonly sinceMs: number;
  /** When a leader, by its wall clock, last made it the single active consumer. */
  activeSinceMs?: number | undefined;
}

/** Whoever takes messages from a queue: a client of this node, or the stand-in for a client of another. */
export interface Consumer {
  readonly terms: ConsumerTerms;
  /** Why it has no room, if it is a client of this node. */
  readonly stall?: "socket" | "prefetch" | undefined;
  /** Whether its client has left it without credit, so that no acknowledgement will give it room. */
  readonly isPaused?: boolean;
  /** How many more messages of this size it can take now. After it has returned 0, it is not asked until it is woken. */
  room(messageBytes: number): number;
  /**
   * The room to grant a leader on another node. Unlike `room`, it counts before the subscription is accepted, since a
   * message with a TTL of 0 would expire while that news travels. The consumer wakes its queue when it next gains room.
   */
  promiseRoom?(): number;
  /** The view and its bytes are valid only during the call. */
  deliver(id: number, message: MessageView, redelivered: boolean): void;
}

/** The consumers of a queue, and the rule that says which of them gets the next message. */
export interface ConsumerSelector {
  readonly count: number;
  add(consumer: Consumer): void;
  remove(consumer: Consumer): void;
  /** The consumer may have room again. */
  wake(consumer: Consumer): void;
  /** The consumer whose turn it is, of those with room for a message of this size. */
  next(messageBytes?: number): Consumer | undefined;
  /** The consumer that `next` returned has been given a message. */
  endTurn(): void;
  /** How many messages of this size the consumers can take now, together. */
  room(messageBytes: number): number;
}
