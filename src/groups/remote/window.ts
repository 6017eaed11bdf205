import type { FairPool } from "../../flow/pools/fair-pool.ts";
import type { Pool } from "../../flow/pools/pool.ts";
import { type BySize, MEDIUM_BYTES, type Pools } from "../../flow/pools/pools.ts";
import type { Clock, Timer } from "../../platform/clock.ts";

/** The window that every consumer has, however full the pool is. */
export const OWN_BYTES = 32 * 1024;
/**
 * The usual first window. It is as much as an outbox takes, so a burst reaches a consumer as fast here as on the
 * leader's node.
 */
const AMPLE_BYTES = 256 * 1024;
const MAX_BYTES = 1024 * 1024;
/**
 * A window grows by this much for each byte passed on. That is slow, so a client that never reads gains little from
 * what the kernel buffers for it.
 */
const GROWTH_PER_BYTE = 1 / 16;
/**
 * A window shrinks to what its consumer took in this time. That is longer than any round trip, so a consumer that is
 * limited only by its window keeps it.
 */
const REVIEW_MS = 1000;
const OVERRUN_REVIEW_MS = 100;

/** This node's consumers of one queue that is led elsewhere. */
export interface InboxOwner {
  /** What `maxBodyBytes` returns for it may have changed. */
  reviewRoom(): void;
}

/** What a node lends to the windows of all its consumers, and to the large messages that overran them. */
export class WindowPool {
  readonly clock: Clock;
  readonly lent: Pool;
  readonly overruns: BySize<FairPool>;
  readonly owners = new Set<InboxOwner>();
  #timer: Timer | undefined;

  constructor(clock: Clock, { windows, inboxes }: Pools) {
    this.clock = clock;
    this.lent = windows;
    this.overruns = inboxes;
  }

  get freeBytes(): number {
    return this.lent.limitBytes - this.lent.usedBytes;
  }

  /** The largest body that a leader may send beyond a window. */
  maxBodyBytes(owner: InboxOwner): number {
    const [medium, huge] = this.overruns;
    if (!medium.admits(owner)) return OWN_BYTES;
    return huge.admits(owner) ? Number.MAX_SAFE_INTEGER : MEDIUM_BYTES;
  }

  /**
   * A message beyond its window has to wait here. The leaders that may send no more such are told at once, and a timer
   * tells them when they may again.
   */
  overran(owner: InboxOwner): void {
    for (const affected of this.overruns.some((pool) => pool.isFull) ? this.owners : [owner]) affected.reviewRoom();
    this.#reviewLater();
  }

  #reviewLater(): void {
    this.#timer ??= this.clock.after(OVERRUN_REVIEW_MS, () => {
      this.#timer = undefined;
      for (const owner of this.owners) owner.reviewRoom();
      if (this.overruns.some((pool) => pool.usedBytes > 0)) this.#reviewLater();
    });
  }
}

export interface WindowUser {
  /** What has come through the window, and is still in memory. */
  waitingBytes(): number;
  shrunk(): void;
}

/**
 * How many bytes a leader may send ahead to one consumer on another node. It is wide only while the consumer is quick.
 */
export class Window {
  bytes: number = OWN_BYTES;
  readonly #pool: WindowPool;
  readonly #user: WindowUser;
  readonly #leastBytes: number;
  #drainedBytes = 0;
  #timer: Timer | undefined;

  constructor(pool: WindowPool, user: WindowUser) {
    this.#pool = pool;
    this.#user = user;
    // A new consumer gets an ample window only while half of the pool stays free for the quick ones to grow in.
    this.#leastBytes = pool.freeBytes - AMPLE_BYTES >= pool.lent.limitBytes / 2 ? AMPLE_BYTES : OWN_BYTES;
    this.#resize(this.#leastBytes);
  }

  drained(bytes: number): void {
    this.#drainedBytes += bytes;
    this.#resize(Math.min(this.bytes + Math.min(Math.ceil(bytes * GROWTH_PER_BYTE), this.#pool.freeBytes), MAX_BYTES));
    this.#reviewLater();
  }

  close(): void {
    this.#timer?.cancel();
    this.#resize(OWN_BYTES);
  }

  #reviewLater(): void {
    this.#timer ??= this.#pool.clock.after(REVIEW_MS, () => this.#review());
  }

  #review(): void {
    const neededBytes = Math.max(this.#leastBytes, this.#drainedBytes, this.#user.waitingBytes());
    this.#drainedBytes = 0;
    this.#timer = undefined;
    if (neededBytes < this.bytes) {
      this.#resize(neededBytes);
      this.#user.shrunk();
    }
    if (this.bytes > this.#leastBytes) this.#reviewLater();
  }

  #resize(bytes: number): void {
    this.#pool.lent.add(bytes - this.bytes);
    this.bytes = bytes;
  }
}
