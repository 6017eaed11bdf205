import type { IdRanges } from "../../primitives/ids/id-ranges.ts";
import { IdSet } from "../../primitives/ids/id-set.ts";
import type { Length } from "../length-limit.ts";
import type { Batch } from "../state/batch.ts";
import type { QueueState } from "../state/state.ts";
import { DELAYS } from "./delay-section.ts";
import { type DueEntry, DueHeap, precedes } from "./due-heap.ts";
import { enqueuedAtMsOf, firstDueAtMsOf } from "./times.ts";

/** It divides the size of a level, so no span has ids of two levels. */
const SPAN_IDS = 256;
/** The time of a span that must be looked at before anything is released. */
const UNKNOWN_MS = 0;
const MAX_SPANS_READ_AHEAD = 1024;

export interface ScheduleEvents {
  /** A page that the schedule had to wait for is in memory. */
  loaded(): void;
  /** It has found the batch of messages that were added without one. */
  found(batch: Batch, from: number, to: number): void;
}

export interface SpanIds {
  from: number;
  readonly to: number;
}

/** Its key is its span. */
interface DueMessage extends DueEntry {
  readonly id: number;
  readonly batch: Batch;
}

/**
 * Orders a queue's waiting messages by due time, without an entry for each. The ids are cut into *spans* of equal
 * length, and a heap has each span with a time that is no later than that of any of its messages. The messages' own
 * times are in their batches, which are read when the span's turn comes.
 */
export class Schedule implements Length {
  readonly ids = new IdSet();
  /** Too low while `#unmeasured` has any, so that no length limit acts on a guess. */
  bodyBytes = 0;
  readonly #state: QueueState;
  readonly #events: ScheduleEvents;
  readonly #spans = new DueHeap();
  readonly #unmeasured = new IdSet();
  /** The batches found so far of the span that is being read. They keep their times when their page leaves memory. */
  #found: Batch[] = [];
  #isLoading = false;

  constructor(state: QueueState, events: ScheduleEvents) {
    this.#state = state;
    this.#events = events;
  }

  get count(): number {
    return this.ids.size;
  }

  /** No message is due before this. */
  get nextDueAtMs(): number {
    return this.#spans.first?.dueAtMs ?? Number.POSITIVE_INFINITY;
  }

  /** The spans whose turn comes after `fromMs` and by `untilMs`, the earliest first. */
  spansDue(fromMs: number, untilMs: number): SpanIds[] {
    return this.#spans
      .entriesUntil(untilMs, MAX_SPANS_READ_AHEAD)
      .filter(({ dueAtMs }) => dueAtMs > fromMs)
      .sort((a, b) => a.dueAtMs - b.dueAtMs)
      .map(({ key }) => ({ from: key * SPAN_IDS, to: (key + 1) * SPAN_IDS }));
  }

  /** For messages whose batches may not be in memory. */
  add(from: number, to: number): void {
    this.ids.addRange(from, to);
    this.#unmeasured.addRange(from, to);
    for (let span = spanOf(from); span <= spanOf(to - 1); span++) this.#spans.advance(span, UNKNOWN_MS);
  }

  /** For messages of a batch that has just come. */
  addFrom(batch: Batch, from: number, to: number): void {
    this.ids.addRange(from, to);
    this.bodyBytes += batch.bytesIn(from, to);
    for (let id = from; id < to; id++)
      this.#spans.advance(spanOf(id), firstDueAtMsOf(batch, id), enqueuedAtMsOf(batch, id));
  }

