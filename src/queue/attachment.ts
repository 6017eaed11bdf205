import type { Consumer, ConsumerTerms } from "./consumers.ts";
import type { Getter } from "./dispatcher.ts";
import type { IdRanges } from "./id-ranges.ts";
import { IdSet } from "./id-set.ts";
import type { Offer } from "./intake.ts";
import type { AnswerTo, Question, QueueLeader } from "./leader.ts";

export const VERDICTS = ["ack", "discard", "requeue"] as const;
/** What has become of a delivery. */
export type Verdict = (typeof VERDICTS)[number];

/**
 * What a node can ask of a queue's leader. A leader that has lost its office, or whose queue is being deleted, answers
 * nothing: the node then hears of a new leader and asks again, or hears that the queue is gone.
 */
export interface Leader {
  /** The messages that this node's clients have got, and that it has given no verdict on. */
  readonly held: IdSet;
  enqueue(offer: Offer): void;
  /** Answers false if an exclusive consumer is in the way, or if others are in the way of this exclusive one. */
  consume(consumer: Consumer, terms: ConsumerTerms, answer: (accepted: boolean) => void): void;
  cancel(consumer: Consumer, answer: () => void): void;
  /** The consumer may have room again. */
  wake(consumer: Consumer): void;
  get(getter: Getter): void;
  /** Answers when the messages are durably gone, or back in the queue. */
  resolve(verdict: Verdict, ids: IdRanges, answer: () => void): void;
  ask<Q extends Question>(question: Q, answer: (value: AnswerTo<Q>) => void): void;
  /** The node gets nothing more this way, and keeps what it holds until it attaches again or is expelled. */
  suspend(): void;
}

/** One node's dealings with one leader, over one link. It knows which messages that node holds. */
export class Attachment implements Leader {
  readonly boot: number;
  readonly held = new IdSet();
  readonly #leader: QueueLeader;
  /** What the dispatcher has in place of each consumer. */
  readonly #proxies = new Map<Consumer, Consumer>();
  #isLive = true;

  constructor(leader: QueueLeader, boot: number) {
    this.#leader = leader;
    this.boot = boot;
  }

  get consumers(): Iterable<Consumer> {
    return this.#proxies.values();
  }

  suspend(): void {
    this.#isLive = false;
  }

  enqueue(offer: Offer): void {
    this.#leader.enqueue(offer);
  }

  consume(consumer: Consumer, terms: ConsumerTerms, answer: (accepted: boolean) => void): void {
    const proxy: Consumer = {
      room: (messageBytes) => (this.#isLive ? consumer.room(messageBytes) : 0),
      deliver: (id, message, redelivered) => {
        this.held.add(id);
        consumer.deliver(id, message, redelivered);
      },
    };
    this.#leader.consume(proxy, terms, (accepted) => {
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
      empty: () => getter.empty(),
      deliver: (id, message, redelivered, leftCount) => {
        if (!this.#isLive) return this.#leader.putBack(id);
        this.held.add(id);
        getter.deliver(id, message, redelivered, leftCount);
      },
    });
  }

  resolve(verdict: Verdict, ids: IdRanges, answer: () => void): void {
    this.#leader.resolve(verdict, this.held.take(ids), answer);
  }

  ask<Q extends Question>(question: Q, answer: (value: AnswerTo<Q>) => void): void {
    // A question that had to wait is dropped if the node has attached again meanwhile, since it has then repeated it.
    this.#leader.afterClaims(() => {
      if (this.#isLive) this.#leader.answer(question, answer as (value: AnswerTo<Question>) => void);
    });
  }
}
