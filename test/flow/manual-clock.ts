/** A clock whose time and event loop move only when a test moves them. */
export class ManualClock {
  timeMs = 0;
  timers = new Set();
  #soon = [];

  nowMs() {
    return this.timeMs;
  }

  soon(action) {
    this.#soon.push(action);
  }

  after(delayMs, action) {
    if (delayMs >= 2 ** 31) throw new RangeError("setTimeout would fire this at once");
    const timer = { dueMs: this.timeMs + delayMs, action, cancel: () => this.timers.delete(timer) };
    this.timers.add(timer);
    return timer;
  }

  /** Lets time pass, and runs each timer at its own time. */
  advance(elapsedMs) {
    const endMs = this.timeMs + elapsedMs;
    for (;;) {
      const [next] = [...this.timers].sort((a, b) => a.dueMs - b.dueMs);
      if (!next || next.dueMs > endMs) break;
      next.cancel();
      this.timeMs = next.dueMs;
      next.action();
    }
    this.timeMs = endMs;
  }

  /** Runs what was waiting for the loop to turn, and the promises that it settles. Returns whether anything was. */
  async turnLoop() {
    const actions = this.#soon.splice(0);
    for (const action of actions) action();
    await microtasksDone();
    return actions.length > 0;
  }
}

export const microtasksDone = () => new Promise(setImmediate);
