import { sum } from "../../primitives/sum.ts";
import { FairPool } from "./fair-pool.ts";
import { Pool } from "./pool.ts";
import type { PoolName, PoolSizes } from "./sizes.ts";
import { StagingPool } from "./staging-pool.ts";

/** A body above this size needs room of its own, on its way in and on its way out. */
export const LARGE_BYTES = 128 * 1024;
export const MEDIUM_BYTES = 2 * 1024 * 1024;
/** What is in an inbound pool goes on into the budget, so more than this many budgets would only wait longer. */
const MAX_BUDGETS = 16;

/** Medium bodies have a pool of their own, so that they never wait behind the very largest. */
export type BySize<T> = readonly [medium: T, huge: T];

export function forSize<T>(pools: BySize<T>, bodyBytes: number): T {
  return pools[bodyBytes <= MEDIUM_BYTES ? 0 : 1];
}

/** The pools of one node's traffic. `sizes.ts` says what each is for. */
export class Pools {
  readonly all: Pool[] = [];
  readonly stuck: Pool;
  readonly arriving: BySize<Pool>;
  readonly readBuffers: Pool;
  readonly uploads: Pool;
  readonly staged: StagingPool;
  readonly mailboxes: Pool;
  readonly outboxes: Pool;
  readonly leaving: BySize<FairPool>;
  readonly unread: FairPool;
  readonly unacked: Pool;
  readonly windows: Pool;
  readonly inboxes: BySize<FairPool>;
  /** How much the process must free so as not to be killed for its memory. 0 or less while it is in no such danger. */
  excessBytes = 0;

  constructor(sizes: PoolSizes, budgetBytes: number) {
    const make = <P extends Pool>(
      Kind: new (name: PoolName, bytes: number) => P,
      name: PoolName,
      max = Infinity,
    ): P => {
      const pool = new Kind(name, Math.min(sizes[name], max));
      this.all.push(pool);
      return pool;
    };
    const inbound = (name: PoolName): Pool => make(Pool, name, MAX_BUDGETS * budgetBytes);
    this.stuck = inbound("stuck");
    this.arriving = [inbound("arrivingMedium"), inbound("arrivingHuge")];
    this.readBuffers = make(Pool, "readBuffers");
    this.uploads = inbound("uploads");
    this.staged = make(StagingPool, "staged");
    this.mailboxes = make(Pool, "mailboxes");
    this.outboxes = make(Pool, "outboxes");
    this.leaving = [make(FairPool, "leavingMedium"), make(FairPool, "leavingHuge")];
    this.unread = make(FairPool, "unread");
    this.unacked = make(Pool, "unacked");
    this.windows = make(Pool, "windows");
    this.inboxes = [make(FairPool, "inboxMedium"), make(FairPool, "inboxHuge")];
  }

  /**
   * Memory that is freed only when publishers send the rest of what they have begun. An alarm stops those frames, so an
   * alarm that counted this memory could never clear.
   */
  get awaitingPublishersBytes(): number {
    return sum([this.readBuffers, this.staged, ...this.arriving], (pool) => pool.usedBytes);
  }

  /**
   * Node reads up to 64 KiB from a socket before anyone asks, so holding a connection cannot free its buffers. Closing
   * it can, which is the last resort.
   */
  get mustShedReaders(): boolean {
    return this.excessBytes > 0 && this.readBuffers.isFull;
  }

  review(): void {
    for (const pool of this.all) if (pool instanceof FairPool) pool.review();
  }
}
