import type { Log } from "../../log/log.ts";
import type { Clock } from "../../platform/clock.ts";
import { Coalescer } from "../../primitives/coalescer.ts";

/** A page, as the cache sees it. */
export interface Evictable {
  /** In the units of `Batch.weight`. */
  readonly weight: number;
  /** Evicts the page, unless it is in use or has been used since the last try. Returns whether it did. */
  tryEvict(): boolean;
}

/** The records of batches get about half as much memory as their bodies do. */
const CACHE_BYTES_PER_WEIGHT = 512;
/** Pages and their cache shrink with the segments, so that a small log works just as a large one does. */
const SEGMENT_BYTES_PER_WEIGHT = 256;
const PAGES_IN_CACHE = 1024;
const MIN_PAGE_WEIGHT = 4;

/** Bounds the pages that the queues of a node have in memory. The one that was used longest ago goes first. */
export class PageCache {
  readonly log: Log;
  readonly clock: Clock;
  /** A page could not be read, and the node must stop. */
  readonly failed: (error: Error) => void;
  /** The weight at which a page of a short queue is full. */
  readonly pageWeight: number;
  weight = 0;
  readonly #limit: number;
  readonly #pages = new Set<Evictable>();
  /** Never at once, so that a batch that was just found stays in memory for the rest of the turn. */
  readonly #trimSoon: Coalescer;

  constructor({ log, clock, failed }: Pick<PageCache, "log" | "clock" | "failed">) {
    const { cacheBytes, segmentBytes } = log;
    this.clock = clock;
    this.failed = failed;
    this.log = log;
    this.#limit = Math.min(cacheBytes / CACHE_BYTES_PER_WEIGHT, segmentBytes / SEGMENT_BYTES_PER_WEIGHT);
    this.pageWeight = Math.max(MIN_PAGE_WEIGHT, Math.floor(this.#limit / PAGES_IN_CACHE));
    this.#trimSoon = Coalescer.untilLoopTurns(clock, () => this.#trim());
  }

  has(page: Evictable): boolean {
    return this.#pages.has(page);
  }

  /** The page has just gained `gainedWeight`. */
  add(page: Evictable, gainedWeight: number): void {
    const { size } = this.#pages;
    this.weight += this.#pages.add(page).size > size ? page.weight : gainedWeight;
    if (this.weight > this.#limit) this.#trimSoon.request();
  }

  delete(page: Evictable): void {
    if (this.#pages.delete(page)) this.weight -= page.weight;
  }

  #trim(): void {
    let triesLeft = 2 * this.#pages.size;
    for (const page of this.#pages) {
      if (this.weight <= this.#limit || triesLeft-- === 0) return;
      if (page.tryEvict()) continue;
      this.#pages.delete(page);
      this.#pages.add(page);
    }
  }
}
