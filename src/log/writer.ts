import type { ChunkPool } from "../platform/chunk-pool.ts";
import type { Clock } from "../platform/clock.ts";
import type { Directory, WritableFile } from "../platform/disk.ts";
import { Coalescer } from "../primitives/coalescer.ts";
import { Fifo } from "../primitives/fifo.ts";
import { Histogram } from "../primitives/histogram.ts";
import { Flush, type OpenSegment } from "./flush.ts";
import { encodeSegmentHeader } from "./format.ts";
import { indexFile, type Segment, segmentFile } from "./segment.ts";
import type { SegmentIndex } from "./segment-index.ts";
import { SyncTime } from "./sync-time.ts";

/** A flush takes no further record once it has this size. */
const FULL_FLUSH_BYTES = 4 * 1024 * 1024;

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
  readonly #events: WriterEvents;
  readonly #start: Coalescer;
  readonly #waiting = new Fifo<Flush>();
  readonly #chunks: ChunkPool;
  readonly #unsealed: Unsealed[];
  #gathering: Flush | undefined;
  #newest: Flush | undefined;
  #writing: Flush | undefined;
  #file: WritableFile | undefined;
  #running: Promise<void> | undefined;
  /** The next flush tends to be like the last. */
  #lastFlushBytes = 0;
  #isClosing = false;

  constructor(directory: Directory, clock: Clock, chunks: ChunkPool, unsealed: Unsealed[], events: WriterEvents) {
    this.stats = {
      syncSeconds: new Histogram([0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5]),
      flushBytes: new Histogram([256, 1024, 4096, 16_384, 65_536, 262_144, 1_048_576, 4_194_304]),
      syncTime: new SyncTime(clock),
    };
    this.#directory = directory;
    this.#clock = clock;
    this.#chunks = chunks;
    this.#unsealed = unsealed;
    this.#events = events;
    this.#start = Coalescer.untilLoopTurns(clock, () => {
      // A failure leaves this set for good. After a failed sync nobody knows what the disk holds, so none is retried.
      if (this.#waiting.length > 0) this.#running ??= this.#writeNext().catch(events.failed);
    });
  }

  get unsyncedBytes(): number {
    return this.backlogBytes + (this.#gathering?.sizeBytes ?? 0);
  }

  /** The flush that the next record for `target` joins. */
  flushFor(target: OpenSegment): Flush {
    if (this.#gathering?.target === target && this.#gathering.sizeBytes < FULL_FLUSH_BYTES) return this.#gathering;
    this.#stopGathering();
    const flush = new Flush(target, this.#chunks, Math.min(this.#lastFlushBytes, FULL_FLUSH_BYTES));
    this.#gathering = flush;
    this.#newest = flush;
    this.#waiting.push(flush);
    this.#start.request();
    return flush;
  }

  /** Calls back, never at once, when all that has been appended so far is durable. */
  whenSynced(callback: () => void): void {
    if (this.#newest) this.#newest.waiters.push(callback);
    else void Promise.resolve().then(callback);
  }

  /** Calls back when the flush that is being written is done, and before the next begins. */
  whenFree(callback: () => void): void {
    if (this.#writing) this.#writing.waiters.push(callback);
    else this.#clock.soon(callback);
  }

  /** Writes no more indexes, so the next start checks every byte of the segment that was open. */
  async close(): Promise<void> {
    this.#isClosing = true;
    await new Promise<void>((resolve) => this.whenSynced(resolve));
    await this.#running;
    await this.#file?.close();
  }

  #stopGathering(): void {
    if (!this.#gathering) return;
    this.#lastFlushBytes = this.#gathering.sizeBytes;
    this.backlogBytes += this.#lastFlushBytes;
    this.#gathering = undefined;
  }

  async #writeNext(): Promise<void> {
    const flush = this.#waiting.shift() as Flush;
    if (flush === this.#gathering) this.#stopGathering();
    this.#writing = flush;
    this.stats.syncTime.begin();
    await this.#write(flush);
    this.stats.syncTime.end();
    this.#writing = undefined;
    this.backlogBytes -= flush.sizeBytes;
    if (flush === this.#newest) this.#newest = undefined;
    for (const waiter of flush.waiters) waiter();
    this.#running = undefined;
    // Not at once, so that what the waiters set off still joins the next flush.
    if (this.#waiting.length > 0) this.#start.request();
  }

  async #write(flush: Flush): Promise<void> {
    const file = this.#file && flush.number > 0 ? this.#file : await this.#createFile(flush.target);
    const beganMs = this.#clock.nowMs();
    await file.write(flush.finish(), flush.offset);
    flush.release();
    await file.sync();
    this.stats.syncSeconds.observe((this.#clock.nowMs() - beganMs) / 1000);
    this.stats.flushBytes.observe(flush.sizeBytes);
    flush.target.segment.syncedBytes = flush.offset + flush.sizeBytes;
    if (flush.number === 0 && !this.#isClosing) await this.#sealAllBefore(flush.target);
  }

  /** The header gets a sync of its own, so a bad header with anything after it is damage and never a torn write. */
  async #createFile({ segment, salt }: OpenSegment): Promise<WritableFile> {
    await this.#file?.close();
    const file = await this.#directory.create(segmentFile(segment.number));
    this.#file = file;
    await file.write(encodeSegmentHeader(segment.number, salt), 0);
    await file.sync();
    await this.#directory.sync();
    return file;
  }

  /** An index is written once the next segment is durable, so a last segment with an index shows that one is lost. */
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
