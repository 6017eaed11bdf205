import { EventEmitter, once } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import { nodeDisk } from "../../src/platform/disk.ts";

/** The real disk, but the test decides when its syncs return, whether they fail, and how much of it is free. */
export class ControlledDisk {
  freeBytes = 2 ** 40;
  syncDelayMs = 0;
  /** What syncs throw from now on. */
  syncError = undefined;
  syncsBegun = 0;
  readsBegun = 0;
  #isHeld = false;
  #waiting = [];
  #events = new EventEmitter();

  hold() {
    this.#isHeld = true;
  }

  /** Resolves once a sync is being held. */
  async holding() {
    while (this.#waiting.length === 0) await once(this.#events, "held");
  }

  /** Lets the syncs that wait now return, and holds the next. */
  step() {
    for (const proceed of this.#waiting.splice(0)) proceed();
  }

  release() {
    this.#isHeld = false;
    this.step();
  }

  async lock(path) {
    const directory = await nodeDisk.lock(path);
    const control = (file) => ({ ...file, sync: () => this.#sync(file) });
    const changes = {
      create: async (name) => control(await directory.create(name)),
      open: async (name) => control(await directory.open(name)),
      sync: () => this.#sync(directory),
      read: (...span) => {
        this.readsBegun++;
        return directory.read(...span);
      },
      freeBytes: async () => this.freeBytes,
    };
    return new Proxy(directory, {
      get: (real, key) => changes[key] ?? (typeof real[key] === "function" ? real[key].bind(real) : real[key]),
    });
  }

  async #sync(target) {
    this.syncsBegun++;
    if (this.#isHeld) {
      await new Promise((proceed) => {
        this.#waiting.push(proceed);
        this.#events.emit("held");
      });
    }
    if (this.syncDelayMs > 0) await delay(this.syncDelayMs);
    if (this.syncError) throw this.syncError;
    await target.sync();
  }
}
