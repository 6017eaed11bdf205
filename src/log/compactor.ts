import { Coalescer } from "../primitives/coalescer.ts";
import { sum } from "../primitives/sum.ts";
import type { Log, LogOptions } from "./log.ts";
import type { Segment } from "./segment.ts";

/** A group, as compaction sees it. */
export interface Checkpointable {
  /** Roughly the size of its next checkpoint. */
  readonly checkpointBytes: number;
  /** Appends a checkpoint, after which the group needs no earlier record but its bodies. */
  checkpoint(): void;
}

/** A queue, durable or not. */
export interface BodyHolder {
  /** Copies its bodies out of these segments, and then appends a checkpoint if a stored one names any of them. */
  relocate(segments: ReadonlySet<Segment>): Promise<void>;
}

export interface LogUsers {
  /** Undefined for a group that is gone. */
  groupOf(id: number): Checkpointable | undefined;
  bodyHolders(): Iterable<BodyHolder>;
}

/** Up to this much garbage, partly live segments are left alone, since most die soon by themselves. */
const TOLERATED_GARBAGE_SEGMENTS = 4;
/** Even the smallest checkpoint takes as long as writing this many bytes. */
const CHECKPOINT_EFFORT_BYTES = 4096;
/** After checkpoints of this size, the event loop gets a turn. */
const CHECKPOINT_STEP_BYTES = 512 * 1024;
/** A group is checkpointed when a restart would read this many records for its sake. */
const MAX_REPLAYED_RECORDS = 32_768;
/** More with many groups or a large state, so that checkpoints stay a small part of what is written. */
const REPLAYED_RECORDS_PER_GROUP = 8;
const CHECKPOINT_BYTES_PER_REPLAYED_RECORD = 16;

/** Keeps the log short, for the disk and for a restart: checkpoints groups, and empties and deletes segments. */
export class Compactor {
  readonly #log: Log;
  readonly #users: LogUsers;
  readonly #runSoon: Coalescer;
  #running: Promise<void> | undefined;
  #isUrgent = false;
  #isStopped = true;

  constructor(log: Log, users: LogUsers, { clock, failed }: Pick<LogOptions, "clock" | "failed">) {
    this.#log = log;
    this.#users = users;
    this.#runSoon = Coalescer.untilLoopTurns(clock, () => {
      if (!this.#isStopped) this.#running ??= this.#run().catch(failed);
    });
    log.onGarbage(() => this.#runSoon.request());
  }

  /** To be called once every group holds its bodies. Until then their segments look dead. */
  start(): void {
    this.#isStopped = false;
    this.#runSoon.request();
  }

  /** Looks for work. While `isUrgent`, as in a disk alarm, whatever frees more than it writes is worth doing. */
  poke(isUrgent: boolean): void {
    this.#isUrgent = isUrgent;
    const open = this.#log.segments.at(-1);
    if (isUrgent && open && !this.#isStopped && this.#isWorthEnding(open)) this.#log.roll();
    this.#runSoon.request();
  }

  async stop(): Promise<void> {
    this.#isStopped = true;
    await this.#running;
  }

  async #run(): Promise<void> {
    do await this.#checkpoint(this.#overdueGroups());
    while (await this.#removeAll(this.#plan()));
    this.#running = undefined;
  }

  /** Also forgets the groups that are gone. */
  #overdueGroups(): number[] {
    const { checkpoints } = this.#log;
    const allowedWork = MAX_REPLAYED_RECORDS + REPLAYED_RECORDS_PER_GROUP * checkpoints.groups.size;
    const overdue: number[] = [];
    for (const [id, records] of checkpoints.groups) {
      const group = this.#users.groupOf(id);
      const work = checkpoints.workFor(records);
      if (!group) checkpoints.groups.delete(id);
      else if (work > allowedWork && work * CHECKPOINT_BYTES_PER_REPLAYED_RECORD > group.checkpointBytes) {
        overdue.push(id);
      }
    }
    return overdue;
  }

  async #checkpoint(ids: readonly number[]): Promise<void> {
    let stepBytes = 0;
    for (const id of ids) {
      if (stepBytes >= CHECKPOINT_STEP_BYTES) {
        stepBytes = 0;
        await this.#log.synced();
      }
      const group = this.#users.groupOf(id);
      if (group) group.checkpoint();
      else this.#log.checkpoints.groups.delete(id);
      stepBytes += (group?.checkpointBytes ?? 0) + CHECKPOINT_EFFORT_BYTES;
    }
  }

  /**
   * Empties and deletes segments, and returns whether any was deleted. One stays if it has a body that cannot move,
   * such as that of an unapplied entry.
   */
  async #removeAll(plan: readonly Segment[]): Promise<boolean> {
    const live = new Set(plan.filter(({ liveBytes }) => liveBytes > 0));
    if (live.size > 0) for (const holder of this.#users.bodyHolders()) await holder.relocate(live);
    const dead = plan.filter(isDead);
    await this.#checkpoint([...this.#log.checkpoints.groupsNeeding(dead)]);
    if (dead.length > 0) await this.#log.remove(dead);
    return dead.length > 0;
  }

  /** The segments to remove next, oldest first. */
  #plan(): Segment[] {
    if (this.#isStopped) return [];
    const sealed = this.#log.segments.filter((segment) => segment.isSealed);
    const dead = sealed.filter(isDead);
    if (this.#isWorthRemoving(dead)) return dead;
    const sparse = sealed.filter(isMostlyDead);
    const toleratedBytes = this.#isUrgent ? 0 : TOLERATED_GARBAGE_SEGMENTS * this.#log.segmentBytes;
    // The sparse segments are judged together, since the checkpoints that are written for the first serve for all.
    if (sum(sparse, garbageBytes) <= toleratedBytes || !this.#isWorthRemoving(sparse)) return [];
    // Copying takes space before it gives any, so a plan copies at most about a segment's worth.
    let budgetBytes = this.#log.segmentBytes;
    const sparsestFirst = sparse.toSorted((a, b) => a.liveBytes - b.liveBytes);
    const chosen = sparsestFirst.filter((segment) => {
      budgetBytes -= segment.liveBytes;
      return budgetBytes + segment.liveBytes > 0;
    });
    return chosen.toSorted((a, b) => a.number - b.number);
  }

  /**
   * Whether removing the segments frees more than twice what it writes. Counting the checkpoints keeps a large one from
   * being rewritten for every segment.
   */
  #isWorthRemoving(segments: readonly Segment[]): boolean {
    const effortBytes = this.#isUrgent ? 0 : CHECKPOINT_EFFORT_BYTES;
    const costOf = (id: number): number => (this.#users.groupOf(id)?.checkpointBytes ?? -effortBytes) + effortBytes;
    const checkpointBytes = sum(this.#log.checkpoints.groupsNeeding(segments), costOf);
    const costBytes = sum(segments, (segment) => segment.liveBytes) + checkpointBytes;
    return sum(segments, (segment) => segment.sizeBytes) > 2 * costBytes;
  }

  #isWorthEnding(open: Segment): boolean {
    return open.sizeBytes > this.#log.segmentBytes / 32 && this.#isWorthRemoving([open]);
  }
}

function garbageBytes({ sizeBytes, liveBytes }: Segment): number {
  return sizeBytes - liveBytes;
}

function isDead({ liveBytes }: Segment): boolean {
  return liveBytes === 0;
}

function isMostlyDead(segment: Segment): boolean {
  return segment.liveBytes < segment.sizeBytes / 2;
}
