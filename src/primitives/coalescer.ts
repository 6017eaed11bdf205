import type { Clock } from "../platform/clock.ts";

const RESOLVED: Promise<void> = Promise.resolve();

/** Folds many requests into one later run of an action. This is how batches form without a timer. */
export class Coalescer {
  readonly #schedule: (run: () => void) => void;
  readonly #run: () => void;
  #requested = false;

  /** Runs when the code that is running now, such as a reader's turn, is done. */
  static untilTurnEnds(action: () => void): Coalescer {
    return new Coalescer((run) => void RESOLVED.then(run), action);
  }

  /** Runs once the event loop has handled the I/O that is ready now, so that requests from many sockets share a run. */
  static untilLoopTurns(clock: Clock, action: () => void): Coalescer {
    return new Coalescer((run) => clock.soon(run), action);
  }

  private constructor(schedule: (run: () => void) => void, action: () => void) {
    this.#schedule = schedule;
    this.#run = (): void => {
      this.#requested = false;
      action();
    };
  }

  request(): void {
    if (this.#requested) return;
    this.#requested = true;
    this.#schedule(this.#run);
  }
}
