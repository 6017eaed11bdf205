import { Gather } from "../flow/gather.ts";
import { sum } from "../platform/sum.ts";
import { chunksOf } from "./body.ts";
import type { Log } from "./log.ts";
import type { Segment } from "./segment.ts";

/** A group, as compaction sees it. */
export interface Tenant {
  /** The number of the segment that holds its latest snapshot. */
  readonly snapshotSegment: number;
  /** Roughly the size of the next one. */
  readonly snapshotBytes: number;
  /** Appends a snapshot, after which the group needs no earlier record but its bodies. */
  checkpoint(): void;
}

/** Up to this much garbage, partly live segments are left alone, since most die soon by themselves. */
const TOLERATED_GARBAGE_SEGMENTS = 4;
/** What even the smallest snapshot costs in time, as bytes of writing. */
const SNAPSHOT_EFFORT_BYTES = 4096;
/** Copies are held in memory until they are synced. */
const COPY_STEP_BYTES = 4 * 1024 * 1024;

/** The segments to remove next, oldest first. */
type Plan = Segment[];

/** Gives disk space back: deletes dead segments, and empties mostly dead ones so that no old message pins the log. */
export class Compactor {
  readonly #log: Log;
  readonly #tenantOf: (group: number) => Tenant | undefined;
  readonly #planSoon: Gather;
  #running: Promise<void> | undefined;
  #isUrgent = false;
  #isStopped = true;

  constructor(log: Log, tenantOf: (group: number) => Tenant | undefined) {
    this.#log = log;
    this.#tenantOf = tenantOf;
    this.#planSoon = Gather.untilLoopTurns(log.options.clock, () => {
      const plan = !this.#running && this.#plan();
      if (plan) this.#running = this.#run(plan).catch(log.options.failed);
    });
    log.onGarbage = (): void => this.#planSoon.request();
  }

  /** Only once every group has claimed its bodies. Until then their segments look dead. */
  start(): void {
    this.#isStopped = false;
    this.#planSoon.request();
  }

  /** Looks for work. While `isUrgent`, as in a disk alarm, whatever frees more than it writes is worth doing. */
  poke(isUrgent: boolean): void {
    this.#isUrgent = isUrgent;
    const open = this.#log.segments.at(-1);
    if (isUrgent && open && !this.#isStopped && this.#isWorthEnding(open)) this.#log.roll();
    this.#planSoon.request();
  }

  async stop(): Promise<void> {
    this.#isStopped = true;
    await this.#running;
  }

  async #run(first: Plan): Promise<void> {
    for (let plan: Plan | undefined = first; plan; plan = this.#plan()) {
      for (const segment of plan) await this.#evacuate(segment);
      for (const tenant of this.#tenantsIn(plan)) tenant.checkpoint();
      await this.#log.remove(plan);
    }
    this.#running = undefined;
  }

  #plan(): Plan | undefined {
    if (this.#isStopped) return undefined;
    const sealed = this.#log.segments.filter((segment) => segment.isSealed);
    const dead = this.#ifWorthwhile(sealed.filter((segment) => segment.liveBytes === 0));
    if (dead) return dead;
    const sparse = sealed.filter(isMostlyDead);
    const toleratedBytes = this.#isUrgent ? 0 : TOLERATED_GARBAGE_SEGMENTS * this.#log.options.segmentBytes;
    // Weighed together, since the snapshots that the first plan writes serve for all of them.
    if (sum(sparse, garbageBytes) <= toleratedBytes || !this.#ifWorthwhile(sparse)) return undefined;
    // Copying takes space before it gives any, so a plan copies at most about a segment's worth.
    let budgetBytes = this.#log.options.segmentBytes;
    const sparsestFirst = sparse.toSorted((a, b) => a.liveBytes - b.liveBytes);
    const chosen = sparsestFirst.filter((segment) => {
      budgetBytes -= segment.liveBytes;
      return budgetBytes + segment.liveBytes > 0;
    });
    return chosen.toSorted((a, b) => a.number - b.number);
  }

  /** Weighing the snapshots too keeps a deep queue's large one from being rewritten for every segment. */
  #ifWorthwhile(segments: Segment[]): Plan | undefined {
    const costBytes = sum(segments, (segment) => segment.liveBytes) + this.#snapshotCost(this.#tenantsIn(segments));
    return sum(segments, (segment) => segment.sizeBytes) > 2 * costBytes ? segments : undefined;
  }

  #isWorthEnding(open: Segment): boolean {
    return open.sizeBytes > this.#log.options.segmentBytes / 32 && this.#ifWorthwhile([open]) !== undefined;
  }

  #snapshotCost(tenants: Set<Tenant>): number {
    const effortBytes = this.#isUrgent ? 0 : SNAPSHOT_EFFORT_BYTES;
    return sum([...tenants], (tenant) => tenant.snapshotBytes + effortBytes);
  }

  /** The groups that a restart would miss something of without these segments. */
  #tenantsIn(segments: Segment[]): Set<Tenant> {
    const tenants = new Set<Tenant>();
    for (const segment of segments) {
      for (const group of segment.groups) {
        const tenant = this.#tenantOf(group);
        if (tenant && tenant.snapshotSegment <= segment.number) tenants.add(tenant);
      }
    }
    return tenants;
  }

  async #evacuate(segment: Segment): Promise<void> {
    const left = segment.bodies.filter((body) => body.isLive && body.segment === segment);
    left.sort((a, b) => a.offset - b.offset);
    for (const step of chunksOf(left, COPY_STEP_BYTES)) {
      const found = await this.#log.read(step);
      for (const [i, body] of step.entries()) if (body.isLive) this.#log.appendCopy(body, found[i] as Buffer);
      await this.#log.synced();
    }
  }
}

function garbageBytes({ sizeBytes, liveBytes }: Segment): number {
  return sizeBytes - liveBytes;
}

function isMostlyDead(segment: Segment): boolean {
  return segment.liveBytes < segment.sizeBytes / 2;
}
