import { Fifo } from "../flow/fifo.ts";
import type { Body } from "../log/body.ts";
import { assert } from "../platform/assert.ts";
import type { Batch } from "./batch.ts";
import { IdHeap } from "./id-heap.ts";
import { IdRanges } from "./id-ranges.ts";
import type { Messages } from "./messages.ts";

const READ_AHEAD_BYTES = 512 * 1024;

/** The messages that wait for a consumer, in the order they will go: those that came back, then the fresh ones. */
export class ReadyList {
  count = 0;
  bodyBytes = 0;
  readonly #messages: Messages;
  readonly #returned = new IdHeap();
  readonly #fresh = new Fifo<Batch>();
  #freshId: number;

  /** Whatever lies under `horizon` may have been delivered, so it counts as held until it is put back. */
  constructor(messages: Messages, horizon: number) {
    this.#messages = messages;
    this.#freshId = horizon;
    for (const batch of messages.batches) if (batch.endId > horizon) this.add(batch);
  }

  /** No message from this id on has left the list. */
  get freshId(): number {
    return this.#freshId;
  }

  get isHeadReturned(): boolean {
    return this.#returned.size > 0;
  }

  get headId(): number {
    return this.#returned.lowest ?? this.#freshId;
  }

  get headBatch(): Batch {
    const batch = this.isHeadReturned ? this.#messages.find(this.headId) : this.#fresh.first;
    assert(batch, "a list with a count has a head");
    return batch;
  }

  add(batch: Batch): void {
    const from = Math.max(batch.firstId, this.#freshId);
    if (from === batch.firstId) this.count += batch.liveCount;
    else for (let id = from; id < batch.endId; id++) if (batch.has(id)) this.count++;
    this.bodyBytes += batch.liveBytes(from);
    this.#fresh.push(batch);
    this.#skipGone();
  }

  putBack(id: number): void {
    const batch = this.#messages.find(id);
    if (!batch) return;
    this.#returned.push(id);
    this.count++;
    this.bodyBytes += batch.sizeOf(id);
  }

  /** Takes out the head, which is in `batch`. */
  shift(batch: Batch): void {
    this.count--;
    this.bodyBytes -= batch.sizeOf(this.headId);
    if (this.isHeadReturned) {
      this.#returned.pop();
    } else {
      this.#freshId++;
      this.#skipGone();
    }
  }

  takeAll(): IdRanges {
    const ids = new IdRanges();
    for (; this.isHeadReturned; this.#returned.pop()) ids.add(this.headId);
    const from = this.#freshId;
    for (let batch = this.#fresh.shift(); batch; batch = this.#fresh.shift()) this.#freshId = batch.endId;
    if (from < this.#freshId) ids.addRange(from, this.#freshId);
    this.count = 0;
    this.bodyBytes = 0;
    return ids;
  }

  /** The head's body, which is not cached, and the next ones that are not. */
  bodiesToLoad(): Body[] {
    const bodies = new Set([this.headBatch.body]);
    let spanBytes = 0;
    for (const { body } of this.#messages.batchesFrom(this.headId)) {
      spanBytes += body.sizeBytes;
      if (spanBytes > READ_AHEAD_BYTES) break;
      if (!body.bytes) bodies.add(body);
    }
    return [...bodies];
  }

  #skipGone(): void {
    for (let batch = this.#fresh.first; batch; batch = this.#fresh.first) {
      if (this.#freshId < batch.firstId) this.#freshId = batch.firstId;
      while (this.#freshId < batch.endId && !batch.has(this.#freshId)) this.#freshId++;
      if (this.#freshId < batch.endId) return;
      this.#fresh.shift();
    }
  }
}
