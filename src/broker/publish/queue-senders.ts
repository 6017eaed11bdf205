import type { Budget, QueueAccount } from "../../flow/budget.ts";
import type { Cause } from "../../flow/holds.ts";
import type { Traits } from "../../groups/client/batch-builder.ts";
import type { QueueClient } from "../../groups/client/queue-client.ts";
import { Signal } from "../../primitives/signal.ts";
import { sum } from "../../primitives/sum.ts";
import type { Counters } from "../counters.ts";
import type { Publication } from "./publication.ts";
import type { SenderLimits, SenderOwner } from "./queue-sender.ts";
import { QueueSender } from "./queue-sender.ts";
import type { Receipts } from "./receipts.ts";

/** What the senders of a node share. */
export interface SenderContext {
  readonly budget: Budget;
  readonly counters: Counters;
  readonly senderLimits: SenderLimits;
}

/** Takes one channel's messages to their queues, and knows when a queue holds the channel back. */
export class QueueSenders implements SenderOwner {
  /** Set from when the channel asks for confirms or a transaction. */
  receipts: Receipts | undefined;
  /** Set while a message is on its way to more queues than the budget covers at once. No other may follow yet. */
  spreading: Promise<void> | undefined;
  readonly counters: Counters;
  readonly #budget: Budget;
  readonly #limits: SenderLimits;
  readonly #blockChanged: () => void;
  /** The senders that have unanswered messages. An idle one is dropped. */
  readonly #byQueue = new Map<QueueClient, QueueSender>();
  /** The senders whose gate is closed, the longest closed first. */
  readonly #blocked = new Set<QueueSender>();
  readonly #stuck: Set<QueueAccount>;
  readonly #senderIdle = new Signal();
  readonly #unstuck = new Signal();
  readonly #notifyUnstuck = (): void => this.#unstuck.notify();

  /** `stuck` is shared by the channels of a connection, which gets no turn while any account in it is full. */
  constructor(context: SenderContext, stuck: Set<QueueAccount>, blockChanged: () => void, receipts?: Receipts) {
    this.receipts = receipts;
    this.counters = context.counters;
    this.#budget = context.budget;
    this.#limits = context.senderLimits;
    this.#stuck = stuck;
    this.#blockChanged = blockChanged;
  }

  get isBlocked(): boolean {
    return this.#blocked.size > 0;
  }

  get pendingCommands(): number {
    return sum(this.#byQueue.values(), (sender) => sender.pendingCommands);
  }

  get blockedBy(): Cause | undefined {
    const [oldest] = this.#blocked;
    return oldest?.cause;
  }

  /** A stuck queue stops its senders at once, without waiting for them to use up their credit. */
  gate(wake: () => void): Cause | undefined {
    if (this.#stuck.size === 0) return undefined;
    for (const account of this.#stuck) {
      const cause = account.gate(wake);
      if (cause) return cause;
      this.#stuck.delete(account);
    }
    return undefined;
  }

  /** For messages that do not come straight from a reader: what to wait for before asking again, if anything. */
  obstacle(): Promise<void> | undefined {
    if (this.gate(this.#notifyUnstuck)) return this.#unstuck.next();
    return this.#budget.isSpent ? this.#budget.room() : undefined;
  }

  send(queues: readonly QueueClient[], message: Publication, traits: Traits): void {
    const tag = this.receipts?.expect(queues.length) ?? 0;
    if (queues.length > 1 && queues.length * message.sizeBytes > this.#budget.limitBytes) {
      this.spreading = this.#spread(queues, message.clone(), { ...traits }, tag).then(() => {
        this.spreading = undefined;
      });
    } else {
      for (const queue of queues) this.#sendTo(queue, message, traits, tag);
    }
  }

  /** For bytes that go to no queue, as a direct reply does. */
  charge(account: QueueAccount, bytes: number): void {
    account.take(bytes);
    if (account.isStuck) this.#stuck.add(account);
  }

  /** Resolves when the queue has answered all that the channel has published to it. */
  arrivedAt(queue: QueueClient): Promise<void> {
    return this.#senderIdle.until(() => !this.#byQueue.has(queue));
  }

  allArrived(): Promise<void> {
    return this.#senderIdle.until(() => this.#byQueue.size === 0);
  }

  changed(sender: QueueSender): void {
    if (sender.isBlocked !== (this.isBlocked && this.#blocked.has(sender))) {
      if (sender.isBlocked) this.#blocked.add(sender);
      else this.#blocked.delete(sender);
      this.#blockChanged();
    }
    if (sender.pendingCommands === 0 && this.#byQueue.delete(sender.queue)) this.#senderIdle.notify();
  }

  async #spread(queues: readonly QueueClient[], message: Publication, traits: Traits, tag: number): Promise<void> {
    for (const queue of queues) {
      while (this.#budget.isSpent) await this.#budget.room();
      this.#sendTo(queue, message, traits, tag);
    }
  }

  #sendTo(queue: QueueClient, message: Publication, traits: Traits, tag: number): void {
    // This comes before the sender is looked up. It may send a full batch, and if that is answered at once, the sender
    // becomes idle and is dropped, with its account.
    queue.makeRoomFor(message.sizeBytes, traits);
    let sender = this.#byQueue.get(queue);
    if (!sender) {
      sender = new QueueSender(queue, this.#budget.open(queue), this.#limits, this);
      this.#byQueue.set(queue, sender);
    }
    sender.send(message, traits, tag);
    if (sender.account.isStuck) this.#stuck.add(sender.account);
  }
}
