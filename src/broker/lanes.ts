import type { Budget, Tab } from "../flow/budget.ts";
import { Gather } from "../flow/gather.ts";
import type { Cause } from "../flow/holds.ts";
import { Signal } from "../flow/signal.ts";
import type { QueueClient } from "../groups/queue-client.ts";
import type { IdRanges } from "../queue/id-ranges.ts";
import type { Broker } from "./broker.ts";
import { Lane } from "./lane.ts";
import { levelIn, Parcel, type Traits } from "./parcel.ts";
import type { Publication } from "./publication.ts";

/** Follows each message until all its queues have answered. */
export interface Receipts {
  /** Numbers a message that goes to this many queues, or answers 0. */
  expect(queueCount: number): number;
  /** `tag` is the first in the parcel. */
  opened(parcel: Parcel, tag: number): void;
  answered(parcel: Parcel, rejectedOffsets: IdRanges): void;
}

/** Takes one channel's messages to their queues, in batches, and knows when a queue holds the channel back. */
export class Lanes {
  receipts: Receipts | undefined;
  /** Set while a message is on its way to more queues than the budget covers at once. No other may follow yet. */
  spreading: Promise<void> | undefined;
  readonly #broker: Broker;
  readonly #budget: Budget;
  readonly #blockChanged: () => void;
  readonly #byQueue = new Map<QueueClient, Lane>();
  readonly #filling = new Map<Parcel, Lane>();
  readonly #blocked = new Set<Lane>();
  readonly #stuck: Set<Tab>;
  readonly #flushSoon: Gather = Gather.untilTurnEnds(() => this.flush());
  readonly #laneIdle = new Signal();
  readonly #unstuck = new Signal();
  readonly #notifyUnstuck = (): void => this.#unstuck.notify();
  #lastParcelBytes = 0;

  constructor(broker: Broker, stuck: Set<Tab>, blockChanged: () => void) {
    this.#stuck = stuck;
    this.#broker = broker;
    this.#budget = broker.budget;
    this.#blockChanged = blockChanged;
  }

  get isBlocked(): boolean {
    return this.#blocked.size > 0;
  }

  get pendingCommands(): number {
    return [...this.#byQueue.values()].reduce((count, lane) => count + lane.pendingCommands, 0);
  }

  get blockedBy(): Cause | undefined {
    const [oldest] = this.#blocked;
    return oldest?.cause;
  }

  /** A stuck queue stops its senders at once, without waiting for them to use up their credit. */
  gate(wake: () => void): Cause | undefined {
    if (this.#stuck.size === 0) return undefined;
    for (const tab of this.#stuck) {
      const cause = tab.gate(wake);
      if (cause) return cause;
      this.#stuck.delete(tab);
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

  charge(tab: Tab, bytes: number): void {
    tab.take(bytes);
    if (tab.isStuck) this.#stuck.add(tab);
  }

  /** Sends the parcels that are still being filled. */
  flush(): void {
    for (const [parcel, lane] of this.#filling) this.#dispatch(parcel, lane);
  }

  /** Resolves when the queue has answered all that was published to it. */
  arrivedAt(queue: QueueClient): Promise<void> {
    return this.#laneIdle.until(() => !this.#byQueue.has(queue));
  }

  allArrived(): Promise<void> {
    return this.#laneIdle.until(() => this.#byQueue.size === 0);
  }

  async #spread(queues: readonly QueueClient[], message: Publication, traits: Traits, tag: number): Promise<void> {
    for (const queue of queues) {
      while (this.#budget.isSpent) await this.#budget.room();
      this.#add(queue, message, traits, tag);
    }
  }

  #add(queue: QueueClient, message: Publication, traits: Traits, tag: number): void {
    const { sizeBytes } = message;
    let lane = this.#byQueue.get(queue);
    let parcel = lane?.parcelFor(sizeBytes, traits);
    if (!lane || !parcel) {
      lane = this.#freeLane(queue, traits);
      parcel = this.#open(lane, traits, sizeBytes, tag);
    }
    parcel.add(message, traits);
    if (tag > 0) parcel.tags.add(tag);
    this.charge(lane.tab, sizeBytes);
  }

  /** The queue's lane, with no open parcel of the message's priority. */
  #freeLane(queue: QueueClient, traits: Traits): Lane {
    const known = this.#byQueue.get(queue);
    const full = known?.parcels[levelIn(queue, traits)];
    if (known && full) this.#dispatch(full, known);
    // That may have been answered at once, which ends an idle lane.
    const lane = this.#byQueue.get(queue) ?? new Lane(queue, this.#budget.open(queue), this.#broker.laneTerms);
    this.#byQueue.set(queue, lane);
    return lane;
  }

  #open(lane: Lane, traits: Traits, sizeBytes: number, tag: number): Parcel {
    // A channel with one queue tends to fill each parcel like the last.
    const expectedBytes = Math.max(sizeBytes, this.#filling.size === 0 ? this.#lastParcelBytes : 0);
    const parcel = new Parcel(lane.queue, traits, this.#broker.chunks, expectedBytes);
    lane.parcels[parcel.level] = parcel;
    this.#filling.set(parcel, lane);
    this.#flushSoon.request();
    this.receipts?.opened(parcel, tag);
    return parcel;
  }

  #dispatch(parcel: Parcel, lane: Lane): void {
    const { receipts } = this;
    const { counters } = this.#broker;
    const count = parcel.sizes.length;
    lane.parcels[parcel.level] = undefined;
    lane.pendingCommands++;
    lane.credit?.spend(count);
    this.#filling.delete(parcel);
    this.#lastParcelBytes = count > 1 ? parcel.sizeBytes : 0;
    counters.batchMessages.observe(count);
    if (!lane.queue.leader) lane.tab.stick();

    let owedCredit = count;
    const handled = (): void => {
      lane.credit?.handled(owedCredit);
      lane.credit?.grant();
      owedCredit = 0;
      this.#review(lane);
    };
    parcel.send(handled, (rejected) => {
      lane.pendingCommands--;
      counters.rejected += rejected.count;
      lane.tab.giveBack(parcel.sizeBytes);
      receipts?.answered(parcel, rejected);
      handled();
    });
    this.#review(lane);
  }

  #review(lane: Lane): void {
    if (lane.isBlocked !== this.#blocked.has(lane)) {
      if (lane.isBlocked) this.#blocked.add(lane);
      else this.#blocked.delete(lane);
      this.#blockChanged();
    }
    if (lane.isIdle && this.#byQueue.get(lane.queue) === lane) {
      this.#byQueue.delete(lane.queue);
      this.#laneIdle.notify();
    }
  }
}
