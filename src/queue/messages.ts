import type { Body } from "../log/body.ts";
import { assert } from "../platform/assert.ts";
import type { Batch } from "./batch.ts";

/** The messages of a queue, ready or delivered, as batches in the order of their ids. */
export class Messages {
  count = 0;
  bodyBytes = 0;
  readonly #release: (body: Body) => void;
  /** Emptied batches stay until they are half of the list, so that removing one shifts nothing. */
  #batches: Batch[] = [];
  #emptyCount = 0;
  #loggedCount = 0;

  constructor(release: (body: Body) => void) {
    this.#release = release;
  }

  /** How many batches a snapshot holds. */
  get loggedCount(): number {
    return this.#loggedCount;
  }

  get batches(): Batch[] {
    return this.#batches.filter((batch) => batch.liveCount > 0);
  }

  /** The live batches, from the one with `id` on. */
  *batchesFrom(id: number): Generator<Batch> {
    for (let i = this.#indexFrom(id); i < this.#batches.length; i++) {
      const batch = this.#batches[i] as Batch;
      if (batch.liveCount > 0) yield batch;
    }
  }

  add(batch: Batch): void {
    assert(batch.firstId >= (this.#batches.at(-1)?.endId ?? 0), "message ids only rise");
    this.#batches.push(batch);
    this.count += batch.count;
    this.bodyBytes += batch.liveBytes();
    if (batch.isLogged) this.#loggedCount++;
  }

  /** The batch in which the message still lives. */
  find(id: number): Batch | undefined {
    const batch = this.#batches[this.#indexFrom(id)];
    return batch && batch.firstId <= id && batch.has(id) ? batch : undefined;
  }

  /** Passes over ids that are not there. */
  remove(from: number, to: number): void {
    for (let i = this.#indexFrom(from); i < this.#batches.length; i++) {
      const batch = this.#batches[i] as Batch;
      if (batch.firstId >= to) break;
      if (batch.liveCount > 0) this.#removeFrom(batch, Math.max(from, batch.firstId), Math.min(to, batch.endId));
    }
    if (2 * this.#emptyCount > this.#batches.length) {
      this.#batches = this.batches;
      this.#emptyCount = 0;
    }
  }

  clear(): void {
    this.remove(0, Number.MAX_SAFE_INTEGER);
  }

  #removeFrom(batch: Batch, from: number, to: number): void {
    this.bodyBytes -= batch.liveBytes(from, to);
    this.count -= batch.liveCount;
    batch.remove(from, to);
    this.count += batch.liveCount;
    if (batch.liveCount > 0) return;
    this.#emptyCount++;
    if (batch.isLogged) this.#loggedCount--;
    this.#release(batch.body);
  }

  /** The first batch that ends after `id`. */
  #indexFrom(id: number): number {
    let low = 0;
    let high = this.#batches.length;
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((this.#batches[middle] as Batch).endId <= id) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
