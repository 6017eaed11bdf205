import { IdRanges } from "../../primitives/ids/id-ranges.ts";
import { IdSet } from "../../primitives/ids/id-set.ts";
import type { AnswerTo, Question } from "../questions.ts";
import type { Consumer } from "./consumers/round-robin.ts";
import type { Getter } from "./dispatcher.ts";
import type { Offer } from "./intake.ts";
import type { QueueLeader } from "./leader.ts";

export const DISPOSITIONS = ["ack", "discard", "requeue", "release"] as const;
/** What has become of a delivery. `release` is a requeue of one that never reached a client, and so does not count. */
export type Disposition = (typeof DISPOSITIONS)[number];

/**
 * What a node can ask of a queue's leader. A leader that has lost its office, or whose queue is being deleted, answers
 * nothing: the node then hears of a new leader and asks again, or hears that the queue is gone.
 */
export interface Leader {
  /** The messages that this node's clients have got, and that it has given no verdict on. */
  readonly held: IdSet;
  enqueue(offer: Offer): void;
  /** Answers false if an exclusive consumer is in the way, or if others are in the way of this exclusive one. */
  consume(consumer: Consumer, answer: (accepted: boolean) => void): void;
  cancel(consumer: Consumer, answer: () => void): void;
  /** The consumer may have room again. */
  wake(consumer: Consumer): void;
  get(getter: Getter): void;
  /** Answers when the messages are durably gone, or back in the queue. */
  resolve(disposition: Disposition, ids: IdRanges, answer: () => void): void;
  ask<Q extends Question>(question: Q, answer: (value: AnswerTo<Q>) => void): void;
  /** The node has repeated all that an earlier leader left unanswered, and subscribed its consumers. */
  resume(): void;
  /** The node gets nothing more this way, and keeps what it holds until it attaches again or is expelled. */
  suspend(): void;
}

/** One node's dealings with one leader, over one link. It knows which messages that node holds. */
export class Attachment implements Leader {
  readonly boot: number;
  readonly held = new IdSet();
  isResumed = false;
  readonly #leader: QueueLeader;
  /** What the dispatcher has in place of each consumer. */
  readonly #proxies = new Map<Consumer, Consumer>();
  #isLive = true;

  constructor(leader: QueueLeader, boot: number) {
    this.#leader = leader;
    this.boot = boot;
  }

  get consumers(): Consumer[] {
    return [...this.#proxies.values()];
  }

  resume(): void {
    this.isResumed = true;
    this.#leader.resumed();
  }

  suspend(): void {
    this.#isLive = false;
  }

  enqueue(offer: Offer): void {
    this.#leader.enqueue(offer);
  }

  consume(consumer: Consumer, answer: (accepted: boolean) => void): void {
    const proxy: Consumer = {
      terms: consumer.terms,
      room: (messageBytes) => (this.#isLive ? consumer.room(messageBytes) : 0),
      deliver: (id, message, redelivered) => {
        this.held.add(id);
        consumer.deliver(id, message, redelivered);
      },
    };
    this.#leader.consume(proxy, (accepted) => {
      if (accepted) this.#proxies.set(consumer, proxy);
      answer(accepted);
    });
  }

  cancel(consumer: Consumer, answer: () => void): void {
    const proxy = this.#proxies.get(consumer) ?? consumer;
    this.#proxies.delete(consumer);
    this.#leader.cancel(proxy, answer);
  }

  wake(consumer: Consumer): void {
    const proxy = this.#proxies.get(consumer);
    if (proxy) this.#leader.wake(proxy);
  }

  get(getter: Getter): void {
    this.#leader.get({
      maxBytes: getter.maxBytes,
      empty: () => getter.empty(),
      tooLarge: (bodyBytes) => getter.tooLarge(bodyBytes),
      deliver: (id, message, redelivered, leftCount) => {
        if (!this.#isLive) return this.#leader.resolve("release", new IdRanges([id, id + 1]));
        this.held.add(id);
        getter.deliver(id, message, redelivered, leftCount);
      },
    });
  }

  resolve(disposition: Disposition, ids: IdRanges, answer: () => void): void {
    this.#leader.resolve(disposition, this.held.take(ids), answer);
  }

  giveBack(ids: IdRanges): void {
    this.#leader.takeBack(this.held.take(ids));
  }

  ask<Q extends Question>(question: Q, answer: (value: AnswerTo<Q>) => void): void {
    // A question that had to wait is dropped if the node has attached again meanwhile, since it has then repeated it.
    this.#leader.owners.afterClaims(() => {
      if (this.#isLive) this.#leader.answer(question, answer as (value: AnswerTo<Question>) => void);
    });
  }
}