  /** Takes out one message, which is in `batch`. Returns whether it was here. */
  take(id: number, batch: Batch): boolean {
    if (!this.ids.delete(id)) return false;
    if (!this.#unmeasured.delete(id)) this.bodyBytes -= batch.sizeOf(id);
    const span = spanOf(id);
    const nextId = this.ids.lowestFrom(span * SPAN_IDS);
    if (nextId === undefined || spanOf(nextId) !== span) this.#spans.delete(span);
    return true;
  }

  takeAll(): IdRanges {
    this.#spans.clear();
    this.#unmeasured.takeAll();
    this.bodyBytes = 0;
    return this.ids.takeAll();
  }

  dueAtMsOf(id: number, batch: Batch): number {
    return this.#state.sections.get(DELAYS)?.retryAtMs.get(id) || firstDueAtMsOf(batch, id);
  }

  /**
   * Looks at the first span, and moves to `due`, earliest first, those of its messages whose time has come and which no
   * message of another span precedes. Returns false, with nothing done, if it must wait for a page.
   */
  takeDue(wallMs: number, due: IdRanges): boolean {
    const span = this.#spans.first?.key as number;
    const parts = this.#partsOf(span);
    if (!parts) return false;
    this.#spans.delete(span);
    const rival = this.#spans.first;
    const untilMs = Math.min(wallMs, this.nextDueAtMs);
    const retries = this.#state.sections.get(DELAYS)?.retryAtMs;
    const taken: DueMessage[] = [];
    let next: DueEntry | undefined;
    for (const [batch, from, to] of parts) {
      this.#measure(batch, from, to);
      for (let id = from; id < to; id++) {
        const dueAtMs = (retries?.size && retries.get(id)) || firstDueAtMsOf(batch, id);
        if (dueAtMs > untilMs && next && dueAtMs > next.dueAtMs) continue;
        const message = { key: span, dueAtMs, enqueuedAtMs: enqueuedAtMsOf(batch, id), id, batch };
        if (dueAtMs <= wallMs && (!rival || precedes(message, rival))) taken.push(message);
        else if (!next || precedes(message, next)) next = message;
      }
    }
    if (next) this.#spans.advance(span, next.dueAtMs, next.enqueuedAtMs);
    for (const { id, batch } of taken.sort((a, b) => a.dueAtMs - b.dueAtMs || a.enqueuedAtMs - b.enqueuedAtMs)) {
      this.take(id, batch);
      due.add(id);
    }
    return true;
  }

  /** The batch of a waiting message. If that is not in memory, it begins to read it and returns undefined. */
  batchOf(id: number): Batch | undefined {
    const level = this.#state.levelOf(id);
    const batch = level.find(id);
    if (batch || this.#isLoading) return batch;
    this.#isLoading = true;
    level.loadPage(id, () => {
      this.#isLoading = false;
      this.#events.loaded();
    });
    return undefined;
  }

  /** The runs of a span's waiting messages, cut so that each lies in one batch. */
  #partsOf(span: number): [batch: Batch, from: number, to: number][] | undefined {
    const runs: [from: number, to: number][] = [];
    this.ids.forEachRun(span * SPAN_IDS, (span + 1) * SPAN_IDS, (from, to) => void runs.push([from, to]));
    const earlier = this.#found;
    const parts: [Batch, number, number][] = [];
    for (const [from, to] of runs) {
      for (let id = from; id < to; ) {
        const batch = earlier.find((found) => found.covers(id)) ?? this.batchOf(id);
        if (!batch) {
          this.#found = parts.map(([found]) => found);
          return undefined;
        }
        parts.push([batch, id, Math.min(to, batch.endId)]);
        id = batch.endId;
      }
    }
    if (earlier.length > 0) this.#found = [];
    return parts;
  }

  #measure(batch: Batch, from: number, to: number): void {
    if (this.#unmeasured.size === 0) return;
    this.#unmeasured.forEachRun(from, to, (runFrom, runTo) => {
      this.bodyBytes += batch.bytesIn(runFrom, runTo);
      this.#events.found(batch, runFrom, runTo);
    });
    this.#unmeasured.deleteRange(from, to);
  }
}

function spanOf(id: number): number {
  return Math.floor(id / SPAN_IDS);
}
