import type { Body } from "../../log/body.ts";
import type { Segment } from "../../log/segment.ts";
import { broken } from "../../platform/assert.ts";
import type { Decoder, Encoder } from "../../primitives/encoding.ts";
import { IdSet } from "../../primitives/ids/id-set.ts";
import { type Batch, indexAfter } from "./batch.ts";
import { Page, type PageOwner } from "./page.ts";
import type { PageCache } from "./page-cache.ts";
import { firstIdOf } from "./priorities.ts";

const READ_AHEAD_BYTES = 512 * 1024;
/** Messages come due in many places of a level at once, and what follows each may not be due for long. */
const DELAYED_READ_AHEAD_BYTES = 32 * 1024;
/** A page is also full with this many bytes of bodies, so that the middle of a deep queue leaves the cache soon. */
const FULL_PAGE_BYTES = 4 * 1024 * 1024;
/**
 * The pages of a deep queue grow by one page's size for every so many pages, so that its checkpoint, which lists them,
 * stays small.
 */
const PAGES_PER_GROWTH = 512;
const MAX_PAGE_GROWTH = 8;

const CHECKPOINT_BYTES_PER_PAGE = 32;
const CHECKPOINT_BYTES_PER_WEIGHT = 24;

/** A queue's messages of one priority, ready or delivered. Its two ends are in memory, and the rest is in the log. */
export class Level implements PageOwner {
  readonly number: number;
  readonly cache: PageCache;
  readonly group: number;
  readonly ids = new IdSet();
  nextId: number;
  /** No message from this id on has been delivered. */
  horizon: number;
  /**
   * The body bytes of its messages, for statistics only. It is too high for a moment after messages have left a page
   * that is not in memory.
   */
  bodyBytes = 0;
  /** In the order of their ids. Each has a live message, and each live message is in one. */
  readonly pages: Page[] = [];
  #lastPageBytes = 0;
  #lastFound: Batch | undefined;

  constructor(number: number, cache: PageCache, group: number) {
    this.number = number;
    this.cache = cache;
    this.group = group;
    this.nextId = firstIdOf(number);
    this.horizon = this.nextId;
  }

  /** Roughly. */
  get checkpointBytes(): number {
    const last = this.pages.at(-1);
    const containedWeight = last?.isOpen ? last.weight : 0;
    return this.pages.length * CHECKPOINT_BYTES_PER_PAGE + containedWeight * CHECKPOINT_BYTES_PER_WEIGHT;
  }

