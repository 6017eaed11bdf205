const RESOLVED: Promise<void> = Promise.resolve();

/** Such as a `Clock` or an `ActionBatch`. */
export interface Deferrer {
  soon(action: () => void): void;
}

const MICROTASKS: Deferrer = { soon: (action) => void RESOLVED.then(action) };

/** Folds many requests into one later run of an action. This is how batches form without a timer. */
export class Coalescer {
  readonly #deferrer: Deferrer;
  readonly #run: () => void;
  #isRequested = false;

  /** Runs when the code that is running now, such as a reader's turn, is done. */
  static untilTurnEnds(action: () => void): Coalescer {
    return new Coalescer(MICROTASKS, action);
  }

  /** Runs when every socket that is ready now has been read. */
  static untilLoopTurns(deferrer: Deferrer, action: () => void): Coalescer {
    return new Coalescer(deferrer, action);
  }

  private constructor(deferrer: Deferrer, action: () => void) {
    this.#deferrer = deferrer;
    this.#run = (): void => {
      this.#isRequested = false;
      action();
    };
  }

  request(): void {
    if (this.#isRequested) return;
    this.#isRequested = true;
    this.#deferrer.soon(this.#run);
  }
}
