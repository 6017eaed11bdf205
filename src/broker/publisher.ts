import { AmqpError } from "../amqp/errors.ts";
import { checkExpiration } from "../amqp/expiration.ts";
import { PropertyScan } from "../amqp/properties.ts";
import type { BudgetShare } from "../flow/budget.ts";
import { Gather } from "../flow/gather.ts";
import type { Cause } from "../flow/holds.ts";
import { Signal } from "../flow/signal.ts";
import type { QueueClient } from "../groups/queue-client.ts";
import { shapeOf } from "../queue/batch.ts";
import type { IdRanges } from "../queue/id-ranges.ts";
import type { Caller } from "./caller.ts";
import type { Counters } from "./counters.ts";
import { Lane, Parcel } from "./lane.ts";
import type { Publication } from "./publication.ts";
import { Router } from "./router.ts";

/** Follows each message until all its queues have answered. */
export interface Receipts {
  /** Numbers a message that goes to this many queues. */
  expect(queueCount: number): number;
  /** `tag` is the first in the parcel. */
  opened(parcel: Parcel, tag: number): void;
  answered(parcel: Parcel, rejectedOffsets: IdRanges): void;
}

const scan = new PropertyScan();

/** Takes one channel's messages to their queues, in batches, and knows when a queue holds the channel back. */
export class Publisher {
  /** Set in confirm mode. */
  receipts: Receipts | undefined;
  hasPublished = false;
  readonly #caller: Caller;
  readonly #counters: Counters;
  readonly #budget: BudgetShare;
  readonly #blockChanged: () => void;
  readonly #router: Router;
  readonly #lanes = new Map<QueueClient, Lane>();
  readonly #filling = new Set<Lane>();
  readonly #blocked = new Set<Lane>();
  readonly #flushSoon: Gather = Gather.untilTurnEnds(() => this.flush());
  readonly #laneIdle = new Signal();
  #lastParcelBytes = 0;

  constructor(caller: Caller, budget: BudgetShare, blockChanged: () => void) {
    this.#caller = caller;
    this.#counters = caller.broker.counters;
    this.#budget = budget;
    this.#blockChanged = blockChanged;
    this.#router = new Router(caller.broker.groups, caller);
  }

  get isBlocked(): boolean {
    return this.#blocked.size > 0;
  }

  get blockedBy(): Cause | undefined {
    const [oldest] = this.#blocked;
    return oldest?.cause;
  }

  /** Answers whether the message has a queue to go to. */
  publish(message: Publication): boolean {
    const { bytes, start, end } = message.properties;
    scan.scan(bytes, start, end);
    if (scan.expirationAt !== -1) checkExpiration(bytes, scan.expirationAt);
    if (scan.userIdAt !== -1) this.#checkUserId(bytes, scan.userIdAt);
    const queues = this.#router.route(message, scan);
    const tag = this.receipts?.expect(queues.length) ?? 0;
    const { persistent } = scan;
    for (const queue of queues) this.#add(queue, message, persistent, tag);
    this.hasPublished = true;
    this.#counters.received++;
    this.#counters.routed += queues.length;
    this.#counters.messageBytes.observe(message.body.length);
    return queues.length > 0;
  }

  /** Sends the parcels that are still being filled. */
  flush(): void {
    for (const lane of this.#filling) this.#send(lane);
  }

  /** Resolves when the queue has answered all that was published to it. */
  arrivedAt(queue: QueueClient): Promise<void> {
    return this.#laneIdle.until(() => !this.#lanes.has(queue));
  }

  allArrived(): Promise<void> {
    return this.#laneIdle.until(() => this.#lanes.size === 0);
  }

  #add(queue: QueueClient, message: Publication, persistent: boolean, tag: number): void {
    const { sizeBytes } = message;
    const isLogged = queue.record.durable && (persistent || queue.record.type === "quorum");
    const lane = this.#lanes.get(queue);
    const parcel = (lane?.takes(sizeBytes, isLogged) && lane.parcel) || this.#open(queue, isLogged, sizeBytes, tag);
    parcel.add(message);
    if (tag > 0) parcel.tags.add(tag);
    this.#budget.take(sizeBytes);
  }

  #open(queue: QueueClient, isLogged: boolean, sizeBytes: number, tag: number): Parcel {
    const full = this.#lanes.get(queue);
    if (full?.parcel) this.#send(full);
    // That may have been answered at once, which ends an idle lane.
    const lane = this.#lanes.get(queue) ?? new Lane(queue, this.#caller.broker.laneTerms);
    this.#lanes.set(queue, lane);
    // A channel with one queue tends to fill each parcel like the last.
    lane.parcel = new Parcel(isLogged, Math.max(sizeBytes, this.#filling.size === 0 ? this.#lastParcelBytes : 0));
    this.#filling.add(lane);
    this.#flushSoon.request();
    this.receipts?.opened(lane.parcel, tag);
    return lane.parcel;
  }

  #send(lane: Lane): void {
    const parcel = lane.parcel as Parcel;
    const { receipts } = this;
    const shape = shapeOf(parcel.sizes);
    const bytes = parcel.out.filled;
    lane.parcel = undefined;
    lane.pendingCommands++;
    lane.credit?.spend(shape.count);
    this.#filling.delete(lane);
    this.#lastParcelBytes = shape.count > 1 ? bytes.length : 0;
    this.#counters.batchMessages.observe(shape.count);

    let owedCredit = shape.count;
    const handled = (): void => {
      lane.credit?.handled(owedCredit);
      lane.credit?.grant();
      owedCredit = 0;
      this.#review(lane);
    };
    const answered = (rejected: IdRanges): void => {
      lane.pendingCommands--;
      this.#counters.rejected += rejected.count;
      this.#budget.giveBack(bytes.length);
      receipts?.answered(parcel, rejected);
      handled();
    };
    lane.queue.enqueue({ bytes, shape, isLogged: parcel.isLogged, handled, answered });
    this.#review(lane);
  }

  #review(lane: Lane): void {
    if (lane.isBlocked !== this.#blocked.has(lane)) {
      if (lane.isBlocked) this.#blocked.add(lane);
      else this.#blocked.delete(lane);
      this.#blockChanged();
    }
    if (lane.isIdle && this.#lanes.get(lane.queue) === lane) {
      this.#lanes.delete(lane.queue);
      this.#laneIdle.notify();
    }
  }

  #checkUserId(bytes: Buffer, at: number): void {
    const claimed = bytes.toString("utf8", at + 1, at + 1 + (bytes[at] as number));
    const { name, tags } = this.#caller.user;
    if (claimed === name || tags.includes("impersonator")) return;
    throw new AmqpError(
      "PRECONDITION_FAILED",
      `user_id property set to '${claimed}' but authenticated user was '${name}'`,
    );
  }
}