  add(batch: Batch): void {
    const last = this.pages.at(-1);
    if (last && batch.firstId < last.endId) broken("message ids only rise", { id: batch.firstId, last: last.endId });
    this.ids.addRange(batch.firstId, batch.endId);
    (last?.isOpen && !this.#isFull(last) ? last : this.#beginPage(batch.firstId)).add(batch);
    this.#lastPageBytes += batch.body.sizeBytes;
  }

  /** The batch of a live message, if its page is in memory. */
  find(id: number): Batch | undefined {
    const last = this.#lastFound;
    if (last && last.liveCount > 0 && last.covers(id)) return last;
    this.#lastFound = this.pageFrom(id)?.find(id);
    return this.#lastFound;
  }

  /** The first page that ends after `id`. */
  pageFrom(id: number): Page | undefined {
    return this.pages[indexAfter(this.pages, id)];
  }

  /** Removes the messages in a range. Ids that are not in the queue are ignored. */
  remove(from: number, to: number): void {
    const { pages } = this;
    this.#forEachPart(from, to, (page, partFrom, partTo) => page.remove(partFrom, partTo));
    if (this.ids.deleteRange(from, to) === 0) return;
    let kept = indexAfter(pages, from);
    let next = kept;
    for (; next < pages.length && (pages[next] as Page).firstId < to; next++) {
      if ((pages[next] as Page).liveCount > 0) pages[kept++] = pages[next] as Page;
    }
    if (kept < next) pages.splice(kept, next - kept);
  }

  clear(): void {
    this.remove(0, Number.POSITIVE_INFINITY);
  }

  /**
   * Returns the body bytes of the live messages in a range. A part whose page is not in memory is passed to
   * `unmeasured` instead.
   */
  measure(from: number, to: number, unmeasured: (from: number, to: number) => void): number {
    let bytes = 0;
    this.#forEachPart(from, to, (page, partFrom, partTo) => {
      const partBytes = page.measure(partFrom, partTo);
      if (partBytes === undefined) unmeasured(partFrom, partTo);
      else bytes += partBytes;
    });
    return bytes;
  }

  /** Calls back, never at once, with the first page that ends after `id` in memory. */
  loadPage(id: number, loaded: (endId: number) => void): void {
    const page = this.pageFrom(id);
    const done = page?.use(() => Promise.resolve().then(() => loaded(page.endId)));
    (done ?? Promise.resolve(Number.POSITIVE_INFINITY).then(loaded)).catch(this.cache.failed);
  }

  /** Calls back, never at once, with the message and some that follow it in the cache, unless it has gone. */
  loadBodies(id: number, loaded: () => void, aheadBytes: number = READ_AHEAD_BYTES): void {
    const { log, failed } = this.cache;
    const load = (batches: readonly Batch[]): Promise<void> =>
      new Promise((resolve) => log.load(uncachedFrom(batches, id, aheadBytes), () => resolve(loaded())));
    (this.pageFrom(id)?.use(load) ?? load([])).catch(failed);
  }

  /** Copies its bodies out of these segments, and returns whether it had any there. */
  async relocate(segments: ReadonlySet<Segment>): Promise<boolean> {
    const numbers = new Set([...segments].map(({ number }) => number));
    const moving = this.pages.filter((page) => page.hasBodiesIn(segments, numbers));
    for (const page of moving) await page.relocate(segments);
    return moving.length > 0;
  }

  /** Takes over the messages of another level, whose ids are all higher. That one is left empty. */
  append(later: Level): void {
    this.pages.at(-1)?.close();
    this.ids.addAll(later.ids.takeAll());
    this.bodyBytes += later.bodyBytes;
    later.bodyBytes = 0;
    for (const page of later.pages.splice(0)) {
      page.owner = this;
      this.pages.push(page);
    }
  }

  encodePages(out: Encoder): void {
    const last = this.pages.at(-1);
    out.list(this.pages, (page) => page.encode(out, page === last));
  }

  decodePages(input: Decoder): void {
    for (let left = input.integer(); left > 0; left--) this.pages.push(Page.decode(input, this));
  }

  /** Visits the live ids of a range, in runs that each lie in one page. */
  #forEachPart(from: number, to: number, visit: (page: Page, from: number, to: number) => void): void {
    const { pages } = this;
    this.ids.forEachRun(from, to, (runFrom, runTo) => {
      for (let i = indexAfter(pages, runFrom); i < pages.length && (pages[i] as Page).firstId < runTo; i++) {
        const page = pages[i] as Page;
        visit(page, Math.max(runFrom, page.firstId), Math.min(runTo, page.endId));
      }
    });
  }

  #isFull({ weight }: Page): boolean {
    const growth = Math.min(1 + this.pages.length / PAGES_PER_GROWTH, MAX_PAGE_GROWTH);
    return weight >= growth * this.cache.pageWeight || this.#lastPageBytes >= growth * FULL_PAGE_BYTES;
  }

  #beginPage(firstId: number): Page {
    const { pages } = this;
    const page = new Page(this, firstId);
    const [older, middle] = [pages.at(-3), pages.at(-2)];
    pages.at(-1)?.close();
    // The page in the middle is far from both ends, so its memory is of more use to other queues.
    if (older?.isUntouched && middle?.isUntouched && !middle.wouldSpill) middle.evict();
    pages.push(page);
    this.#lastPageBytes = 0;
    return page;
  }
}

function uncachedFrom(batches: readonly Batch[], id: number, aheadBytes: number): Body[] {
  const bodies: Body[] = [];
  let spanBytes = 0;
  for (let i = indexAfter(batches, id); i < batches.length; i++) {
    const { body, liveCount, facts } = batches[i] as Batch;
    if (liveCount === 0) continue;
    if (spanBytes > 0 && spanBytes + body.sizeBytes > (facts?.dueAtMs ? DELAYED_READ_AHEAD_BYTES : aheadBytes)) break;
    spanBytes += body.sizeBytes;
    if (!body.bytes) bodies.push(body);
  }
  return bodies;
}
