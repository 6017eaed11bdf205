import type { Budget } from "./budget.ts";
import type { Cause } from "./holds.ts";

/** A message above this size reserves all of it before its body is read. */
export const LARGE_BYTES = 128 * 1024;
/** Those up to this size have a pool of their own, so that they never wait behind the very largest. */
const MEDIUM_BYTES = 2 * 1024 * 1024;
const POOL_BUDGETS = 16;

export const HELD_BY_LARGE_MESSAGES: Cause = { gate: "budget", account: "the large messages that are coming in" };

/** Bounds the large messages that have begun to arrive. First come, first served, and one always fits. */
export class ReservationPool {
  usedBytes = 0;
  readonly #budget: Budget;
  readonly #line = new Set<() => void>();

  constructor(budget: Budget) {
    this.#budget = budget;
    budget.onRoom(() => this.#wakeFirst());
  }

  get isContended(): boolean {
    return this.#line.size > 0;
  }

  /**
   * After a refusal the caller is in line, and `wake` is called when it is worth asking again. The budget must have room
   * too, since that is where the message goes next.
   */
  reserve(bytes: number, wake: () => void): boolean {
    const [first = wake] = this.#line;
    const fits = this.usedBytes === 0 || this.usedBytes + bytes <= POOL_BUDGETS * this.#budget.limitBytes;
    if (first !== wake || !fits || this.#budget.isSpent) {
      this.#line.add(wake);
      return false;
    }
    this.usedBytes += bytes;
    this.leaveLine(wake);
    return true;
  }

  overdraw(bytes: number): void {
    this.usedBytes += bytes;
  }

  release(bytes: number): void {
    this.usedBytes -= bytes;
    this.#wakeFirst();
  }

  leaveLine(wake: () => void): void {
    if (this.#line.delete(wake)) this.#wakeFirst();
  }

  #wakeFirst(): void {
    const [first] = this.#line;
    first?.();
  }
}

export class Reservations {
  readonly pools: readonly [medium: ReservationPool, huge: ReservationPool];

  constructor(budget: Budget) {
    this.pools = [new ReservationPool(budget), new ReservationPool(budget)];
  }

  poolFor(bytes: number): ReservationPool {
    return this.pools[bytes <= MEDIUM_BYTES ? 0 : 1];
  }
}
