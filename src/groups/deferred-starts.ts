import type { Clock, Timer } from "../platform/clock.ts";

const GATHER_MS = 20;
/** So many start at once, since a program that declares a few queues and then uses them gains nothing from waiting. */
const STARTED_AT_ONCE = 16;

/**
 * Starts the groups of new queues together. Electing a leader takes two syncs, for which a client that declares queue
 * after queue would wait each time. A queue that somebody wants to use starts at once.
 */
export class DeferredGroupStarts {
  readonly #clock: Clock;
  readonly #starts = new Map<number, () => void>();
  #timer: Timer | undefined;
  /** How many queues have been declared in a row, each soon after the last. */
  #runLength = 0;
  #lastAtMs = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  add(id: number, start: () => void): void {
    const nowMs = this.#clock.nowMs();
    this.#runLength = nowMs - this.#lastAtMs < GATHER_MS ? this.#runLength + 1 : 1;
    this.#lastAtMs = nowMs;
    this.#starts.set(id, start);
    if (this.#runLength <= STARTED_AT_ONCE) this.start(id);
    else this.#timer ??= this.#clock.after(GATHER_MS, () => this.startAll());
  }

  start(id: number): void {
    const start = this.#starts.get(id);
    this.#starts.delete(id);
    start?.();
  }

  startAll(): void {
    this.#timer?.cancel();
    this.#timer = undefined;
    for (const id of this.#starts.keys()) this.start(id);
  }
}
