import type { ChunkPool } from "../../platform/chunk-pool.ts";
import type { Clock } from "../../platform/clock.ts";
import type { Directory } from "../../platform/disk.ts";
import { Coalescer } from "../../primitives/coalescer.ts";
import { Fifo } from "../../primitives/fifo.ts";
import { Histogram } from "../../primitives/histogram.ts";
import { indexFile, type Segment } from "../segment.ts";
import type { SegmentIndex } from "../segment-index.ts";
import { Flush, type OpenSegment } from "./flush.ts";
import { SegmentFile } from "./segment-file.ts";
import { SyncTime } from "./sync-time.ts";

/** A flush takes no further record once it has this size. */
const FULL_FLUSH_BYTES = 4 * 1024 * 1024;

const MAX_PADDING_BYTES = 512 * 1024;

export interface WriterOptions {
  readonly directory: Directory;
  readonly clock: Clock;
  readonly segmentBytes: number;
}

export interface WriterStats {
  readonly syncSeconds: Histogram;
  readonly flushBytes: Histogram;
  readonly syncTime: SyncTime;
}

export interface WriterEvents {
  sealed(): void;
  failed(error: Error): void;
}

/** A finished segment whose index is still to be written. */
export interface Unsealed {
  readonly segment: Segment;
  readonly index: SegmentIndex;
}

/** Group commit: one write and one sync for whatever gathered during the last one. */
export class Writer {
  readonly stats: WriterStats;
  /** Appended and not yet synced, not counting the flush that is still gathering. */
  backlogBytes = 0;
  readonly #directory: Directory;
  readonly #clock: Clock;
  readonly #paddingBytes: number;
  readonly #events: WriterEvents;
  readonly #start: Coalescer;
  readonly #waiting = new Fifo<Flush>();
  readonly #chunks: ChunkPool;
  readonly #unsealed: Unsealed[];
  #gathering: Flush | undefined;
  #newest: Flush | undefined;
  #lastCalls: (() => void)[] = [];
  #file: SegmentFile | undefined;
  #running: Promise<void> | undefined;
  /** The next flush tends to be like the last. */
  #lastFlushBytes = 0;
  #isClosing = false;

  constructor(
    { directory, clock, segmentBytes }: WriterOptions,
    chunks: ChunkPool,
    unsealed: Unsealed[],
    events: WriterEvents,
  ) {
    this.stats = {
      syncSeconds: new Histogram([0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5]),
      flushBytes: new Histogram([256, 1024, 4096, 16_384, 65_536, 262_144, 1_048_576, 4_194_304]),
      syncTime: new SyncTime(clock),
    };
    this.#directory = directory;
    this.#clock = clock;
    this.#paddingBytes = Math.min(MAX_PADDING_BYTES, Math.floor(segmentBytes / 4));
    this.#chunks = chunks;
    this.#unsealed = unsealed;
    this.#events = events;
    this.#start = Coalescer.untilLoopTurns(clock, () => {
      // A failure leaves this set for good. After a failed sync nobody knows what the disk holds, so none is retried.
      this.#running ??= this.#runOnce().catch(events.failed);
    });
  }

  get unsyncedBytes(): number {
    return this.backlogBytes + (this.#gathering?.sizeBytes ?? 0);
  }

  /** The flush that the next record for `target` joins. */
  flushFor(target: OpenSegment): Flush {
    if (this.#gathering?.target === target && this.#gathering.sizeBytes < FULL_FLUSH_BYTES) return this.#gathering;
    this.endFlush();
    const flush = new Flush(target, this.#chunks, Math.min(this.#lastFlushBytes, FULL_FLUSH_BYTES));
    this.#gathering = flush;
    this.#newest = flush;
    this.#waiting.push(flush);
    if (!this.#running) this.#start.request();
    return flush;
  }

  /** Calls back, never at once, when all that has been appended so far is durable. */
  whenSynced(callback: () => void): void {
    if (this.#newest) this.#newest.waiters.push(callback);
    else void Promise.resolve().then(callback);
  }

  /** Calls back just before the next flush is closed: when the disk is free, and the sockets have been read. */
  beforeNextFlush(callback: () => void): void {
    this.#lastCalls.push(callback);
    if (!this.#running) this.#start.request();
  }

  /** Writes no more indexes, so the next start checks every byte of the segment that was open. */
  async close(): Promise<void> {
    this.#isClosing = true;
    await new Promise<void>((resolve) => this.whenSynced(resolve));
    await this.#running;
    await this.#file?.close();
  }

  /** The next record begins a new flush. */
  endFlush(): void {
    if (!this.#gathering) return;
    this.#lastFlushBytes = this.#gathering.copiedBytes;
    this.backlogBytes += this.#gathering.sizeBytes;
    this.#gathering = undefined;
  }

  async #runOnce(): Promise<void> {
    const lastCalls = this.#lastCalls;
    this.#lastCalls = [];
    for (const call of lastCalls) call();
    // A group appends what it was given in a microtask, and that must come before the flush is closed.
    await undefined;
    const flush = this.#waiting.shift();
    if (flush) await this.#commit(flush);
    if (this.#file?.needsPadding && !this.#isClosing) await this.#file.pad();
    this.#running = undefined;
    // Not at once, so that what the waiters set off still joins the next flush.
    if (this.#waiting.length > 0 || this.#lastCalls.length > 0) this.#start.request();
  }

  async #commit(flush: Flush): Promise<void> {
    if (flush === this.#gathering) this.endFlush();
    this.stats.syncTime.begin();
    await this.#write(flush);
    this.stats.syncTime.end();
    this.backlogBytes -= flush.sizeBytes;
    if (flush === this.#newest) this.#newest = undefined;
    for (const waiter of flush.waiters) waiter();
  }

  async #write(flush: Flush): Promise<void> {
    if (!this.#file || flush.number === 0) {
      await this.#file?.close();
      this.#file = await SegmentFile.create(this.#directory, flush.target, this.#paddingBytes);
    }
    const beganMs = this.#clock.nowMs();
    await this.#file.append(flush);
    this.stats.syncSeconds.observe((this.#clock.nowMs() - beganMs) / 1000);
    this.stats.flushBytes.observe(flush.sizeBytes);
    flush.target.segment.syncedBytes = flush.offset + flush.sizeBytes;
    if (flush.number === 0 && !this.#isClosing) await this.#sealAllBefore(flush.target);
  }

  /**
   * Writes the indexes of the finished segments. That waits until the next segment is durable, so if a restart finds
   * that the last segment has an index, it knows that a later one is lost.
   */
  async #sealAllBefore(next: OpenSegment): Promise<void> {
    const finished = this.#unsealed.splice(0);
    for (const { segment, index } of finished) {
      const file = await this.#directory.create(indexFile(segment.number));
      // Its bytes need no sync: a restart that finds the index damaged reads the segment instead.
      await file.write(index.finish(segment.number), 0);
      await file.close();
      segment.isSealed = true;
    }
    if (finished.length > 0) await this.#directory.sync();
    this.#unsealed.push(next);
    this.#events.sealed();
  }
}
