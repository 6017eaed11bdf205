const RESOLVED = Promise.resolve();
const TURN_MS = 0.02;
const EPOCH_MS = 1_700_000_000_000;
/** Node reports unhandled rejections only when its own loop turns. */
const EVENTS_PER_REAL_TURN = 1024;

function isBefore(a, b) {
  return a.atMs < b.atMs || (a.atMs === b.atMs && a.order < b.order);
}

/** Virtual time: runs one event, then every microtask that follows from it, then the next event. */
export class Scheduler {
  nowMs = 0;
  eventCount = 0;
  /** The process whose event, or its microtasks, is running. */
  current;
  #heap = [];
  #order = 0;
  #isStopped = false;

  at(atMs, action, process) {
    const heap = this.#heap;
    const event = { atMs, order: this.#order++, action, process };
    let at = heap.length;
    for (; at > 0 && isBefore(event, heap[(at - 1) >> 1]); at = (at - 1) >> 1) heap[at] = heap[(at - 1) >> 1];
    heap[at] = event;
    return event;
  }

  after(delayMs, action, process) {
    return this.at(this.nowMs + delayMs, action, process);
  }

  sleep(delayMs) {
    return new Promise((resolve) => this.after(delayMs, resolve));
  }

  stop() {
    this.#isStopped = true;
  }

  /** Resolves after `stop`. */
  run(failed) {
    return new Promise((resolve) => {
      // A tick that is asked for by a microtask runs when no microtask is left.
      const afterMicrotasks = () => process.nextTick(step);
      const step = () => {
        if (this.#isStopped || this.#heap.length === 0) return void setImmediate(resolve);
        try {
          this.#fire(this.#take());
        } catch (error) {
          failed(error);
        }
        if (++this.eventCount % EVENTS_PER_REAL_TURN === 0) setImmediate(step);
        else RESOLVED.then(afterMicrotasks);
      };
      setImmediate(step);
    });
  }

  #fire({ atMs, action, process }) {
    this.nowMs = atMs;
    this.current = process;
    if (process) process.run(action);
    else action();
  }

  #take() {
    const heap = this.#heap;
    const first = heap[0];
    const last = heap.pop();
    if (first === last) return first;
    let at = 0;
    for (let child = 1; child < heap.length; child = 2 * at + 1) {
      if (child + 1 < heap.length && isBefore(heap[child + 1], heap[child])) child++;
      if (!isBefore(heap[child], last)) break;
      heap[at] = heap[child];
      at = child;
    }
    heap[at] = last;
    return first;
  }
}

/** One run of a program, and its Clock. While it is frozen its events wait, and once it is dead they never fire. */
export class Process {
  isDead = false;
  beforeEvent = () => {};
  #scheduler;
  #startMs;
  #waiting;

  constructor(scheduler, host) {
    this.#scheduler = scheduler;
    this.#startMs = scheduler.nowMs;
    this.host = host;
  }

  get isFrozen() {
    return this.#waiting !== undefined;
  }

  freeze() {
    this.#waiting ??= [];
  }

  thaw() {
    for (const action of this.#waiting ?? []) this.#scheduler.after(0, action, this);
    this.#waiting = undefined;
  }

  run(action) {
    if (this.isDead) return;
    if (this.#waiting) return void this.#waiting.push(action);
    this.#scheduler.current = this;
    this.beforeEvent();
    action();
  }

  nowMs() {
    return this.#scheduler.nowMs - this.#startMs;
  }

  wallMs() {
    return EPOCH_MS + Math.floor(this.#scheduler.nowMs);
  }

  after(delayMs, action) {
    let isCancelled = false;
    this.#scheduler.after(Math.max(1, delayMs), () => isCancelled || action(), this);
    return {
      cancel() {
        isCancelled = true;
      },
    };
  }

  every(periodMs, action) {
    const fire = () => {
      timer = this.after(periodMs, fire);
      action();
    };
    let timer = this.after(periodMs, fire);
    return { cancel: () => timer.cancel() };
  }

  soon(action) {
    this.#scheduler.after(TURN_MS, action, this);
  }
}
