import { type Body, chunksOf, isAbsent, placeOf } from "../../log/body.ts";
import { copySize, RecordKind } from "../../log/format.ts";
import type { Place } from "../../log/place.ts";
import { readPlace, writePlace } from "../../log/place.ts";
import type { Segment } from "../../log/segment.ts";
import { broken } from "../../platform/assert.ts";
import { Decoder, Encoder } from "../../primitives/encoding.ts";
import type { IdSet } from "../../primitives/ids/id-set.ts";
import { Batch, decodeStoredBatch, indexAfter, type StoredBatch } from "./batch.ts";
import type { Evictable, PageCache } from "./page-cache.ts";

const COPY_STEP_BYTES = 1024 * 1024;
/** An open page stays in memory until it has this part of a full one's weight, or many queues would make tiny pages. */
const MIN_EVICTED_PART = 1 / 4;

/** The level that a page belongs to. */
export interface PageOwner {
  readonly cache: PageCache;
  readonly group: number;
  /**
   * The messages that are in the queue. A stored page is never rewritten, so only this says which of its messages are
   * still there.
   */
  readonly ids: IdSet;
  /** The sum of its pages' `liveBytes`. */
  bodyBytes: number;
}

/** How many bytes a page's bodies take in each segment, as pairs of a segment's number and a count. */
type Usage = readonly number[];

const NO_USAGE: Usage = [];

/** A page as a checkpoint has it: with its batches, or with the place of the record that lists them. */
export type CheckpointedPage = { readonly firstId: number; readonly endId: number } & (
  | { readonly batches: readonly StoredBatch[] }
  | { readonly place: Place; readonly usage: Usage; readonly liveBytes: number; readonly isStale: boolean }
);

/**
 * A run of a queue's batches, in memory or in the log. Removing messages never needs it in memory, and never rewrites
 * it, so a command is applied at once however deep the queue is.
 */
export class Page implements Evictable {
  owner: PageOwner;
  readonly firstId: number;
  endId: number;
  /** Always exact. At 0 the page holds nothing, and leaves its level. */
  liveCount = 0;
  /** Too high while `#isStale`. */
  liveBytes = 0;
  /** Set while it is in memory, where each live batch holds its own body. */
  batches: Batch[] | undefined = [];
  weight = 0;
  /** Whether it has lost no message since it was made or read from a checkpoint. */
  isUntouched = true;
  /** The record in the log that lists its batches. A page that has been stored takes no more batches. */
  #stored: Body | undefined;
  /** While the page is not in memory, this keeps the segments with its bodies from being deleted. */
  #usage: Usage = NO_USAGE;
  /**
   * Set if it has lost messages while it was not in memory. It then still counts their sizes and holds their bodies,
   * until it is read.
   */
  #isStale = false;
  #loading: Promise<void> | undefined;
  #userCount = 0;
  #wasUsed = false;

  constructor(owner: PageOwner, firstId: number) {
    this.owner = owner;
    this.firstId = firstId;
    this.endId = firstId;
  }

  /** Reads what `encode` wrote. The owner has its ids already. */
  static decode(input: Decoder, owner: PageOwner): Page {
    const { log } = owner.cache;
    const found = decodeCheckpointedPage(input);
    const page = new Page(owner, found.firstId);
    page.endId = found.endId;
    page.liveCount = owner.ids.countIn(page.firstId, page.endId);
    if ("batches" in found) {
      page.#setBatches(found.batches);
      return page;
    }
    page.batches = undefined;
    page.#stored = log.open(found.place);
    page.#holdUsage(found.usage);
    page.#setLiveBytes(found.liveBytes);
    if (found.isStale) page.#markStale();
    return page;
  }

  get isOpen(): boolean {
    return !this.#stored;
  }

  /** The batch with this id, if it is in memory and has a message left. */
  find(id: number): Batch | undefined {
    const batch = this.batches?.[indexAfter(this.batches, id)];
    this.#wasUsed = true;
    return batch && batch.firstId <= id && batch.liveCount > 0 ? batch : undefined;
  }

  add(batch: Batch): void {
    const { weight } = batch;
    this.batches?.push(batch);
    this.endId = batch.endId;
    this.liveCount += batch.count;
    this.weight += weight;
    this.#setLiveBytes(this.liveBytes + batch.bytesIn(batch.firstId, batch.endId));
    this.#enterCache(weight);
  }

  /** All these ids are live, and within the page. */
  remove(from: number, to: number): void {
    const { batches } = this;
    this.liveCount -= to - from;
    this.isUntouched = false;
    if (this.liveCount < 0) broken("a page loses only what it has", { from, to, firstId: this.firstId });
    if (this.liveCount === 0) this.#discard();
    else if (!batches) this.#markStale();
    else this.#setLiveBytes(this.liveBytes - this.#walk(batches, from, to, true));
  }

