import type { Budget } from "../budget.ts";
import type { Cause } from "../holds.ts";
import type { Pool } from "./pool.ts";
import { type BySize, forSize } from "./pools.ts";

export const HELD_BY_LARGE_MESSAGES: Cause = { gate: "budget", account: "the large messages that are coming in" };

/** Bounds the large messages that have begun to arrive. First come, first served, and one always fits. */
export class ReservationPool {
  readonly #pool: Pool;
  readonly #budget: Budget;
  readonly #line = new Set<() => void>();

  constructor(budget: Budget, pool: Pool) {
    this.#pool = pool;
    this.#budget = budget;
    budget.onRoom(() => this.#wakeFirst());
  }

  get usedBytes(): number {
    return this.#pool.usedBytes;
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
    const fits = this.usedBytes === 0 || this.usedBytes + bytes <= this.#pool.limitBytes;
    if (first !== wake || !fits || this.#budget.isSpent) {
      this.#line.add(wake);
      return false;
    }
    this.#pool.add(bytes);
    this.leaveLine(wake);
    return true;
  }

  release(bytes: number): void {
    this.#pool.add(-bytes);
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
  readonly pools: BySize<ReservationPool>;

  constructor(budget: Budget, [medium, huge]: BySize<Pool>) {
    this.pools = [new ReservationPool(budget, medium), new ReservationPool(budget, huge)];
  }

  poolFor(bytes: number): ReservationPool {
    return forSize(this.pools, bytes);
  }
}
