import { EventEmitter, once } from "node:events";
import { setTimeout as delay } from "node:timers/promises";

const TIMEOUT_MS = 20_000;
const FIRST_PAUSE_MS = 10;
const LONGEST_PAUSE_MS = 100;

/**
 * Retries `check` until it stops throwing, for what announces itself by no event. The pauses grow, since a check is often
 * an HTTP request, and a wait of seconds would otherwise keep a core busy.
 */
export async function eventually(check) {
  const deadlineMs = performance.now() + TIMEOUT_MS;
  for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(1.5 * pauseMs, LONGEST_PAUSE_MS)) {
    try {
      return await check();
    } catch (error) {
      if (performance.now() > deadlineMs) throw error;
    }
    await delay(pauseMs);
  }
}

/** What has arrived so far, and a way to wait for more. */
export class Arrivals {
  items = [];
  #events = new EventEmitter().setMaxListeners(0);
  #endedBy;

  add = (item) => {
    this.items.push(item);
    this.#events.emit("change");
  };

  /** Fails whoever waits for more. */
  end(reason) {
    this.#endedBy = reason;
    this.#events.emit("change");
  }

  /** Resolves to the first truthy result of `look`. */
  async until(look) {
    for (;;) {
      const found = look(this.items);
      if (found) return found;
      if (this.#endedBy) throw new Error(this.#endedBy);
      await once(this.#events, "change");
    }
  }

  atLeast(count) {
    return this.until((items) => items.length >= count && items);
  }
}

const QUIET_ROUNDS = 3;

/** Resolves to `read()` once it has stood still through several rounds of other work, which gave it the chance to move. */
export async function standstill(read, otherWork) {
  let last = await read();
  for (let quiet = 0; quiet < QUIET_ROUNDS; ) {
    await otherWork();
    const now = await read();
    quiet = now === last ? quiet + 1 : 0;
    last = now;
  }
  return last;
}