  /** The body bytes of these live messages, unless that takes reading the page. */
  measure(from: number, to: number): number | undefined {
    if (to - from === this.liveCount && !this.#isStale) return this.liveBytes;
    return this.batches && this.#walk(this.batches, from, to, false);
  }

  /** Keeps the page in memory while `work` runs. Of a page that has emptied meanwhile, it is given no batches. */
  async use<T>(work: (batches: readonly Batch[]) => T | Promise<T>): Promise<T> {
    this.#userCount++;
    if (!this.batches && this.liveCount > 0) {
      this.#loading ??= this.#load();
      await this.#loading;
    }
    const result = await work(this.batches ?? []);
    this.#userCount--;
    return result;
  }

  tryEvict(): boolean {
    const isWanted = this.#wasUsed;
    this.#wasUsed = false;
    return !isWanted && this.evict();
  }

  /** Returns whether it has left memory, which it does not while it is in use. */
  evict(): boolean {
    const { batches } = this;
    if (!batches || this.#userCount > 0) return false;
    this.#store(batches);
    // Before the batches are dropped, so that no segment looks dead in between.
    this.#holdUsage(usageOf(batches));
    this.#dropBatches();
    return true;
  }

  /** Whether eviction would write a transient message that might otherwise never reach the disk. */
  get wouldSpill(): boolean {
    return this.batches?.some(({ liveCount, body }) => liveCount > 0 && !body.segment) ?? false;
  }

  hasBodiesIn(segments: ReadonlySet<Segment>, numbers: ReadonlySet<number>): boolean {
    const isIn = (body: Body | undefined): boolean => body?.segment !== undefined && segments.has(body.segment);
    if (isIn(this.#stored)) return true;
    if (this.batches) return this.batches.some(({ liveCount, body }) => liveCount > 0 && isIn(body));
    return this.#usage.some((number, i) => i % 2 === 0 && numbers.has(number));
  }

  /** Copies its bodies out of these segments. The page is stored anew when it is next evicted or checkpointed. */
  relocate(segments: ReadonlySet<Segment>): Promise<void> {
    const { log } = this.owner.cache;
    return this.use(async (batches) => {
      const moving = batches.filter(({ liveCount, body }) => liveCount > 0 && segments.has(body.segment as Segment));
      for (const chunk of chunksOf(moving, COPY_STEP_BYTES)) {
        const bodies = chunk.map(({ body }) => body);
        await log.borrow(bodies, (found) => {
          for (const [i, batch] of chunk.entries()) {
            if (batch.liveCount === 0) continue;
            const { body } = batch;
            batch.body = log.appendBody(RecordKind.copy, this.owner.group, found[i] as Buffer);
            log.release(body);
          }
          this.#dropStored();
        });
        await log.room();
      }
      this.#dropStored();
    });
  }

  /** For a checkpoint, which contains the last page of a level if that is open, and only names the others. */
  encode(out: Encoder, isLast: boolean): void {
    const { batches } = this;
    const isContained = batches !== undefined && isLast && this.isOpen;
    out.integer(this.firstId).integer(this.endId - this.firstId);
    out.flag(!isContained);
    if (isContained) {
      encodeBatches(out, batches);
      return;
    }
    if (batches) this.#store(batches);
    writePlace(out, placeOf(this.#stored as Body));
    out.list(batches ? usageOf(batches) : this.#usage, (value) => out.integer(value));
    out.integer(this.liveBytes).flag(this.#isStale);
  }

  /** Returns the body bytes of the messages in a range, and takes them out of their batches if `isRemoval`. */
  #walk(batches: readonly Batch[], from: number, to: number, isRemoval: boolean): number {
    let bytes = 0;
    for (let i = indexAfter(batches, from); i < batches.length; i++) {
      const batch = batches[i] as Batch;
      if (batch.firstId >= to) break;
      const partFrom = Math.max(from, batch.firstId);
      const partTo = Math.min(to, batch.endId);
      bytes += batch.bytesIn(partFrom, partTo);
      if (!isRemoval) continue;
      batch.liveCount -= partTo - partFrom;
      if (batch.liveCount === 0) this.owner.cache.log.release(batch.body);
    }
    return bytes;
  }

  /** Has the page read soon, since only its batches say which bodies it can release. */
  #markStale(): void {
    if (this.#isStale) return;
    this.#isStale = true;
    const { clock, failed } = this.owner.cache;
    // Not at once, since the rest of it often goes in the same turn.
    clock.soon(() => this.#isStale && this.use(() => {}).catch(failed));
  }

  /**
   * Reads the page. If its segment is gone it has no batches: entries that a restart has yet to apply then remove all
   * its messages.
   */
  async #load(): Promise<void> {
    const stored = this.#stored as Body;
    const [bytes] = isAbsent(stored) ? [] : await this.owner.cache.log.read([stored]);
    this.#loading = undefined;
    if (this.liveCount === 0) return;
    this.#setBatches(bytes ? decodePage(bytes) : []);
    this.#holdUsage(NO_USAGE);
    this.#isStale = false;
  }

  #setBatches(listed: readonly StoredBatch[]): void {
    const { ids, cache } = this.owner;
    const batches: Batch[] = [];
    let liveBytes = 0;
    for (const { record, place, isLogged } of listed) {
      const liveCount = ids.countIn(record.firstId, record.firstId + record.shape.count);
      if (liveCount === 0) continue;
      const batch = new Batch(record, cache.log.open(place), isLogged);
      batch.liveCount = liveCount;
      ids.forEachRun(batch.firstId, batch.endId, (from, to) => {
        liveBytes += batch.bytesIn(from, to);
      });
      batches.push(batch);
      this.weight += batch.weight;
    }
    this.batches = batches;
    this.#wasUsed = true;
    this.#setLiveBytes(liveBytes);
    this.#enterCache(this.weight);
  }

  /**
   * Puts the page under the cache's bound, unless it is still open and small. A level has at most one such page, its
   * last.
   */
  #enterCache(gainedWeight: number): void {
    const { cache } = this.owner;
    const isEvictable = !this.isOpen || this.weight >= MIN_EVICTED_PART * cache.pageWeight;
    // A small page that compaction has opened again is in the cache already.
    if (isEvictable || cache.has(this)) cache.add(this, gainedWeight);
  }

  /** The next page has begun. */
  close(): void {
    if (this.batches) this.owner.cache.add(this, 0);
  }

  #store(batches: readonly Batch[]): void {
    if (this.#stored) return;
    const { cache, group } = this.owner;
    for (const { liveCount, body } of batches) if (liveCount > 0) cache.log.spill(body);
    this.#stored = cache.log.appendBody(RecordKind.page, group, encodeBatches(new Encoder(), batches).finish());
    cache.add(this, 0);
  }

  #discard(): void {
    this.#dropBatches();
    this.#dropStored();
    this.#holdUsage(NO_USAGE);
    this.#setLiveBytes(0);
    this.#isStale = false;
  }

  #dropBatches(): void {
    const { cache } = this.owner;
    for (const batch of this.batches ?? []) {
      if (batch.liveCount > 0) cache.log.release(batch.body);
      batch.liveCount = 0;
    }
    cache.delete(this);
    this.batches = undefined;
    this.weight = 0;
  }

  #dropStored(): void {
    if (this.#stored) this.owner.cache.log.release(this.#stored);
    this.#stored = undefined;
  }

  #holdUsage(usage: Usage): void {
    const { log } = this.owner.cache;
    const earlier = this.#usage;
    this.#usage = usage;
    for (let i = 0; i < usage.length; i += 2) log.countLive(usage[i] as number, usage[i + 1] as number);
    for (let i = 0; i < earlier.length; i += 2) log.countLive(earlier[i] as number, -(earlier[i + 1] as number));
  }

  #setLiveBytes(liveBytes: number): void {
    this.owner.bodyBytes += liveBytes - this.liveBytes;
    this.liveBytes = liveBytes;
  }
}

export function decodeCheckpointedPage(input: Decoder): CheckpointedPage {
  const firstId = input.integer();
  const endId = firstId + input.integer();
  if (!input.flag()) return { firstId, endId, batches: input.list(() => decodeStoredBatch(input)) };
  const [place, usage] = [readPlace(input), input.list(() => input.integer())];
  return { firstId, endId, place, usage, liveBytes: input.integer(), isStale: input.flag() };
}

/** Reads the body of a `page` record. */
export function decodePage(bytes: Buffer): StoredBatch[] {
  const input = new Decoder(bytes);
  return input.list(() => decodeStoredBatch(input));
}

function encodeBatches(out: Encoder, batches: readonly Batch[]): Encoder {
  return out.list(
    batches.filter(({ liveCount }) => liveCount > 0),
    (batch) => batch.encode(out),
  );
}

function usageOf(batches: readonly Batch[]): Usage {
  const bytesBySegment = new Map<number, number>();
  for (const { liveCount, body } of batches) {
    const number = liveCount > 0 ? body.segment?.number : undefined;
    if (number !== undefined) bytesBySegment.set(number, (bytesBySegment.get(number) ?? 0) + copySize(body.sizeBytes));
  }
  // The copy has no spare capacity, and a deep queue keeps many.
  return [...bytesBySegment].flat().slice();
}
