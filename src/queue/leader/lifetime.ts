import { Deadline } from "../../primitives/scheduling/deadline.ts";
import type { ConsumerSelector } from "./consumers/consumer.ts";
import type { LeaderContext } from "./context.ts";

/** What has a queue delete itself once it is unused. */
export type DeletionRule = "x-expires" | "auto-delete";

export interface LifetimeEvents {
  /** The leader serves no more, so its parts must stop their timers and deliveries. */
  stopped(): void;
  /** The seal is durable, so the queue can leave the catalog. */
  sealed(): void;
  /** The queue has deleted itself, with this many messages. */
  deletedItself(rule: DeletionRule, messageCount: number): void;
}

/**
 * How long a leader serves: until its epoch ends or its queue is deleted. A deletion begins with a seal in the queue's
 * own log, which puts it in order with the publishes, and only then goes to the catalog.
 */
export class Lifetime {
  /** Once false, it stays false, and requests get no answer: their nodes hear of a new leader, or of the deletion. */
  isServing = true;
  readonly #context: LeaderContext;
  readonly #consumers: ConsumerSelector;
  readonly #events: LifetimeEvents;
  readonly #expiry: Deadline;

  constructor(context: LeaderContext, consumers: ConsumerSelector, events: LifetimeEvents) {
    this.#context = context;
    this.#consumers = consumers;
    this.#events = events;
    this.#expiry = new Deadline(context.clock, () => this.deleteItself("x-expires"));
  }

  /** Restarts the time that `x-expires` allows. It does not run while the queue has a consumer. */
  used(): void {
    const isInUse = this.#consumers.count > 0 || !this.isServing;
    this.#expiry.setIn(isInUse ? Number.POSITIVE_INFINITY : this.#context.rules().expiresMs);
  }

  /** Deletes the queue, and calls `done` when that is durable. */
  seal(done: () => void): void {
    this.stop();
    this.#context.journal.write({ kind: "seal" }, undefined, () => {
      done();
      this.#events.sealed();
    });
  }

  /** As `seal`, where no client has asked for it. */
  deleteItself(rule: DeletionRule, done?: () => void): void {
    const { count } = this.#context.state;
    this.seal(() => {
      this.#events.deletedItself(rule, count);
      done?.();
    });
  }

  stop(): void {
    this.isServing = false;
    this.#expiry.clear();
    this.#events.stopped();
  }
}
