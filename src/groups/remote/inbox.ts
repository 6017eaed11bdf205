import type { FairPool } from "../../flow/pools/fair-pool.ts";
import { forSize } from "../../flow/pools/pools.ts";
import { Fifo } from "../../primitives/fifo.ts";
import { IdRanges } from "../../primitives/ids/id-ranges.ts";
import type { IdSet } from "../../primitives/ids/id-set.ts";
import type { Consumer } from "../../queue/leader/consumers/consumer.ts";
import { MessageView } from "../../queue/message/layout.ts";
import { type Allowance, NO_ALLOWANCE } from "./protocol.ts";
import { type InboxOwner, OWN_BYTES, Window, type WindowPool } from "./window.ts";

interface DeliveryChunk {
  readonly ids: number[];
  readonly bytes: Buffer;
  readonly redelivered: boolean;
  passedCount: number;
  passedBytes: number;
  /** The pool that counts this chunk, if it ends with a large message that went beyond the window. */
  readonly pool: FairPool | undefined;
}

export interface Unpassed {
  readonly fresh: IdRanges;
  readonly redelivered: IdRanges;
}

interface Owner extends InboxOwner {
  readonly held: IdSet;
}

const view = new MessageView();

/** What a leader on another node has sent for one consumer, until that consumer has room for it. */
export class Inbox {
  readonly number: number;
  readonly consumer: Consumer;
  readonly window: Window;
  readonly #owner: Owner;
  readonly #pool: WindowPool;
  readonly #chunks = new Fifo<DeliveryChunk>();
  readonly #passed = { count: 0, bytes: 0 };
  #receivedBytes = 0;
  #told: Allowance = NO_ALLOWANCE;

  /** `markForUpdate` is called when the window has shrunk, which the leader must be told of. */
  constructor(number: number, consumer: Consumer, owner: Owner, pool: WindowPool, markForUpdate: () => void) {
    this.number = number;
    this.consumer = consumer;
    this.#owner = owner;
    this.#pool = pool;
    this.window = new Window(pool, {
      waitingBytes: () => this.#receivedBytes - this.#passed.bytes,
      shrunk: markForUpdate,
    });
  }

  /**
   * Whether messages wait here for prefetch. The consumers of a channel are each granted all of the channel's shared
   * prefetch, so another may have used it first. Or the client has taken its link's credit back.
   */
  get isKeptOut(): boolean {
    return this.#chunks.length > 0 && this.consumer.stall === "prefetch";
  }

  /** Passes on what the consumer has room for, and keeps the rest. */
  receive(ranges: IdRanges, bytes: Buffer, redelivered: boolean): void {
    const ids: number[] = [];
    ranges.forEachId((id) => void ids.push(id));
    this.#receivedBytes += bytes.length;
    const overruns = this.#receivedBytes - this.#passed.bytes > this.window.bytes + OWN_BYTES;
    const pool = overruns ? forSize(this.#pool.overruns, lastBodyBytes(bytes)) : undefined;
    pool?.take(this.#owner, bytes.length);
    this.#chunks.push({ ids, bytes, redelivered, passedCount: 0, passedBytes: 0, pool });
    this.pass();
    if (pool && this.#chunks.length > 0) this.#pool.overran(this.#owner);
  }

  pass(): void {
    const bytesBefore = this.#passed.bytes;
    for (let chunk = this.#chunks.first; chunk; chunk = this.#chunks.first) {
      view.moveTo(chunk.bytes, chunk.passedBytes);
      if (this.consumer.room(view.end - view.bodyAt || 1) === 0) break;
      const id = chunk.ids[chunk.passedCount++] as number;
      chunk.passedBytes = view.end;
      if (chunk.passedCount === chunk.ids.length) this.#shift();
      this.#passed.count++;
      this.#passed.bytes += view.end - view.start;
      this.#owner.held.add(id);
      this.consumer.deliver(id, view, chunk.redelivered);
    }
    if (this.#passed.bytes > bytesBefore) this.window.drained(this.#passed.bytes - bytesBefore);
  }

  /** Returns how much the leader may have sent by now, unless that is too little a change to tell it of. */
  newAllowance(maxBodyBytes: number): Allowance | undefined {
    const allowance = {
      count: this.#passed.count + (this.consumer.promiseRoom?.() ?? this.consumer.room(1)),
      bytes: this.#passed.bytes + this.window.bytes,
      maxBodyBytes,
    };
    const gainBytes = allowance.bytes - this.#told.bytes;
    const isAlike = allowance.count === this.#told.count && maxBodyBytes === this.#told.maxBodyBytes;
    // While no message may go beyond the window, a large one needs all of it, so every gain is news.
    const leastGainBytes = maxBodyBytes === OWN_BYTES ? 1 : this.window.bytes / 4;
    if (isAlike && gainBytes >= 0 && gainBytes < leastGainBytes) return undefined;
    this.#told = allowance;
    return allowance;
  }

  takeUnpassed(): Unpassed {
    const unpassed = { fresh: new IdRanges(), redelivered: new IdRanges() };
    for (let chunk = this.#shift(); chunk; chunk = this.#shift()) {
      const ids = chunk.redelivered ? unpassed.redelivered : unpassed.fresh;
      for (const id of chunk.ids.slice(chunk.passedCount)) ids.add(id);
      // The leader has counted them as sent, so they must count as passed, or the allowance would shrink for good.
      this.#passed.count += chunk.ids.length - chunk.passedCount;
      this.#passed.bytes += chunk.bytes.length - chunk.passedBytes;
    }
    return unpassed;
  }

  /** Gives its memory back to the pools, and returns the messages that the consumer never got. */
  close(): Unpassed {
    this.window.close();
    return this.takeUnpassed();
  }

  #shift(): DeliveryChunk | undefined {
    const chunk = this.#chunks.shift();
    chunk?.pool?.release(this.#owner, chunk.bytes.length);
    return chunk;
  }
}

function lastBodyBytes(messages: Buffer): number {
  view.moveTo(messages, 0);
  while (view.end < messages.length) view.moveTo(messages, view.end);
  return view.end - view.bodyAt;
}
