import type { Timer } from "../../platform/clock.ts";
import { copyBytes } from "../../primitives/bytes.ts";
import { GrowingBuffer } from "../../primitives/growing-buffer.ts";
import { IdRanges, NO_IDS } from "../../primitives/ids/id-ranges.ts";
import { IdSet } from "../../primitives/ids/id-set.ts";
import { sum } from "../../primitives/sum.ts";
import { digestsOf } from "../deduplication/keys.ts";
import { groupNameAt } from "../fairness/group-name.ts";
import type { LeaderContext } from "../leader/context.ts";
import { type Batch, type Column, columnOf, valueAt } from "../state/batch.ts";
import type { Enqueue } from "../state/commands.ts";
import { INTEGER_FACT, TEXT_FACT } from "../state/facts.ts";
import type { Level } from "../state/level.ts";
import { QueueScan } from "../state/scan.ts";
import type { Stamp } from "../state/senders.ts";
import { enqueuedAtMsOf, firstDueAtMsOf } from "./times.ts";

/** The most that is sorted in memory at once. A queue with fewer waiting messages is never sorted. */
const MAX_CHUNK_COUNT = 32_768;
/** Chunks shrink with the segments, so that a small log works just as a large one does. */
const SEGMENT_BYTES_PER_MESSAGE = 1024;
const CHUNK_BYTES = 16 * 1024 * 1024;
/** Messages that follow each other in stretches of this length, on average, are read cheaply enough as they are. */
const GOOD_STRETCH = 32;
/** A sorted batch is small, since each sorted chunk has one in the cache while its messages come due. */
const BATCH_BYTES = 16 * 1024;
const BATCHES_PER_TURN = 4;
/** After so many, it waits for the log. */
const BATCHES_PER_WRITE = 64;
/** With more chunks than this to sort, the publishers of delayed messages wait. */
const MAX_CHUNKS_BEHIND = 2;
/** A message that is due as soon as this is left where it is. */
const MIN_WAIT_MS = 5000;
/** An operator's job may try again for this long with the ids that it has chosen. */
const PAUSE_MS = 65_000;
const ALARM_CHECK_MS = 5000;
/** No node has sent a sorted batch, so none can repeat it. */
const NO_STAMP: Stamp = { member: "", boot: 0, sequence: 0, answeredBelow: 0 };

export interface SorterHost {
  /** Sorting needs room for a second copy of a chunk. */
  isDiskLow(): boolean;
  /** Returns the first of `count` new ids in a level. */
  allocateIds(level: number, count: number): number;
  /** The message, which is in `batch`, is about to be replaced by a copy with the id `newId`. */
  replacing(id: number, batch: Batch, newId: number): void;
}

interface SortedRow {
  readonly id: number;
  readonly batch: Batch;
  readonly dueAtMs: number;
  /** Where the message is among the copies of its chunk. Both are 0 until it has been read. */
  start: number;
  end: number;
}

/**
 * Rewrites waiting messages in the order of their due times, a chunk at a time, as the first pass of an external sort
 * does; the `Schedule` merges the chunks. Otherwise each of millions of messages with random times would cost a read of
 * its own, leave a gap in the queue's ids, and keep its whole batch on disk.
 *
 * A copy has a new id, and one command adds it, removes the original and passes on its deduplication key.
 */
export class Sorter {
  readonly #context: LeaderContext;
  readonly #host: SorterHost;
  readonly #chunkCount: number;
  /** Messages that wait for their first delivery and have not been looked at. */
  readonly #unsorted = new IdSet();
  /** Those of the chunk at hand that nobody else has taken out of the schedule. */
  readonly #chosen = new IdSet();
  /** The messages of the chunk at hand. Its memory is kept only while one chunk follows another. */
  #copies = new GrowingBuffer();
  #withheld: (() => void)[] = [];
  #pausedUntilMs = Number.NEGATIVE_INFINITY;
  #timer: Timer | undefined;
  #isRunning = false;
  #isWriting = false;
  #isStopped = false;

  constructor(context: LeaderContext, host: SorterHost) {
    this.#context = context;
    this.#host = host;
    this.#chunkCount = Math.min(MAX_CHUNK_COUNT, context.state.cache.log.segmentBytes / SEGMENT_BYTES_PER_MESSAGE);
  }

  add(from: number, to: number): void {
    this.#unsorted.addRange(from, to);
    this.#startIn(0);
  }

  /** These wait no longer. */
  forget(from: number, to: number): void {
    this.#unsorted.deleteRange(from, to);
    this.#chosen.deleteRange(from, to);
  }

