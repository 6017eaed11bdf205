import type { LeaderContext } from "../context.ts";
import type { DeliveryOwners } from "../delivery-owners.ts";
import type { Dispatcher } from "../dispatcher.ts";
import type { Lifetime } from "../lifetime.ts";
import type { Consumer, ConsumerSelector } from "./consumer.ts";

export interface SubscriptionParts {
  readonly consumers: ConsumerSelector;
  readonly owners: DeliveryOwners;
  readonly dispatcher: Dispatcher;
  readonly lifetime: Lifetime;
}

/** Admits consumers to a queue and removes them, and deletes an auto-delete queue when its last one has left. */
export class Subscriptions {
  /** Cleared while the node stops: its consumers then leave because they are thrown out, which deletes no queue. */
  deletesWhenUnused: boolean;
  readonly #context: LeaderContext;
  readonly #parts: SubscriptionParts;
  /** If set, it is the queue's only consumer. */
  #exclusive: Consumer | undefined;
  #hasHadConsumer = false;

  constructor(context: LeaderContext, parts: SubscriptionParts, isAutoDelete: boolean) {
    this.#context = context;
    this.#parts = parts;
    this.deletesWhenUnused = isAutoDelete;
  }

  /** Returns false if an exclusive consumer is in the way, or if others are in the way of this exclusive one. */
  add(consumer: Consumer): boolean {
    const { consumers, lifetime, dispatcher } = this.#parts;
    const { isExclusive } = consumer.terms;
    const isShared = consumers.count > 0 || this.#context.rules().isSingleActive;
    if (this.#exclusive || (isExclusive && isShared)) return false;
    consumers.add(consumer);
    if (isExclusive) this.#exclusive = consumer;
    this.#hasHadConsumer = true;
    lifetime.used();
    dispatcher.request();
    return true;
  }

  remove(consumer: Consumer): void {
    const { consumers, lifetime, dispatcher } = this.#parts;
    if (consumer === this.#exclusive) this.#exclusive = undefined;
    consumers.remove(consumer);
    lifetime.used();
    dispatcher.request();
  }

  /** To be called after consumers may have left. If that deletes the queue, `done` waits until the deletion is durable. */
  checkUnused(done: () => void = () => {}): void {
    const { consumers, owners, lifetime, dispatcher } = this.#parts;
    if (!lifetime.isServing) return;
    // A node that is attaching again has yet to say which of its consumers are left.
    const isUnused = this.#hasHadConsumer && consumers.count === 0 && !owners.isAnyResuming;
    if (isUnused && this.deletesWhenUnused) {
      lifetime.deleteItself("auto-delete", done);
      return;
    }
    if (isUnused) dispatcher.withdrawHorizons();
    done();
  }
}
