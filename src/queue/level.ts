import type { Body } from "../log/body.ts";
import { assert } from "../platform/assert.ts";
import { type Batch, Fate } from "./batch.ts";

/** Each priority has ids of its own, so an id tells its level. Those of the lowest are small integers to V8. */
const IDS_PER_LEVEL = 2 ** 44;
const SNAPSHOT_BYTES_PER_BATCH = 32;
const READ_AHEAD_BYTES = 512 * 1024;

export function firstIdOf(priority: number): number {
  // A product with so large a factor is a float even when it is zero, and so would be every id counted from it.
  return priority === 0 ? 1 : priority * IDS_PER_LEVEL + 1;
}

export function priorityOf(id: number): number {
  return id < IDS_PER_LEVEL ? 0 : Math.floor(id / IDS_PER_LEVEL);
}

/** A queue's messages of one priority, ready or delivered, as batches in the order of their ids. */
export class Level {
  readonly priority: number;
  nextId: number;
  /** No message from this id on has been delivered. */
  horizon: number;
  count = 0;
  bodyBytes = 0;
  /** How many batches a snapshot holds. */
  loggedCount = 0;
  /** Roughly. */
  snapshotBytes = 0;
  readonly #release: (body: Body) => void;
  /** Emptied batches stay until they are half of the list, so that removing one shifts nothing. */
  #batches: Batch[] = [];
  #emptyCount = 0;

  constructor(priority: number, release: (body: Body) => void) {
    this.priority = priority;
    this.nextId = firstIdOf(priority);
    this.horizon = this.nextId;
    this.#release = release;
  }

  /** The live batches, from the one with `id` on. */
  *batchesFrom(id: number): Generator<Batch> {
    for (let i = this.#indexFrom(id); i < this.#batches.length; i++) {
      const batch = this.#batches[i] as Batch;
      if (batch.liveCount > 0) yield batch;
    }
  }

  /** The body of a message, which is not cached, and the next ones that are not. */
  bodiesToLoad(id: number): Body[] {
    const bodies: Body[] = [];
    let spanBytes = 0;
    for (const { body } of this.batchesFrom(id)) {
      spanBytes += body.sizeBytes;
      if (spanBytes > READ_AHEAD_BYTES && bodies.length > 0) break;
      if (!body.bytes) bodies.push(body);
    }
    return bodies;
  }

  add(batch: Batch): void {
    assert(batch.firstId >= (this.#batches.at(-1)?.endId ?? 0), "message ids only rise");
    this.#batches.push(batch);
    this.count += batch.liveCount;
    this.bodyBytes += batch.liveBytes();
    this.#countLogged(batch, 1);
  }

  /** The batch in which the message still lives. */
  find(id: number): Batch | undefined {
    const batch = this.#batches[this.#indexFrom(id)];
    return batch && batch.firstId <= id && batch.fateOf(id) !== Fate.gone ? batch : undefined;
  }

  /** Passes over ids that are not there. */
  remove(from: number, to: number): void {
    for (let i = this.#indexFrom(from); i < this.#batches.length; i++) {
      const batch = this.#batches[i] as Batch;
      if (batch.firstId >= to) break;
      if (batch.liveCount > 0) this.#removeFrom(batch, Math.max(from, batch.firstId), Math.min(to, batch.endId));
    }
    if (2 * this.#emptyCount > this.#batches.length) {
      this.#batches = this.#batches.filter((batch) => batch.liveCount > 0);
      this.#emptyCount = 0;
    }
  }

  clear(): void {
    this.remove(0, Number.MAX_SAFE_INTEGER);
  }

  /** Gives a batch's body away instead of releasing it. The level is good only for clearing after that. */
  surrender(firstId: number): Body | undefined {
    const batch = this.#batches[this.#indexFrom(firstId)];
    if (batch?.firstId !== firstId || batch.liveCount === 0) return undefined;
    batch.liveCount = 0;
    return batch.body;
  }

  #countLogged({ isLogged, sizes }: Batch, change: 1 | -1): void {
    if (!isLogged) return;
    this.loggedCount += change;
    this.snapshotBytes += change * (SNAPSHOT_BYTES_PER_BATCH + (typeof sizes === "number" ? 0 : 2 * sizes.length));
  }

  #removeFrom(batch: Batch, from: number, to: number): void {
    this.bodyBytes -= batch.liveBytes(from, to);
    this.count -= batch.liveCount;
    batch.remove(from, to);
    this.count += batch.liveCount;
    if (batch.liveCount > 0) return;
    this.#emptyCount++;
    this.#countLogged(batch, -1);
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