  /** Runs `answer` now, or when sorting has caught up or cannot go on. Until then its publisher's gate closes. */
  whenCaughtUp(answer: () => void): void {
    if (this.#isBehind) this.#withheld.push(answer);
    else answer();
  }

  /** Whether some ids are changing right now. */
  get isWriting(): boolean {
    return this.#isWriting;
  }

  /** Keeps ids as they are for a while. Returns false if some are changing right now. */
  pause(): boolean {
    this.#pausedUntilMs = this.#context.clock.nowMs() + PAUSE_MS;
    return !this.#isWriting;
  }

  stop(): void {
    this.#isStopped = true;
    this.#timer?.cancel();
  }

  get #isBehind(): boolean {
    return this.#unsorted.size > MAX_CHUNKS_BEHIND * this.#chunkCount && this.#holdMs === 0;
  }

  /** How long it must not write. */
  get #holdMs(): number {
    return Math.max(this.#pausedUntilMs - this.#context.clock.nowMs(), this.#host.isDiskLow() ? ALARM_CHECK_MS : 0);
  }

  #startIn(delayMs: number): void {
    if (this.#isRunning || this.#isStopped || this.#unsorted.size < this.#chunkCount) return;
    const { clock, state } = this.#context;
    this.#isRunning = true;
    this.#timer = clock.after(delayMs, () => this.#run().catch(state.cache.failed));
  }

