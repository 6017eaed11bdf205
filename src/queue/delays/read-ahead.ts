import type { Batch } from "../state/batch.ts";
import type { QueueState } from "../state/state.ts";
import type { Schedule, SpanIds } from "./schedule.ts";

/** Each round reads what is due within the time of two rounds, so that no message falls between them. */
export const READ_AHEAD_ROUND_MS = 1000;
export const READ_AHEAD_MS: number = 2 * READ_AHEAD_ROUND_MS;
/** More would only push out of the cache what is due sooner. */
const BYTES_PER_ROUND = 8 * 2 ** 20;

/**
 * Reads waiting messages into the cache shortly before they are due. Those of one moment lie in as many places as the
 * sorter has made chunks, and would otherwise be late by a read for each.
 */
export class DueReadAhead {
  readonly #state: QueueState;
  readonly #schedule: Schedule;
  /** What is left of the round, the earliest last. */
  #spans: SpanIds[] = [];
  #bytesLeft = 0;
  #isReading = false;
  #roundAtMs = Number.NEGATIVE_INFINITY;

  constructor(state: QueueState, schedule: Schedule) {
    this.#state = state;
    this.#schedule = schedule;
  }

  /** Begins a round, unless the last one is recent. */
  request(wallMs: number): void {
    if (Math.abs(wallMs - this.#roundAtMs) < READ_AHEAD_ROUND_MS) return;
    this.#roundAtMs = wallMs;
    this.#bytesLeft = BYTES_PER_ROUND;
    this.#spans = this.#schedule.spansDue(wallMs, wallMs + READ_AHEAD_MS).reverse();
    if (!this.#isReading) this.#readOn();
  }

  stop(): void {
    this.#spans = [];
  }

  readonly #readOn = (): void => {
    this.#isReading = false;
    for (let span = this.#spans.at(-1); span && this.#bytesLeft > 0 && !this.#isReading; span = this.#spans.at(-1)) {
      const id = this.#schedule.ids.lowestFrom(span.from);
      if (id === undefined || id >= span.to) this.#spans.pop();
      else this.#isReading = this.#startRead(id, span);
    }
  };

  /** Returns false if the batch of this message needs no read. */
  #startRead(id: number, span: SpanIds): boolean {
    const level = this.#state.levelOf(id);
    const batch = level.find(id);
    if (!batch) {
      level.loadPage(id, this.#readOn);
      return true;
    }
    span.from = batch.endId;
    if (batch.body.bytes || !this.#hasDue(batch, id)) return false;
    this.#bytesLeft -= batch.body.sizeBytes;
    level.loadBodies(id, this.#readOn, 0);
    return true;
  }

  #hasDue(batch: Batch, fromId: number): boolean {
    const schedule = this.#schedule;
    for (let id = fromId; id < batch.endId; id++) {
      if (schedule.dueAtMsOf(id, batch) <= this.#roundAtMs + READ_AHEAD_MS && schedule.ids.has(id)) return true;
    }
    return false;
  }
}
