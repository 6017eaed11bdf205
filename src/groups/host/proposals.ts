import type { Clock } from "../../platform/clock.ts";
import { Fifo } from "../../primitives/fifo.ts";

interface Waiter {
  readonly index: number;
  readonly done: () => void;
}

/** The callbacks that wait for a leader's entries to be committed, and how long a commit takes. */
export class Proposals {
  /**
   * How long the last timed proposal took. Only one is timed at a time, which spares the others a look at the clock.
   */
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

  /** Drops the callbacks, since this member no longer leads. */
  abandon(): void {
    this.#timed = undefined;
    this.#waiters = new Fifo();
  }
}