  async #run(): Promise<void> {
    if (this.#holdMs === 0 && this.#unsorted.size >= this.#chunkCount) {
      const level = this.#context.state.levelOf(this.#unsorted.lowest as number);
      const rows = await this.#choose(level);
      const done = isWorthSorting(rows) ? await this.#rewrite(level, await this.#read(level, rows)) : rows;
      if (done.length === rows.length) this.#chosen.takeAll();
      else for (const { id } of done) this.#chosen.delete(id);
      this.#unsorted.addAll(this.#chosen.takeAll());
    }
    this.#isRunning = false;
    this.#copies.length = 0;
    if (this.#holdMs > 0 || this.#unsorted.size < this.#chunkCount) this.#copies = new GrowingBuffer();
    this.#startIn(this.#holdMs);
    if (!this.#isBehind && !this.#isStopped) for (const answer of this.#withheld.splice(0)) answer();
  }

  /** Takes the next chunk out of `#unsorted`. It reads pages, and no body. */
  async #choose(level: Level): Promise<SortedRow[]> {
    const rows: SortedRow[] = [];
    const earliestMs = this.#context.clock.wallMs() + MIN_WAIT_MS;
    let [count, bodyBytes] = [0, 0];
    const isFull = (): boolean => count >= this.#chunkCount || bodyBytes >= CHUNK_BYTES;
    // Equal due times go by the time of arrival, so messages that share that too must stay in one chunk.
    let lastEnqueuedAtMs = 0;
    let isEnded = false;
    const takeFrom = (batch: Batch): void => {
      isEnded ||= isFull() && batch.enqueuedAtMs !== lastEnqueuedAtMs;
      if (isEnded) return;
      const countBefore = count;
      this.#unsorted.take(new IdRanges([batch.firstId, batch.endId])).forEachId((id) => {
        const dueAtMs = firstDueAtMsOf(batch, id);
        count++;
        bodyBytes += batch.sizeOf(id);
        if (dueAtMs < earliestMs) return;
        rows.push({ id, batch, dueAtMs, start: 0, end: 0 });
        this.#chosen.add(id);
      });
      if (count > countBefore) lastEnqueuedAtMs = batch.enqueuedAtMs;
    };
    for (let nextId = level.ids.lowest; nextId !== undefined && !isEnded && !this.#isStopped; ) {
      const id = this.#unsorted.lowestFrom(nextId);
      const page = id === undefined ? undefined : level.pageFrom(id);
      await page?.use((batches) => {
        for (const batch of batches) takeFrom(batch);
      });
      nextId = page?.endId;
    }
    return rows;
  }

  /** Returns the rows that it has read, by due time. Large headers may fill the chunk before it gets to the rest. */
  async #read(level: Level, rows: readonly SortedRow[]): Promise<SortedRow[]> {
    const copies = this.#copies;
    let index = 0;
    await new QueueScan(IdSet.of(this.#chosen.toRanges()), {
      isDone: () => this.#isStopped || copies.length >= CHUNK_BYTES,
      mayMatch: () => true,
      visit: (id, { bytes, start, end }): undefined => {
        while ((rows[index] as SortedRow).id < id) index++;
        const row = rows[index] as SortedRow;
        row.start = copies.extend(end - start);
        row.end = copyBytes(bytes, start, end, copies.bytes, row.start);
      },
    }).run([level]);
    return rows.filter(({ end }) => end > 0).sort((a, b) => a.dueAtMs - b.dueAtMs);
  }

  /** Returns the rows that it has got past. */
  async #rewrite(level: Level, rows: readonly SortedRow[]): Promise<SortedRow[]> {
    const { journal, clock } = this.#context;
    let at = 0;
    while (at < rows.length && !this.#isStopped && this.#holdMs === 0) {
      this.#isWriting = true;
      for (let count = 0; count < BATCHES_PER_WRITE && at < rows.length; count++) {
        if (count % BATCHES_PER_TURN === 0) await new Promise<void>((resolve) => clock.soon(resolve));
        if (this.#isStopped) break;
        const batch: SortedRow[] = [];
        for (let sizeBytes = 0; sizeBytes < BATCH_BYTES && at < rows.length; at++) {
          const row = rows[at] as SortedRow;
          if (!this.#chosen.has(row.id)) continue;
          batch.push(row);
          sizeBytes += row.end - row.start;
        }
        if (batch.length > 0) this.#write(level, batch);
      }
      if (!this.#isStopped) await new Promise<void>((resolve) => journal.afterWrites(resolve));
      this.#isWriting = false;
    }
    return rows.slice(0, at);
  }

  #write(level: Level, rows: readonly SortedRow[]): void {
    const { state, journal, clock } = this.#context;
    const firstId = this.#host.allocateIds(level.number, rows.length);
    const [replaces, transient] = [new IdRanges(), new IdRanges()];
    for (const [offset, { id, batch }] of rows.entries()) {
      replaces.add(id);
      if (state.transient.has(id)) transient.add(offset);
      this.#host.replacing(id, batch, firstId + offset);
    }
    const shape = {
      count: rows.length,
      sizes: columnOf(rows.map(({ id, batch }) => batch.sizeOf(id))),
      ttlsMs: columnOf(rows.map(({ id, batch }) => valueAt(batch.ttlsMs, id - batch.firstId))),
      facts: {
        dueAtMs: timesOf(rows, ({ dueAtMs }) => dueAtMs),
        enqueuedAtMs: timesOf(rows, ({ id, batch }) => enqueuedAtMsOf(batch, id)),
        ...(this.#context.rules().groups && { group: groupsOf(rows) }),
      },
    };
    const bytes = Buffer.allocUnsafe(sum(rows, ({ start, end }) => end - start));
    let at = 0;
    for (const row of rows) at = copyBytes(this.#copies.bytes, row.start, row.end, bytes, at);
    const command: Enqueue = {
      kind: "enqueue",
      stamp: NO_STAMP,
      firstId,
      shape,
      enqueuedAtMs: Math.floor(clock.wallMs()),
      transient,
      rejected: NO_IDS,
      keepsRejected: false,
      replaces,
      replacedDigests: this.#context.rules().deduplication?.isWhileQueued ? digestsOf(bytes, rows.length) : undefined,
    };
    if (transient.count === rows.length) journal.applyUnlogged(command, bytes);
    else journal.write(command, bytes, () => {});
  }
}

function timesOf(rows: readonly SortedRow[], timeOf: (row: SortedRow) => number): Column {
  return columnOf(INTEGER_FACT.column(rows.length, (offset) => timeOf(rows[offset] as SortedRow)));
}

function groupsOf(rows: readonly SortedRow[]): string | string[] {
  const names = TEXT_FACT.column(rows.length, (offset) => {
    const { id, batch } = rows[offset] as SortedRow;
    return groupNameAt(batch, id);
  });
  return names.every((name) => name === names[0]) ? (names[0] as string) : names;
}

/** Large messages have a batch each, so their order on disk does not matter. They make a chunk of few rows. */
function isWorthSorting(rows: readonly SortedRow[]): boolean {
  let breakCount = 0;
  let bodyBytes = 0;
  for (const [i, { id, batch, dueAtMs }] of rows.entries()) {
    const before = rows[i - 1];
    if (before && (before.id + 1 < id || before.dueAtMs > dueAtMs)) breakCount++;
    bodyBytes += batch.sizeOf(id);
  }
  return breakCount * GOOD_STRETCH > rows.length && bodyBytes < rows.length * BATCH_BYTES;
}
