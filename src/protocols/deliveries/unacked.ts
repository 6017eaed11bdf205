import { AmqpError } from "../../amqp/errors.ts";
import type { Pool } from "../../flow/pools/pool.ts";
import type { ModifiedOutcome, QueueClient } from "../../groups/client/queue-client.ts";
import { assert } from "../../platform/assert.ts";
import type { IdSet } from "../../primitives/ids/id-set.ts";
import type { Disposition } from "../../queue/requests.ts";
import type { HeldDeliveries } from "../../transport/client.ts";

/** Stands for the message id of a delivery that its queue has taken back. Settling it has no effect on the queue. */
export const REVOKED = 0;

/** What a client says of a delivery. */
export type DeliveryOutcome = Disposition | ModifiedOutcome;

/** Whom a delivery was made to: a consumer, or the gets from one queue. */
export interface Recipient {
  readonly queue: QueueClient;
  /** Its own time to acknowledge, which overrides the queue's and the node's. */
  readonly timeoutMs?: number | undefined;
  /** Settles `count` deliveries, whose ids rise from `firstId`. */
  settle(firstId: number, count: number, settlement: DeliveryOutcome): void;
}

/**
 * Deliveries to one recipient within one step of age, whose tags and message ids both rise by one from `tag` and `id`.
 * It is never empty. `step` is the value of `#ageSteps` when they were made.
 */
interface DeliveryRun {
  tag: number;
  id: number;
  count: number;
  readonly recipient: Recipient;
  readonly step: number;
}

/** Runs are kept in blocks of at most this many, so that splitting or removing one never shifts a long array. */
const MAX_BLOCK_RUNS = 128;
/** What a run takes of the heap. */
const RUN_BYTES = 72;
/**
 * A channel's first runs, up to this many, are free. Each further full set of as many counts against the node's pool.
 */
const OWN_RUNS = 1024;
const AGE_STEP_MS = 1000;

/**
 * A channel's unacknowledged deliveries. They are kept as runs in the order of their tags, so that a million
 * consecutive ones take the memory of one.
 */
export class Unacked {
  count = 0;
  readonly #pool: Pool;
  /** There is always a block, and none is empty unless it is the only one. */
  readonly #blocks: DeliveryRun[][] = [[]];
  #runCount = 0;
  #pooledRuns = 0;
  #ageSteps = 0;
  #sinceStepMs = 0;
  #longestSettledSteps = 0;
  /** The step of each recipient's oldest run. It is built when somebody asks, and dropped when a run goes. */
  #oldestSteps: Map<Recipient, number> | undefined;

  constructor(pool: Pool) {
    this.#pool = pool;
  }

  /** Whether the channel must settle some before it gets more, as if it had set a prefetch. */
  get isFull(): boolean {
    return this.hasPooled && this.#pool.isFull;
  }

  get hasPooled(): boolean {
    return this.#pooledRuns > 0;
  }

  /** The age of the oldest delivery, or 0 if there is none. */
  get oldestMs(): number {
    const oldest = this.#blocks[0]?.[0];
    return oldest ? this.#ageMsOf(oldest.step) : 0;
  }

