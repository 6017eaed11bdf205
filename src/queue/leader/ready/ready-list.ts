import { assert } from "../../../platform/assert.ts";
import { IdRanges } from "../../../primitives/ids/id-ranges.ts";
import { IdSet } from "../../../primitives/ids/id-set.ts";
import type { Batch } from "../../state/batch.ts";
import type { Level } from "../../state/level.ts";
import type { Horizon } from "./horizon.ts";

/** Is told of each change of a ready list, for a queue that does not deliver in the list's order. */
export interface ReadyWatcher {
  added(from: number, to: number): void;
  /** The message is about to be taken out undelivered, and may come back. */
  goesOut(id: number, batch: Batch): void;
  left(id: number, batch: Batch): void;
  /** All messages have left at once. */
  cleared(): void;
}

/** The messages of one priority that wait for a consumer, lowest id first. So those that came back are at its head. */
export class ReadyList {
  readonly level: Level;
  readonly horizon: Horizon;
  /** Too low while `#unmeasured` has any, so that no length limit acts on a guess. */
  bodyBytes = 0;
  readonly #ids = new IdSet();
  /** They count as ready, and are not in line until `resumePostponed`. */
  readonly #postponed = new IdSet();
  /** Those whose sizes are in a page that is still being read. */
  readonly #unmeasured = new IdSet();
  /**
   * Messages below `#firstFreshId` that no client has had, and so are not flagged as redelivered: they were overtaken, or
   * were sent to a node and came back.
   */
  readonly #unseen = new IdSet();
  readonly #changed: () => void;
  /** No message from this id on has been delivered. Those below it that are in the list have come back. */
  #firstFreshId: number;
  #watcher: ReadyWatcher | undefined;
  #head: Batch | undefined;
  #isLoadingHead = false;
  #isMeasuring = false;

  /** Whatever lies under the horizon may have been delivered. `changed` is called when a page has been read. */
  constructor(level: Level, horizon: Horizon, changed: () => void) {
    this.level = level;
    this.horizon = horizon;
    this.#changed = changed;
    this.#firstFreshId = level.horizon;
  }

  get count(): number {
    return this.#ids.size + this.#postponed.size;
  }

  get hasHead(): boolean {
    return this.#ids.size > 0;
  }

  get headId(): number {
    return this.#ids.lowest as number;
  }

  /** The id of the next first delivery. */
  get freshId(): number {
    return this.#ids.lowestFrom(this.#firstFreshId) ?? this.#firstFreshId;
  }

  isRedelivered(id: number): boolean {
    return id < this.#firstFreshId && !this.#unseen.has(id);
  }

  lowestFrom(id: number): number | undefined {
    return this.#ids.lowestFrom(id);
  }

  /** Replaces the watcher, and tells the new one of all ready messages. A list with a watcher must postpone none. */
  watch(watcher: ReadyWatcher | undefined): void {
    this.#watcher = watcher;
    if (!watcher) return;
    this.resumePostponed();
    this.#ids.forEachRun(0, Number.POSITIVE_INFINITY, (from, to) => watcher.added(from, to));
  }

  /**
   * The head's batch, for its sizes and times and not for its body: it is kept when its page leaves memory. Undefined
   * while that page is being read.
   */
  head(): Batch | undefined {
    const { headId } = this;
    if (!this.#head?.covers(headId)) this.#head = this.level.find(headId) ?? this.#loadHead(headId);
    return this.#head;
  }

  /** For a batch that has just come, and of which every message is ready. */
  addWhole(batch: Batch): void {
    this.#ids.addRange(batch.firstId, batch.endId);
    this.bodyBytes += batch.bytesIn(batch.firstId, batch.endId);
    this.#watcher?.added(batch.firstId, batch.endId);
  }

  /** Makes messages ready. They must all be in the queue, and none ready yet. */
  add(from: number, to: number): void {
    this.#ids.addRange(from, to);
    this.#measure(from, to);
    this.#watcher?.added(from, to);
  }

  postpone(from: number, to: number): void {
    this.#postponed.addRange(from, to);
    this.#measure(from, to);
  }

  resumePostponed(): void {
    this.#ids.addAll(this.#postponed.takeAll());
  }

  markUnseen(from: number, to: number): void {
    this.#unseen.addRange(from, to);
  }

  /** As `add`, for messages that no client has had yet, though later ones may have been delivered. */
  addUndelivered(from: number, to: number): void {
    this.markUnseen(from, Math.min(to, this.#firstFreshId));
    this.add(from, to);
  }

  /** Takes out a message whose turn has come, which is in `batch`. That is the head, unless the list has a watcher. */
  shift(id: number, batch: Batch): void {
    this.#ids.delete(id);
    if (!this.#unmeasured.delete(id)) this.bodyBytes -= batch.sizeOf(id);
    if (this.#watcher) {
      this.#ids.forEachRun(this.#firstFreshId, id, (from, to) => this.markUnseen(from, to));
      this.#watcher.left(id, batch);
    }
    if (id < this.#firstFreshId) this.#unseen.delete(id);
    else this.#firstFreshId = id + 1;
  }

  has(id: number): boolean {
    return this.#ids.has(id) || this.#postponed.has(id);
  }

  /** Takes out any of its messages, which is in `batch`. Unlike `shift`, this leaves those before it undelivered. */
  takeOut(id: number, batch: Batch): void {
    this.#watcher?.goesOut(id, batch);
    if (!this.#ids.delete(id)) this.#postponed.delete(id);
    if (!this.#unmeasured.delete(id)) this.bodyBytes -= batch.sizeOf(id);
    this.#unseen.delete(id);
    this.#watcher?.left(id, batch);
  }

  takeAll(): IdRanges {
    this.#watcher?.cleared();
    this.resumePostponed();
    this.#unmeasured.takeAll();
    this.#unseen.takeAll();
    this.#firstFreshId = Math.max(this.#firstFreshId, this.level.nextId);
    this.bodyBytes = 0;
    return this.#ids.takeAll();
  }

  #loadHead(id: number): undefined {
    if (this.#isLoadingHead) return;
    this.#isLoadingHead = true;
    this.level.loadPage(id, () => {
      this.#isLoadingHead = false;
      this.#head = this.level.find(id);
      assert(this.#head || !this.level.ids.has(id), "a leader has the batch of every message", { id });
      this.#changed();
    });
  }

  #measure(from: number, to: number): void {
    this.bodyBytes += this.level.measure(from, to, (restFrom, restTo) => this.#unmeasured.addRange(restFrom, restTo));
    this.#measureRest();
  }

  /** Reads the sizes of the unmeasured messages, one page at a time. */
  #measureRest(): void {
    const id = this.#unmeasured.lowest;
    if (id === undefined || this.#isMeasuring) return;
    this.#isMeasuring = true;
    this.level.loadPage(id, (endId) => {
      this.#unmeasured.take(new IdRanges([id, endId])).forEachRange((from, to) => this.#measure(from, to));
      this.#isMeasuring = false;
      this.#measureRest();
      this.#changed();
    });
  }
}
