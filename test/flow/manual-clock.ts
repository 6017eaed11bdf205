/** A clock whose time and event loop move only when a test moves them. */
export class ManualClock {
  timeMs = 0;
  #soon = [];

  nowMs() {
    return this.timeMs;
  }

  soon(action) {
    this.#soon.push(action);
  }

  /** Runs what was waiting for the loop to turn, and the promises that it settles. Answers whether anything was. */
  async turnLoop() {
    const actions = this.#soon.splice(0);
    for (const action of actions) action();
    await microtasksDone();
    return actions.length > 0;
  }
}

export const microtasksDone = () => new Promise(setImmediate);
