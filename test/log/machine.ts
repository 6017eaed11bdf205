// A machine for the log to run on: a disk, and an event loop that a test turns by hand in an order drawn from a seed.
import { Log } from "../../src/log/log.ts";
import { recover } from "../../src/log/recovery/recovery.ts";
import { seededRandom } from "../raft/seeded-random.ts";
import { MemoryDisk } from "../support/memory-disk.ts";

export const DATA = "/data";
export const MiB = 1024 * 1024;

export const segmentPath = (number) => `${DATA}/${String(number).padStart(10, "0")}.log`;
export const indexPath = (number) => segmentPath(number).replace(/log$/, "index");

/** Bytes that differ for every key, so that no body can pass for another. */
export const bytesFor = (key, sizeBytes) => Buffer.alloc(sizeBytes, `<${key}>`);

/** Runs `check` for `count` seeds, or for LOG_SEEDS of them from LOG_FIRST_SEED on. */
export async function forSeeds(count, check) {
  const first = Number(process.env.LOG_FIRST_SEED ?? 1);
  for (let seed = first; seed < first + Number(process.env.LOG_SEEDS ?? count); seed++) {
    try {
      await check(seed);
    } catch (cause) {
      throw new Error(`${cause.message} (replay with LOG_FIRST_SEED=${seed} LOG_SEEDS=1)`, { cause });
    }
  }
}

const microtasksDone = () => new Promise(setImmediate);

export class Machine {
  warnings = [];
  failures = [];
  failed = (error) => this.failures.push(error);
  #tasks = [];

  constructor(seed = 1, limits = {}) {
    this.random = seededRandom(seed);
    this.limits = { segmentBytes: 64 * MiB, cacheBytes: 2 * MiB, readBytes: 8 * MiB, ...limits };
    this.clock = { nowMs: () => 0, soon: (run) => this.#tasks.push({ run, kind: "soon" }) };
    this.disk = new MemoryDisk({
      random: this.random,
      schedule: (run, operation) => this.#tasks.push({ run, ...operation }),
    });
  }

  /** Runs one waiting task, unless `isHeld` picks them all. Returns whether it ran one. */
  async step(isHeld = () => false) {
    const ready = () => this.#tasks.filter((task) => !isHeld(task));
    if (ready().length === 0) await microtasksDone();
    const task = this.random.pick(ready());
    if (!task) return false;
    this.#tasks.splice(this.#tasks.indexOf(task), 1);
    task.run();
    await microtasksDone();
    return true;
  }

  /** Runs until nothing is left to do but the tasks that `isHeld` picks. */
  async settle(isHeld = undefined) {
    while (await this.step(isHeld));
  }

  /** Runs until `promise` settles, or answers nothing after `maxSteps`. */
  async finish(promise, maxSteps = Number.POSITIVE_INFINITY) {
    let isSettled = false;
    const note = () => {
      isSettled = true;
    };
    promise.then(note, note);
    for (let steps = 0; !isSettled; steps++) {
      if (steps >= maxSteps) return undefined;
      if (!(await this.step()) && !isSettled) throw this.failures[0] ?? new Error("the log is stuck");
    }
    return promise;
  }

  async start() {
    const directory = await this.disk.lock(DATA);
    const note = (fields, message) => this.warnings.push({ ...fields, message });
    const recovery = await recover(directory, { warn: note, error: note });
    const { clock, random, limits } = this;
    const log = new Log({ directory, clock, random, ...limits, failed: this.failed }, recovery);
    return { log, replay: recovery.replay };
  }

  open() {
    return this.finish(this.start());
  }

  crash() {
    this.#tasks = [];
    this.disk.crash();
  }

  kill() {
    this.#tasks = [];
    this.disk.kill();
  }
}
