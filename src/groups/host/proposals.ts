import type { Clock } from "../../platform/clock.ts";
import { Fifo } from "../../primitives/fifo.ts";

interface Waiter {
  readonly index: number;
  readonly done: () => void;
}

/** Who waits for which of a leader's entries, and how long that takes. */
export class Proposals {
  /** Of the last one that was timed. Only one is at a time, which spares the others a look at the clock. */
  latencyMs = 0;
  readonly #clock: Clock;
  #waiters = new Fifo<Waiter>();
  #timed: { readonly index: number; readonly sinceMs: number } | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  made(index: number): void {
    this.#timed ??= { index, sinceMs: this.#clock.nowMs() };
  }

  whenDone(index: number, done: () => void): void {
    this.#waiters.push({ index, done });
  }

  doneUpTo(index: number): void {
    if (this.#timed && this.#timed.index <= index) {
      this.latencyMs = this.#clock.nowMs() - this.#timed.sinceMs;
      this.#timed = undefined;
    }
    while ((this.#waiters.first?.index ?? Number.POSITIVE_INFINITY) <= index) this.#waiters.shift()?.done();
  }

  /** Nobody who waits now is answered. */
  abandon(): void {
    this.#timed = undefined;
    this.#waiters = new Fifo();
  }
}
