import type { Budget, QueueAccount } from "../../flow/budget.ts";
import type { Cause } from "../../flow/holds.ts";
import type { QueueClient } from "../../groups/client/queue-client.ts";
import { Coalescer } from "../../primitives/coalescer.ts";
import type { IdRanges } from "../../primitives/ids/id-ranges.ts";
import { Signal } from "../../primitives/signal.ts";
import type { Broker } from "../broker.ts";
import { BatchBuilder, levelIn, type Traits } from "./batch-builder.ts";
import type { Publication } from "./publication.ts";
import { QueueSender } from "./queue-sender.ts";

/** Follows each message until all its queues have answered. */
export interface Receipts {
  /** Numbers a message that goes to this many queues, or answers 0. */
  expect(queueCount: number): number;
  /** `tag` is the first in the parcel. */
  opened(batch: BatchBuilder, tag: number): void;
  answered(batch: BatchBuilder, rejectedOffsets: IdRanges): void;
}

/** Takes one channel's messages to their queues, in batches, and knows when a queue holds the channel back. */
export class QueueSenders {
  receipts: Receipts | undefined;
  /** Set while a message is on its way to more queues than the budget covers at once. No other may follow yet. */
  spreading: Promise<void> | undefined;
  readonly #broker: Broker;
  readonly #budget: Budget;
  readonly #blockChanged: () => void;
  readonly #byQueue = new Map<QueueClient, QueueSender>();
  readonly #filling = new Map<BatchBuilder, QueueSender>();
  readonly #blocked = new Set<QueueSender>();
  readonly #stuck: Set<QueueAccount>;
  readonly #flushSoon: Coalescer = Coalescer.untilTurnEnds(() => this.flush());
  readonly #senderIdle = new Signal();
  readonly #unstuck = new Signal();
  readonly #notifyUnstuck = (): void => this.#unstuck.notify();
  #lastBatchBytes = 0;

  constructor(broker: Broker, stuck: Set<QueueAccount>, blockChanged: () => void) {
    this.#stuck = stuck;
    this.#broker = broker;
    this.#budget = broker.budget;
    this.#blockChanged = blockChanged;
  }

  get isBlocked(): boolean {
    return this.#blocked.size > 0;
  }

  get pendingCommands(): number {
    return [...this.#byQueue.values()].reduce((count, sender) => count + sender.pendingCommands, 0);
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

  /** For messages that have passed the reader's gates long ago: what to wait for before asking again, if anything. */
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
      for (const queue of queues) this.#add(queue, message, traits, tag);
    }
  }

  charge(account: QueueAccount, bytes: number): void {
    account.take(bytes);
    if (account.isStuck) this.#stuck.add(account);
  }

  /** Sends the parcels that are still being filled. */
  flush(): void {
    for (const [batch, sender] of this.#filling) this.#dispatch(batch, sender);
  }

  /** Resolves when the queue has answered all that was published to it. */
  arrivedAt(queue: QueueClient): Promise<void> {
    return this.#senderIdle.until(() => !this.#byQueue.has(queue));
  }

  allArrived(): Promise<void> {
    return this.#senderIdle.until(() => this.#byQueue.size === 0);
  }

  async #spread(queues: readonly QueueClient[], message: Publication, traits: Traits, tag: number): Promise<void> {
    for (const queue of queues) {
      while (this.#budget.isSpent) await this.#budget.room();
      this.#add(queue, message, traits, tag);
    }
  }

  #add(queue: QueueClient, message: Publication, traits: Traits, tag: number): void {
    const { sizeBytes } = message;
    let sender = this.#byQueue.get(queue);
    let batch = sender?.batchFor(sizeBytes, traits);
    if (!sender || !batch) {
      sender = this.#senderFor(queue, traits);
      batch = this.#open(sender, traits, sizeBytes, tag);
    }
    batch.add(message, traits);
    if (tag > 0) batch.tags.add(tag);
    this.charge(sender.account, sizeBytes);
  }

  /** The queue's lane, with no open parcel of the message's priority. */
  #senderFor(queue: QueueClient, traits: Traits): QueueSender {
    const known = this.#byQueue.get(queue);
    const full = known?.batches[levelIn(queue, traits)];
    if (known && full) this.#dispatch(full, known);
    // That may have been answered at once, which ends an idle lane.
    const sender =
      this.#byQueue.get(queue) ?? new QueueSender(queue, this.#budget.open(queue), this.#broker.senderLimits);
    this.#byQueue.set(queue, sender);
    return sender;
  }

  #open(sender: QueueSender, traits: Traits, sizeBytes: number, tag: number): BatchBuilder {
    // A channel with one queue tends to fill each parcel like the last.
    const expectedBytes = Math.max(sizeBytes, this.#filling.size === 0 ? this.#lastBatchBytes : 0);
    const batch = new BatchBuilder(sender.queue, traits, this.#broker.chunks, expectedBytes);
    sender.batches[batch.level] = batch;
    this.#filling.set(batch, sender);
    this.#flushSoon.request();
    this.receipts?.opened(batch, tag);
    return batch;
  }

  #dispatch(batch: BatchBuilder, sender: QueueSender): void {
    const { receipts } = this;
    const { counters } = this.#broker;
    const count = batch.sizes.length;
    sender.batches[batch.level] = undefined;
    sender.pendingCommands++;
    sender.credit?.spend(count);
    this.#filling.delete(batch);
    this.#lastBatchBytes = count > 1 ? batch.sizeBytes : 0;
    counters.batchMessages.observe(count);
    if (!sender.queue.leader) sender.account.stick();

    let owedCredit = count;
    const handled = (): void => {
      sender.credit?.handled(owedCredit);
      sender.credit?.grant();
      owedCredit = 0;
      this.#review(sender);
    };
    batch.send(handled, (rejected) => {
      sender.pendingCommands--;
      counters.rejected += rejected.count;
      sender.account.giveBack(batch.sizeBytes);
      receipts?.answered(batch, rejected);
      handled();
    });
    this.#review(sender);
  }

  #review(sender: QueueSender): void {
    if (sender.isBlocked !== this.#blocked.has(sender)) {
      if (sender.isBlocked) this.#blocked.add(sender);
      else this.#blocked.delete(sender);
      this.#blockChanged();
    }
    if (sender.isIdle && this.#byQueue.get(sender.queue) === sender) {
      this.#byQueue.delete(sender.queue);
      this.#senderIdle.notify();
    }
  }
}
