import type { Clock } from "../../platform/clock.ts";
import { Fifo } from "../fifo.ts";

/**
 * A slice is limited by count and not by time, because a visit mostly only schedules work, which runs after the slice.
 */
const VISITS_PER_TURN = 250;

/**
 * Runs long loops, such as a tick of every Raft group, in slices with a turn of the event loop in between. Loops run in
 * the order in which they were added. If none is under way, the first slice runs at once.
 */
export class SlicedLoops {
  readonly #clock: Clock;
  /** Each makes one visit, and returns false if none was left. */
  readonly #loops = new Fifo<() => boolean>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get isIdle(): boolean {
    return this.#loops.length === 0;
  }

  /** `items` may change meanwhile, as a `Map` may while it is iterated. */
  add<Item>(items: Iterator<Item>, visit: (item: Item) => void): void {
    const wasIdle = this.isIdle;
    this.#loops.push(() => {
      const next = items.next();
      if (!next.done) visit(next.value);
      return !next.done;
    });
    if (wasIdle) this.#runSlice();
  }

  #runSlice(): void {
    for (let visits = 0; visits < VISITS_PER_TURN && !this.isIdle; visits++) {
      if (!this.#loops.first?.()) this.#loops.shift();
    }
    if (!this.isIdle) this.#clock.soon(() => this.#runSlice());
  }
}