  /** The same for one recipient. Asking for each of many takes one pass over the runs, and not one for each. */
  oldestMsOf(recipient: Recipient): number {
    if (!this.#oldestSteps?.has(recipient)) {
      this.#oldestSteps = new Map();
      for (const block of this.#blocks) {
        for (const run of block)
          if (!this.#oldestSteps.has(run.recipient)) this.#oldestSteps.set(run.recipient, run.step);
      }
    }
    return this.#ageMsOf(this.#oldestSteps.get(recipient) ?? this.#ageSteps);
  }

  /** The greatest age at which a delivery has been settled. */
  get longestSettledMs(): number {
    return this.#longestSettledSteps * AGE_STEP_MS;
  }

  /** What the recipients that pass `isWanted` hold of each queue that still counts on them. */
  byQueue(isWanted: (recipient: Recipient) => boolean): HeldDeliveries[] {
    const held = new Map<QueueClient, HeldDeliveries>();
    for (const block of this.#blocks) {
      for (const { recipient, id, count, step } of block) {
        const { queue } = recipient;
        if (id === REVOKED || queue.isGone || !isWanted(recipient)) continue;
        const { unackedCount = 0, oldestUnackedMs = this.#ageMsOf(step) } = held.get(queue) ?? {};
        held.set(queue, { queue, unackedCount: unackedCount + count, oldestUnackedMs });
      }
    }
    return [...held.values()];
  }

  add(tag: number, id: number, recipient: Recipient): void {
    const blockAt = this.#blocks.length - 1;
    const block = this.#blocks[blockAt] as DeliveryRun[];
    const last = block.length > 0 ? block[block.length - 1] : undefined;
    this.count++;
    if (last?.recipient === recipient && last.step === this.#ageSteps && continues(last, tag, id)) last.count++;
    else this.#insert(blockAt, block.length, { tag, id, count: 1, recipient, step: this.#ageSteps });
  }

  /**
   * Settles what a client's ack or nack names, and throws if the tag is unknown. Tag 0 with `multiple` stands for all.
   */
  settle(tag: number, multiple: boolean, disposition: Disposition): void {
    if (multiple) this.settleRange(0, this.endOf(tag, true), disposition);
    else if (this.settleRange(tag, tag + 1, disposition) === 0) throw unknownTag(tag);
  }

  /** Returns the tag after the last that `settle` would settle, or throws as that would. */
  endOf(tag: number, multiple: boolean): number {
    if (multiple && tag === 0) {
      const last = this.#blocks.at(-1)?.at(-1);
      return last ? last.tag + last.count : 0;
    }
    const block = this.#blocks[this.#blockOf(tag)] as DeliveryRun[];
    const run = block[runOf(block, tag)];
    if (!run || run.tag > tag) throw unknownTag(tag);
    return tag + 1;
  }

  /** Settles those that are here of the tags from `from` up to `to`, and returns how many that were. */
  settleRange(from: number, to: number, settlement: DeliveryOutcome): number {
    const countBefore = this.count;
    for (let tag = from; tag < to; ) {
      const blockAt = this.#blockOf(tag);
      const block = this.#blocks[blockAt] as DeliveryRun[];
      const runAt = runOf(block, tag);
      const run = runAt < block.length ? (block[runAt] as DeliveryRun) : undefined;
      if (!run || run.tag >= to) break;
      const first = Math.max(tag, run.tag);
      const id = idAt(run, first);
      tag = Math.min(to, run.tag + run.count);
      this.#longestSettledSteps = Math.max(this.#longestSettledSteps, this.#ageSteps - run.step);
      this.#cut(blockAt, runAt, first, tag);
      run.recipient.settle(id, tag - first, settlement);
    }
    return countBefore - this.count;
  }

  /** Visits the messages of the tags from `from` up to `to`, as runs of ids. */
  forEachRun(from: number, to: number, visit: (queue: QueueClient, fromId: number, toId: number) => void): void {
    for (let tag = from; tag < to; ) {
      const block = this.#blocks[this.#blockOf(tag)] as DeliveryRun[];
      const run = block[runOf(block, tag)];
      if (!run || run.tag >= to) return;
      const first = Math.max(tag, run.tag);
      const id = idAt(run, first);
      tag = Math.min(to, run.tag + run.count);
      if (id !== REVOKED) visit(run.recipient.queue, id, id + tag - first);
    }
  }

  /** Settles all that one recipient holds. */
  settleAllOf(recipient: Recipient, disposition: Disposition): void {
    const runs = this.#blocks.flat().filter((run) => run.recipient === recipient);
    for (const { tag, count } of runs) this.settleRange(tag, tag + count, disposition);
  }

  /** Lets time pass, and returns whether it has made the deliveries a step older. */
  age(elapsedMs: number): boolean {
    this.#sinceStepMs = (this.#sinceStepMs + elapsedMs) % AGE_STEP_MS;
    if (this.#sinceStepMs < elapsedMs) this.#ageSteps++;
    return this.#sinceStepMs < elapsedMs;
  }

  /**
   * If a delivery has been held for too long, returns the timeout that it has exceeded. `shortestMs` is the least that
   * `timeoutOf` can return, so the search stops at the first run that is younger.
   */
  overdue(shortestMs: number, timeoutOf: (recipient: Recipient) => number): number | undefined {
    for (const block of this.#blocks) {
      for (const { recipient, step } of block) {
        // The step in which it was delivered does not count, so no delivery times out early.
        const heldMs = (this.#ageSteps - 1 - step) * AGE_STEP_MS;
        if (heldMs < shortestMs) return undefined;
        if (heldMs >= timeoutOf(recipient)) return timeoutOf(recipient);
      }
    }
    return undefined;
  }

  /**
   * Marks the deliveries of these messages as `REVOKED`. Their tags stay, since the client will still settle them.
   * Returns whether there were any.
   */
  revoke(queue: QueueClient, ids: IdSet): boolean {
    const runs = this.#blocks.flat();
    let wasAnyHere = false;
    const keep = (run: DeliveryRun, from: number, to: number, id: number): void => {
      const blockAt = this.#blocks.length - 1;
      const piece = { ...run, tag: run.tag + from - run.id, id, count: to - from };
      if (from < to) this.#insert(blockAt, (this.#blocks[blockAt] as DeliveryRun[]).length, piece);
    };
    this.#blocks.splice(0, this.#blocks.length, []);
    this.#countRuns(-runs.length);
    for (const run of runs) {
      let next = run.id;
      if (run.recipient.queue === queue && run.id !== REVOKED) {
        ids.toRanges(run.id, run.id + run.count).forEachRange((from, to) => {
          keep(run, next, from, next);
          keep(run, from, to, REVOKED);
          next = to;
          wasAnyHere = true;
        });
      }
      keep(run, next, run.id + run.count, next);
    }
    return wasAnyHere;
  }

  /** A delivery may have been made at the very end of its step, so the age counts from there. */
  #ageMsOf(step: number): number {
    return Math.max(0, (this.#ageSteps - 1 - step) * AGE_STEP_MS + this.#sinceStepMs);
  }

  /** The first block that has `tag` or a later one, or else the last. */
  #blockOf(tag: number): number {
    let [low, high] = [0, this.#blocks.length - 1];
    while (low < high) {
      const middle = (low + high) >>> 1;
      const block = this.#blocks[middle] as DeliveryRun[];
      if (endsBefore(block[block.length - 1] as DeliveryRun, tag)) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  /** Takes the tags from `from` up to `to` out of a run that has them all. */
  #cut(blockAt: number, runAt: number, from: number, to: number): void {
    const block = this.#blocks[blockAt] as DeliveryRun[];
    const run = block[runAt] as DeliveryRun;
    const restCount = run.tag + run.count - to;
    this.count -= to - from;
    if (from > run.tag) {
      run.count = from - run.tag;
      if (restCount > 0) this.#insert(blockAt, runAt + 1, { ...run, tag: to, id: idAt(run, to), count: restCount });
    } else if (restCount > 0) {
      run.id = idAt(run, to);
      run.tag = to;
      run.count = restCount;
    } else {
      if (runAt === 0) block.shift();
      else block.splice(runAt, 1);
      if (block.length === 0 && this.#blocks.length > 1) this.#blocks.splice(blockAt, 1);
      this.#oldestSteps = undefined;
      this.#countRuns(-1);
    }
  }

  #insert(blockAt: number, runAt: number, run: DeliveryRun): void {
    const block = this.#blocks[blockAt] as DeliveryRun[];
    if (runAt === block.length) block.push(run);
    else block.splice(runAt, 0, run);
    if (block.length > MAX_BLOCK_RUNS) this.#blocks.splice(blockAt + 1, 0, block.splice(MAX_BLOCK_RUNS / 2));
    this.#countRuns(1);
  }

  #countRuns(change: number): void {
    this.#runCount += change;
    const pooledRuns = this.#runCount - (this.#runCount % OWN_RUNS);
    if (pooledRuns === this.#pooledRuns) return;
    assert(pooledRuns >= 0, "no run is removed twice", { runCount: this.#runCount });
    this.#pool.add((pooledRuns - this.#pooledRuns) * RUN_BYTES);
    this.#pooledRuns = pooledRuns;
  }
}

export function unknownTag(tag: number): AmqpError {
  return new AmqpError("PRECONDITION_FAILED", `unknown delivery tag ${tag}`);
}

function continues(run: DeliveryRun, tag: number, id: number): boolean {
  return run.tag + run.count === tag && idAt(run, tag) === id;
}

function idAt(run: DeliveryRun, tag: number): number {
  return run.id === REVOKED ? REVOKED : run.id + tag - run.tag;
}

function endsBefore(run: DeliveryRun, tag: number): boolean {
  return run.tag + run.count <= tag;
}

/** The first run that has `tag` or a later one, or else the length of the block. */
function runOf(block: readonly DeliveryRun[], tag: number): number {
  // Most clients acknowledge in order.
  if (block.length === 0 || !endsBefore(block[0] as DeliveryRun, tag)) return 0;
  let [low, high] = [1, block.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (endsBefore(block[middle] as DeliveryRun, tag)) low = middle + 1;
    else high = middle;
  }
  return low;
}
