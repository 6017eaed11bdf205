import { EventEmitter, once } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import { nodeDisk } from "../../src/platform/disk.ts";

/**
 * Real files, but the test decides when their syncs return, whether they fail, and how much of the disk is free.
 * A sync only takes time. No test can see a real one without a power cut, and on a disk that other tests are flooding it
 * may take seconds. Spawned brokers do sync, and `MemoryDisk` loses what was not synced.
 */
export class ControlledDisk {
  freeBytes = 2 ** 40;
  syncDelayMs = 1;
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
    const control = (file) => ({ ...file, sync: () => this.#sync() });
    const changes = {
      create: async (name) => control(await directory.create(name)),
      open: async (name) => control(await directory.open(name)),
      sync: () => this.#sync(),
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

  async #sync() {
    this.syncsBegun++;
    if (this.#isHeld) {
      await new Promise((proceed) => {
        this.#waiting.push(proceed);
        this.#events.emit("held");
      });
    }
    await delay(this.syncDelayMs);
    if (this.syncError) throw this.syncError;
  }
}
