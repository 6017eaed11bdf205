import { broken } from "../platform/assert.ts";
import { Signal } from "../primitives/signal.ts";
import type { Cause } from "./holds.ts";
import type { Pool } from "./pools/pool.ts";
import { LARGE_BYTES } from "./pools/pools.ts";

/** A queue is *stuck* if bytes that were on their way to it at one review are still unanswered at the next. */
export const REVIEW_PERIOD_MS = 250;
/** A stuck queue's publishers are held once it has this part of the budget. */
const STUCK_QUEUE_SHARE = 1 / 64;

/** Large messages may fill this many budgets of their own before they count against the real one. */
const LARGE_BUDGETS = 2;

export const HELD_BY_BUDGET: Cause = { gate: "budget", account: "all publishers of this node" };
export const HELD_BY_FAN_OUT: Cause = { gate: "budget", account: "its last message, which goes to very many queues" };

/** Where bytes are on their way to, such as a queue. */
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
  /**
   * Counts the bytes for stuck queues in place of `usedBytes`, or one such queue would hold up the publishers of all
   * others. Whatever exceeds this pool counts against the budget again.
   */
  readonly pool: Pool;
  /** How much of all that is under way is in large messages. */
  #largeBytes = 0;
  readonly #accounts = new Map<Destination, QueueAccount>();
  readonly #roomListeners: (() => void)[] = [];
  readonly #room = new Signal();
  #onceRoom = new Set<() => void>();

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

  /** Calls `wake` when there next is room. Unlike a promise, that comes before a reader can take the room. */
  onceRoom(wake: () => void): void {
    this.#onceRoom.add(wake);
  }

  room(): Promise<void> {
    return this.#room.until(() => !this.isSpent);
  }

  /** Returns a destination's account. An account is dropped when its bytes fall to 0, so the caller must take some. */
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

  /** Called by an account that has given bytes back, or has moved them between the budget and the pool. */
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

  /** Marks bytes in an account as a large message. A negative amount takes the mark back. */
  countLarge(bytes: number): void {
    const wasSpent = this.isSpent;
    this.#largeBytes += bytes;
    if (wasSpent) this.#announceRoom();
  }

  #announceRoom(): void {
    if (this.isSpent) return;
    this.#room.notify();
    for (const listener of this.#roomListeners) listener();
    if (this.#onceRoom.size === 0) return;
    const woken = this.#onceRoom;
    this.#onceRoom = new Set();
    for (const wake of woken) wake();
  }
}

/** The unanswered bytes for one queue. While any of them are overdue the queue is stuck, and all count in the pool. */
export class QueueAccount {
  readonly destination: Destination;
  readonly #budget: Budget;
  /** Running totals, which only grow. The queue is stuck while `#returnedBytes` is below `#overdueBytes`. */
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

  /** Returns why the queue's publishers must wait, if they must. `wake` is then called when they may go on. */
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

  /** Makes the queue stuck without waiting for a review, as when it has no leader. */
  markStuck(): void {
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
