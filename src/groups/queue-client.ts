import { describe } from "../catalog/names.ts";
import type { QueueRecord } from "../catalog/records.ts";
import { Gather } from "../flow/gather.ts";
import { Signal } from "../flow/signal.ts";
import type { Consumer } from "../queue/consumers.ts";
import type { Getter } from "../queue/dispatcher.ts";
import { IdRanges, NO_IDS } from "../queue/id-ranges.ts";
import type { Offer } from "../queue/intake.ts";
import type { Counts, DeleteConditions, Leader, SealAnswer } from "../queue/leader.ts";
import type { Sender } from "../queue/senders.ts";

/** The answer to whatever was asked of a queue that has since been deleted. */
export const GONE: unique symbol = Symbol("gone");
export type OrGone<T> = T | typeof GONE;

export interface Subscriber extends Consumer {
  /** The queue has ended the subscription. */
  cancelled(): void;
}

interface Request {
  send(leader: Leader): void;
  gone(): void;
}

/** This node's way to one queue. It numbers commands, and keeps what is unanswered until there is a leader to ask. */
export class QueueClient {
  readonly record: QueueRecord;
  /** How errors and flow states name the queue. */
  readonly label: string;
  readonly #sender: Sender;
  /** By sequence, oldest first. */
  readonly #offers = new Map<number, Offer>();
  readonly #requests = new Set<Request>();
  readonly #subscribers = new Set<Subscriber>();
  readonly #reportSoon: Gather = Gather.untilTurnEnds(() => this.#report());
  readonly #closed = new Signal();
  #settled = new IdRanges();
  #requeued = new IdRanges();
  #leader: Leader | undefined;
  #nextSequence = 1;
  #answeredBelow = 1;
  #isGone = false;

  constructor(record: QueueRecord, sender: Sender) {
    this.record = record;
    this.label = describe("queue", record);
    this.#sender = sender;
  }

  get isGone(): boolean {
    return this.#isGone;
  }

  get pendingCommands(): number {
    return this.#offers.size;
  }

  attach(leader: Leader): void {
    this.#leader = leader;
    for (const offer of [...this.#offers.values()]) leader.enqueue(offer);
    this.#report();
    for (const request of [...this.#requests]) request.send(leader);
  }

  /** The queue is deleted. What was on its way there counts as having arrived just before. */
  close(): void {
    this.#isGone = true;
    this.#leader = undefined;
    for (const offer of [...this.#offers.values()]) offer.answered(NO_IDS);
    for (const request of [...this.#requests]) request.gone();
    for (const subscriber of this.#subscribers) subscriber.cancelled();
    this.#subscribers.clear();
    this.#closed.notify();
  }

  gone(): Promise<void> {
    return this.#closed.until(() => this.#isGone);
  }

  enqueue({ bytes, shape, isLogged, handled, answered }: Omit<Offer, "stamp">): void {
    if (this.#isGone) {
      answered(NO_IDS);
      return;
    }
    const { member, boot } = this.#sender;
    const sequence = this.#nextSequence++;
    const offer: Offer = {
      stamp: { member, boot, sequence, answeredBelow: this.#answeredBelow },
      bytes,
      shape,
      isLogged,
      handled,
      answered: (rejected) => {
        if (!this.#offers.delete(sequence)) return;
        while (this.#answeredBelow < this.#nextSequence && !this.#offers.has(this.#answeredBelow))
          this.#answeredBelow++;
        answered(rejected);
      },
    };
    this.#offers.set(sequence, offer);
    // An ack that came before this publish makes room for it under a length limit.
    this.#report();
    this.#leader?.enqueue(offer);
  }

  settle(id: number): void {
    this.#settled.add(id);
    this.#reportSoon.request();
  }

  requeue(id: number): void {
    this.#requeued.add(id);
    this.#reportSoon.request();
  }

  wake(subscriber: Subscriber): void {
    // What was requeued goes out again before anything fresh.
    this.#reportSoon.request();
    this.#leader?.wake(subscriber);
  }

  consume(subscriber: Subscriber, isExclusive: boolean): Promise<OrGone<boolean>> {
    return this.#ask((leader, answer) =>
      leader.consume(subscriber, isExclusive, (accepted) => {
        if (accepted) this.#subscribers.add(subscriber);
        answer(accepted);
      }),
    );
  }

  async cancel(subscriber: Subscriber): Promise<void> {
    await this.#ask<void>((leader, answer) => leader.cancel(subscriber, answer));
    this.#subscribers.delete(subscriber);
  }

  /** Answers whether `deliver` was called. */
  get(deliver: Getter["deliver"]): Promise<OrGone<boolean>> {
    return this.#ask((leader, answer) =>
      leader.get({
        deliver(id, message, redelivered, leftCount): void {
          deliver(id, message, redelivered, leftCount);
          answer(true);
        },
        empty: () => answer(false),
      }),
    );
  }

  /** Resolves when every settle so far is durable. */
  async sync(): Promise<void> {
    await this.#ask<void>((leader, answer) => leader.sync(answer));
  }

  count(): Promise<OrGone<Counts>> {
    return this.#ask((leader, answer) => leader.count(answer));
  }

  purge(): Promise<OrGone<number>> {
    return this.#ask((leader, answer) => leader.purge(answer));
  }

  seal(conditions: DeleteConditions): Promise<OrGone<SealAnswer>> {
    return this.#ask((leader, answer) => leader.seal(conditions, answer));
  }

  #ask<T>(send: (leader: Leader, answer: (value: T) => void) => void): Promise<OrGone<T>> {
    if (this.#isGone) return Promise.resolve(GONE);
    return new Promise((resolve) => {
      const finish = (value: OrGone<T>): void => {
        this.#requests.delete(request);
        resolve(value);
      };
      const request: Request = { send: (leader) => send(leader, finish), gone: () => finish(GONE) };
      this.#requests.add(request);
      this.#report();
      if (this.#leader) request.send(this.#leader);
    });
  }

  #report(): void {
    if (!this.#settled.isEmpty && (this.#leader || this.#isGone)) {
      this.#leader?.settle(this.#settled);
      this.#settled = new IdRanges();
    }
    if (!this.#requeued.isEmpty && (this.#leader || this.#isGone)) {
      this.#leader?.requeue(this.#requeued);
      this.#requeued = new IdRanges();
    }
  }
}
