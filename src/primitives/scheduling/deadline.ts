import type { Clock, Timer } from "../../platform/clock.ts";

/** A longer wait is made of steps of this length, since a Node timer overflows at about 24 days. */
const MAX_STEP_MS = 3_600_000;

/**
 * Runs an action at a time that may be years away. Putting it off is cheap: that changes a number and sets no new
 * timer.
 */
export class Deadline {
  readonly #clock: Clock;
  readonly #action: () => void;
  #dueMs = Number.POSITIVE_INFINITY;
  #timer: Timer | undefined;
  #timerDueMs = Number.POSITIVE_INFINITY;

  constructor(clock: Clock, action: () => void) {
    this.#clock = clock;
    this.#action = action;
  }

  /** Replaces any earlier time. `Infinity` is never. */
  setIn(delayMs: number): void {
    if (delayMs === Number.POSITIVE_INFINITY) {
      this.clear();
      return;
    }
    this.#dueMs = this.#clock.nowMs() + delayMs;
    if (this.#dueMs < this.#timerDueMs) this.#arm();
  }

  clear(): void {
    this.#timer?.cancel();
    this.#timer = undefined;
    this.#timerDueMs = Number.POSITIVE_INFINITY;
  }

  #arm(): void {
    const nowMs = this.#clock.nowMs();
    const stepMs = Math.min(Math.max(1, Math.ceil(this.#dueMs - nowMs)), MAX_STEP_MS);
    this.#timer?.cancel();
    this.#timerDueMs = Math.min(this.#dueMs, nowMs + stepMs);
    this.#timer = this.#clock.after(stepMs, () => {
      this.clear();
      if (this.#clock.nowMs() < this.#dueMs) this.#arm();
      else this.#action();
    });
  }
}
