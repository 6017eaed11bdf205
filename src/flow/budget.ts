import { broken } from "../platform/assert.ts";
import { Signal } from "../primitives/signal.ts";
import type { Cause } from "./holds.ts";
import type { Pool } from "./pools/pool.ts";
import { LARGE_BYTES } from "./pools/pools.ts";

/** Bytes that were under way at one review and still are at the next are stuck. */
export const REVIEW_PERIOD_MS = 250;
/** A stuck queue takes more only while it has less than this part of a budget. */
const STUCK_QUEUE_SHARE = 1 / 64;

/** Large messages may take this many budgets beyond the first. */
const LARGE_BUDGETS = 2;

export const HELD_BY_BUDGET: Cause = { gate: "budget", account: "all publishers of this node" };

/** Whoever bytes are on their way to, such as a queue. */
export interface Destination {
  readonly label: string;
}

/**
 * The bytes that a node has admitted and its queues have not yet answered for. Credit counts messages and is per
 * channel, so it bounds neither large messages nor many publishers. This does.
 */
export class Budget {
  readonly limitBytes: number;
  usedBytes = 0;
  /** For stuck queues, which would otherwise hold up the senders of all others. What it cannot take counts here again. */
  readonly pool: Pool;
  /** How much of all that is under way is in large messages. */
  #largeBytes = 0;
  readonly #accounts = new Map<Destination, QueueAccount>();
  readonly #roomListeners: (() => void)[] = [];
  readonly #room = new Signal();

  constructor(limitBytes: number, pool: Pool) {
    this.limitBytes = limitBytes;
    this.pool = pool;
  }

  get pooledBytes(): number {
    return this.pool.usedBytes;
  }

  get isSpent(): boolean {
    // One flush takes a whole budget of large messages, and the disk would idle while the next ones were read.
    const freeLargeBytes = Math.min(this.#largeBytes, LARGE_BUDGETS * this.limitBytes);
    return this.usedBytes - freeLargeBytes + Math.max(0, this.pool.usedBytes - this.pool.limitBytes) >= this.limitBytes;
  }

  get accounts(): Iterable<QueueAccount> {
    return this.#accounts.values();
  }

  /** `listener` is called whenever the budget was spent and no longer is. */
  onRoom(listener: () => void): void {
    this.#roomListeners.push(listener);
  }

  room(): Promise<void> {
    return this.#room.until(() => !this.isSpent);
  }

  /** A tab lasts while it has bytes, so the caller must add some. */
  open(destination: Destination): QueueAccount {
    const account = this.#accounts.get(destination) ?? new QueueAccount(this, destination);
    this.#accounts.set(destination, account);
    return account;
  }

  find(destination: Destination): QueueAccount | undefined {
    return this.#accounts.get(destination);
  }

  review(): void {
    for (const account of this.#accounts.values()) account.review();
  }

  /** For a tab that has shrunk, or has moved between the budget and the pool. */
  rebook(account: QueueAccount, usedChange: number, pooledChange: number): void {
    const wasSpent = this.isSpent;
    this.usedBytes += usedChange;
    this.pool.add(pooledChange);
    if (account.bytes < 0 || this.usedBytes < 0) {
      const values = {
        queue: account.destination.label,
        queueBytes: account.bytes,
        usedBytes: this.usedBytes,
        usedChange,
      };
      broken("the budget gets back no more than it gave", values);
    }
    if (account.bytes === 0) this.#accounts.delete(account.destination);
    if (wasSpent) this.#announceRoom();
  }

  /** Says of bytes in an account that they are a large message. A negative amount takes that back. */
  countLarge(bytes: number): void {
    const wasSpent = this.isSpent;
    this.#largeBytes += bytes;
    if (wasSpent) this.#announceRoom();
  }

  #announceRoom(): void {
    if (this.isSpent) return;
    this.#room.notify();
    for (const listener of this.#roomListeners) listener();
  }
}

/** What is on its way to one queue. While some of it is overdue, all of it is in the pool. */
export class QueueAccount {
  readonly destination: Destination;
  readonly #budget: Budget;
  /** These three only grow. */
  #takenBytes = 0;
  #returnedBytes = 0;
  #overdueBytes = 0;
  #takenAtReviewBytes = 0;
  #waiting: Set<() => void> | undefined;

  constructor(budget: Budget, destination: Destination) {
    this.#budget = budget;
    this.destination = destination;
  }

  get bytes(): number {
    return this.#takenBytes - this.#returnedBytes;
  }

  get isStuck(): boolean {
    return this.#returnedBytes < this.#overdueBytes;
  }

  /** Why its senders must wait, if they must. `wake` is then called when they need not. */
  gate(wake: () => void): Cause | undefined {
    if (!this.#isFull) return undefined;
    this.#waiting ??= new Set();
    this.#waiting.add(wake);
    return { gate: "budget", account: this.destination.label };
  }

  /** More than `LARGE_BYTES` are one large message, and are given back in one piece. */
  take(bytes: number): void {
    this.#takenBytes += bytes;
    if (bytes > LARGE_BYTES) this.#budget.countLarge(bytes);
    if (this.isStuck) this.#budget.pool.add(bytes);
    else this.#budget.usedBytes += bytes;
  }

  giveBack(bytes: number): void {
    if (bytes > LARGE_BYTES) this.#budget.countLarge(-bytes);
    this.#change(bytes, this.#overdueBytes);
  }

  /** For a queue that is known not to answer soon. */
  stick(): void {
    this.#change(0, this.#takenBytes);
  }

  review(): void {
    this.#change(0, Math.max(this.#overdueBytes, this.#takenAtReviewBytes));
    this.#takenAtReviewBytes = this.#takenBytes;
  }

  get #isFull(): boolean {
    return this.isStuck && this.bytes >= STUCK_QUEUE_SHARE * this.#budget.limitBytes;
  }

  #change(returnedBytes: number, overdueBytes: number): void {
    const wasPooledBytes = this.isStuck ? this.bytes : 0;
    this.#returnedBytes += returnedBytes;
    this.#overdueBytes = overdueBytes;
    const pooledChange = (this.isStuck ? this.bytes : 0) - wasPooledBytes;
    this.#budget.rebook(this, -returnedBytes - pooledChange, pooledChange);
    if (!this.#waiting || this.#isFull) return;
    for (const wake of this.#waiting) wake();
    this.#waiting = undefined;
  }
}
