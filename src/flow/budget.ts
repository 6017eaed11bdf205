/**
 * The bytes that a node has admitted and its queues have not yet taken. Credit counts messages and is per channel, so
 * it bounds neither large messages nor many publishers. This does.
 */
export class Budget {
  readonly limitBytes: number;
  #usedBytes = 0;
  readonly #waiting = new Set<BudgetShare>();

  constructor(limitBytes: number) {
    this.limitBytes = limitBytes;
  }

  get usedBytes(): number {
    return this.#usedBytes;
  }

  get isSpent(): boolean {
    return this.#usedBytes >= this.limitBytes;
  }

  take(bytes: number): void {
    this.#usedBytes += bytes;
  }

  giveBack(bytes: number): void {
    this.#usedBytes -= bytes;
    if (this.isSpent || this.#waiting.size === 0) return;
    for (const share of this.#waiting) share.wake();
    this.#waiting.clear();
  }

  wakeWithRoom(share: BudgetShare): void {
    this.#waiting.add(share);
  }
}

/** What a connection may have under way even when others have spent the budget. */
const GUARANTEED_BYTES = 16 * 1024;

/** One connection's part of the budget. A spent budget holds only those who helped to spend it. */
export class BudgetShare {
  readonly wake: () => void;
  readonly #budget: Budget;
  #usedBytes = 0;

  constructor(budget: Budget, wake: () => void) {
    this.#budget = budget;
    this.wake = wake;
  }

  /** Whether another message may come in. After a refusal, `wake` is called when it is worth asking again. */
  admits(): boolean {
    if (this.#usedBytes < GUARANTEED_BYTES || !this.#budget.isSpent) return true;
    this.#budget.wakeWithRoom(this);
    return false;
  }

  take(bytes: number): void {
    this.#usedBytes += bytes;
    this.#budget.take(bytes);
  }

  giveBack(bytes: number): void {
    this.#usedBytes -= bytes;
    this.#budget.giveBack(bytes);
    if (this.#budget.isSpent && this.#usedBytes < GUARANTEED_BYTES) this.wake();
  }
}
