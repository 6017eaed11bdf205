import type { Clock } from "../../platform/clock.ts";

/**
 * Runs many actions in one callback of the event loop, when the I/O that is ready now has been handled. A callback for
 * each would cost more than a small action does. Unlike with `Clock.soon`, no microtask runs between two of them.
 */
export class ActionBatch {
  readonly #clock: Clock;
  #actions: (() => void)[] = [];

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** An action that is added while the batch runs waits for the next turn. */
  soon(action: () => void): void {
    if (this.#actions.push(action) === 1) this.#clock.soon(this.#runAll);
  }

  readonly #runAll = (): void => {
    const actions = this.#actions;
    this.#actions = [];
    for (const action of actions) action();
  };
}
