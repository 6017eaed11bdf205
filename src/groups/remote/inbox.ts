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
  /** Which counts it, if it ends with a large message that overran the window. */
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

  /** `stir` is called when there is a new allowance that the consumer has not caused. */
  constructor(number: number, consumer: Consumer, owner: Owner, pool: WindowPool, stir: () => void) {
    this.number = number;
    this.consumer = consumer;
    this.#owner = owner;
    this.#pool = pool;
    this.window = new Window(pool, { waitingBytes: () => this.#receivedBytes - this.#passed.bytes, shrunk: stir });
  }

  /** The consumers of a channel are each allowed all of their shared prefetch, and another may have used it first. */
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

  /** What the leader may have sent by now, if that is news to it. */
  newAllowance(maxBodyBytes: number): Allowance | undefined {
    const allowance = {
      count: this.#passed.count + (this.consumer.promiseRoom?.() ?? this.consumer.room(1)),
      bytes: this.#passed.bytes + this.window.bytes,
      maxBodyBytes,
    };
    const gainBytes = allowance.bytes - this.#told.bytes;
    const isAlike = allowance.count === this.#told.count && maxBodyBytes === this.#told.maxBodyBytes;
    // A message that may not overrun the window needs all of it.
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
      // The leader has counted them as sent.
      this.#passed.count += chunk.ids.length - chunk.passedCount;
      this.#passed.bytes += chunk.bytes.length - chunk.passedBytes;
    }
    return unpassed;
  }

  /** Gives back all that it has of the pools, and returns what the consumer never got. */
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
