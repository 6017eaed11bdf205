import type { Clock } from "../../platform/clock.ts";
import { Coalescer } from "../coalescer.ts";
import { Fifo } from "../fifo.ts";

const SLICE_MS = 2;

/** Lets tasks go on one at a time, and gives the event loop back between slices, however many come at once. */
export class Pacer {
  readonly #clock: Clock;
  readonly #line = new Fifo<() => void>();
  readonly #nextTask: Coalescer = Coalescer.untilTurnEnds(() => this.#releaseOne());
  readonly #nextSlice: Coalescer;
  #sliceEndMs: number | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
    this.#nextSlice = Coalescer.untilLoopTurns(clock, () => {
      this.#sliceEndMs = undefined;
      this.#releaseOne();
    });
  }

  /** Resolves when the caller may do a small piece of work. */
  turn(): Promise<void> {
    this.#nextTask.request();
    return new Promise((resolve) => this.#line.push(resolve));
  }

  #releaseOne(): void {
    if (this.#line.length === 0) return;
    this.#nextSlice.request();
    const nowMs = this.#clock.nowMs();
    this.#sliceEndMs ??= nowMs + SLICE_MS;
    if (nowMs >= this.#sliceEndMs) return;
    this.#line.shift()?.();
    this.#nextTask.request();
  }
}
