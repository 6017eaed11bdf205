import { Fifo } from "../flow/fifo.ts";
import { assert } from "../platform/assert.ts";
import { type Batch, Fate } from "./batch.ts";
import type { Horizon } from "./horizon.ts";
import { IdHeap } from "./id-heap.ts";
import type { IdRanges } from "./id-ranges.ts";
import { IdSet } from "./id-set.ts";
import type { Level } from "./level.ts";

/** The messages of one priority that wait for a consumer, in their order: those that came back, then the fresh ones. */
export class ReadyList {
  readonly level: Level;
  readonly horizon: Horizon;
  count = 0;
  bodyBytes = 0;
  readonly #returned = new IdHeap();
  readonly #fresh = new Fifo<Batch>();
  #freshId: number;
  /** Those of the returned that no client has had. */
  #unseen: IdSet | undefined;

  /** Whatever lies under the horizon may have been delivered, so it counts as held until it is put back. */
  constructor(level: Level, horizon: Horizon) {
    this.level = level;
    this.horizon = horizon;
    this.#freshId = level.horizon;
  }

  /** No message from this id on has left the list. */
  get freshId(): number {
    return this.#freshId;
  }

  get isHeadReturned(): boolean {
    return this.#returned.size > 0;
  }

  get isHeadRedelivered(): boolean {
    return this.isHeadReturned && !this.#unseen?.has(this.headId);
  }

  get headId(): number {
    return this.#returned.lowest ?? this.#freshId;
  }

  get headBatch(): Batch {
    const batch = this.isHeadReturned ? this.level.find(this.headId) : this.#fresh.first;
    assert(batch, "a list with a count has a head");
    return batch;
  }

  add(batch: Batch): void {
    if (batch.isPristine && batch.firstId >= this.#freshId) {
      this.count += batch.count;
      this.bodyBytes += batch.liveBytes();
    } else {
      for (let id = Math.max(batch.firstId, this.#freshId); id < batch.endId; id++) {
        if (batch.fateOf(id) === Fate.open) this.#countIn(batch, id);
      }
    }
    this.#fresh.push(batch);
    this.#skipClosed();
  }

  putBack(batch: Batch, id: number): void {
    this.#returned.push(id);
    this.#countIn(batch, id);
  }

  markUnseen(id: number): void {
    this.#unseen ??= new IdSet();
    this.#unseen.add(id);
  }

  /** Takes out the head, which is in `batch`. */
  shift(batch: Batch): void {
    this.count--;
    this.bodyBytes -= batch.sizeOf(this.headId);
    if (this.isHeadReturned) {
      this.#unseen?.delete(this.headId);
      this.#returned.pop();
    } else {
      this.#freshId++;
      this.#skipClosed();
    }
  }

  takeAll(ids: IdRanges): void {
    for (; this.isHeadReturned; this.#returned.pop()) ids.add(this.headId);
    this.#unseen = undefined;
    let from = this.#freshId;
    for (let batch = this.#fresh.shift(); batch; batch = this.#fresh.shift()) {
      this.#freshId = batch.endId;
      if (batch.isPristine) continue;
      // The ranges may cover what is gone, but no dead letter that waits among the ready messages.
      for (let id = Math.max(from, batch.firstId); id < batch.endId; id++) {
        if (batch.fateOf(id) !== Fate.overflowed) continue;
        if (from < id) ids.addRange(from, id);
        from = id + 1;
      }
    }
    if (from < this.#freshId) ids.addRange(from, this.#freshId);
    this.count = 0;
    this.bodyBytes = 0;
  }

  #countIn(batch: Batch, id: number): void {
    this.count++;
    this.bodyBytes += batch.sizeOf(id);
  }

  #skipClosed(): void {
    for (let batch = this.#fresh.first; batch; batch = this.#fresh.first) {
      if (this.#freshId < batch.firstId) this.#freshId = batch.firstId;
      while (this.#freshId < batch.endId && batch.fateOf(this.#freshId) !== Fate.open) this.#freshId++;
      if (this.#freshId < batch.endId) return;
      this.#fresh.shift();
    }
  }
}
