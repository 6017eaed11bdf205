import { EventEmitter, once } from "node:events";
import { vi } from "vitest";

/** Retries `check` until it stops throwing, for what announces itself by no event. */
export function eventually(check) {
  return vi.waitFor(check, { interval: 10, timeout: 20_000 });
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

  /** Resolves to the first truthy answer of `look`. */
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

/** Answers `read()` once it has stood still through several rounds of other work, which gave it the chance to move. */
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
