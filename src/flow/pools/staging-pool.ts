import type { Cause } from "../holds.ts";
import { OwnedPool } from "./pool.ts";

/** What an owner may have whatever the others do, so that small transactions never wait for large ones. */
const OWN_BYTES = 16 * 1024;

export const HELD_BY_STAGING: Cause = {
  gate: "budget",
  account: "the open transactions and unfinished messages of other connections",
};

/**
 * Memory that an owner can give back only after it has taken more, such as a transaction. If all waited for a full
 * pool, none could finish. So once half of it is used, only the owner that has most goes on, and the others follow.
 */
export class StagingPool extends OwnedPool {
  readonly #wakes = new Set<() => void>();
  /** The owner that has most. It is looked for only when it is needed. */
  #largest: object | undefined;

  /** Whether the owner may take this much now. If not, `wake` is called when it is worth asking again. */
  admits(owner: object, bytes: number, wake: () => void): boolean {
    if (this.#isAmple || this.bytesOf(owner) + bytes <= OWN_BYTES || this.#isLargest(owner)) return true;
    this.#wakes.add(wake);
    return false;
  }

  /** Whether it has taken all that it can ever have, so that waiting would not help. */
  isExhaustedBy(owner: object): boolean {
    return this.isFull && this.bytesOf(owner) >= this.limitBytes / 2;
  }

  isAwaited(owner: object): boolean {
    return this.#wakes.size > 0 && this.#isLargest(owner);
  }

  take(owner: object, bytes: number): void {
    this.addTo(owner, bytes);
    if (this.#largest && this.bytesOf(owner) > this.bytesOf(this.#largest)) this.#reconsider();
  }

  release(owner: object, bytes: number): void {
    this.addTo(owner, -bytes);
    if (owner === this.#largest || this.#isAmple) this.#reconsider();
  }

  leaveLine(wake: () => void): void {
    this.#wakes.delete(wake);
  }

  get #isAmple(): boolean {
    return this.usedBytes < this.limitBytes / 2;
  }

  #isLargest(owner: object): boolean {
    if (!this.#largest) {
      let mostBytes = 0;
      for (const [other, bytes] of this.owners) if (bytes > mostBytes) [this.#largest, mostBytes] = [other, bytes];
    }
    return owner === this.#largest;
  }

  #reconsider(): void {
    this.#largest = undefined;
    if (this.#wakes.size === 0) return;
    const woken = [...this.#wakes];
    this.#wakes.clear();
    for (const wake of woken) wake();
  }
}
