import { Fifo } from "../flow/fifo.ts";
import type { Consumer } from "../queue/consumers.ts";
import { IdRanges } from "../queue/id-ranges.ts";
import type { IdSet } from "../queue/id-set.ts";
import { MessageView } from "../queue/message-layout.ts";
import type { Allowance } from "./protocol.ts";
import { Window, type WindowPool } from "./window.ts";

interface Parcel {
  readonly ids: number[];
  readonly bytes: Buffer;
  readonly redelivered: boolean;
  passedCount: number;
  passedBytes: number;
}

export interface Unpassed {
  readonly fresh: IdRanges;
  readonly redelivered: IdRanges;
}

const view = new MessageView();

/** What a leader on another node has sent for one consumer, until that consumer has room for it. */
export class Inbox {
  readonly number: number;
  readonly consumer: Consumer;
  readonly window: Window;
  readonly #held: IdSet;
  readonly #parcels = new Fifo<Parcel>();
  readonly #passed = { count: 0, bytes: 0 };
  #receivedBytes = 0;
  #told: Allowance = { count: 0, bytes: 0 };

  /** `stir` is called when there is a new allowance that the consumer has not caused. */
  constructor(number: number, consumer: Consumer, held: IdSet, pool: WindowPool, stir: () => void) {
    this.number = number;
    this.consumer = consumer;
    this.#held = held;
    this.window = new Window(pool, { waitingBytes: () => this.#receivedBytes - this.#passed.bytes, shrunk: stir });
  }

  /** The consumers of a channel are each allowed all of their shared prefetch, and another may have used it first. */
  get isKeptOut(): boolean {
    return this.#parcels.length > 0 && this.consumer.stall === "prefetch";
  }

  add(ranges: IdRanges, bytes: Buffer, redelivered: boolean): void {
    const ids: number[] = [];
    ranges.forEachId((id) => void ids.push(id));
    this.#receivedBytes += bytes.length;
    this.#parcels.push({ ids, bytes, redelivered, passedCount: 0, passedBytes: 0 });
  }

  pass(): void {
    const bytesBefore = this.#passed.bytes;
    for (let parcel = this.#parcels.first; parcel && this.consumer.room(1) > 0; parcel = this.#parcels.first) {
      const id = parcel.ids[parcel.passedCount++] as number;
      view.moveTo(parcel.bytes, parcel.passedBytes);
      parcel.passedBytes = view.end;
      if (parcel.passedCount === parcel.ids.length) this.#parcels.shift();
      this.#passed.count++;
      this.#passed.bytes += view.end - view.start;
      this.#held.add(id);
      this.consumer.deliver(id, view, parcel.redelivered);
    }
    if (this.#passed.bytes > bytesBefore) this.window.drained(this.#passed.bytes - bytesBefore);
  }

  /** What the leader may have sent by now, if that is news to it. */
  newAllowance(): Allowance | undefined {
    const allowance = {
      count: this.#passed.count + (this.consumer.promiseRoom?.() ?? this.consumer.room(1)),
      bytes: this.#passed.bytes + this.window.bytes,
    };
    const gainBytes = allowance.bytes - this.#told.bytes;
    if (allowance.count === this.#told.count && gainBytes >= 0 && gainBytes < this.window.bytes / 4) return undefined;
    this.#told = allowance;
    return allowance;
  }

  takeUnpassed(): Unpassed {
    const unpassed = { fresh: new IdRanges(), redelivered: new IdRanges() };
    for (let parcel = this.#parcels.shift(); parcel; parcel = this.#parcels.shift()) {
      const ids = parcel.redelivered ? unpassed.redelivered : unpassed.fresh;
      for (const id of parcel.ids.slice(parcel.passedCount)) ids.add(id);
      // The leader has counted them as sent.
      this.#passed.count += parcel.ids.length - parcel.passedCount;
      this.#passed.bytes += parcel.bytes.length - parcel.passedBytes;
    }
    return unpassed;
  }
}
