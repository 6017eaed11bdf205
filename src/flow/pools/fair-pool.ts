import { OwnedPool } from "./pool.ts";

/**
 * For how many reviews room is kept for an owner that asked for it: long enough to read a message from the disk. Room
 * that is offered to one in the line is kept for less, since it may no longer want any.
 */
const KEEP_REQUESTED = 8;
const KEEP_OFFERED = 2;

interface Waiting {
  bytes: number;
  readonly wakes: Set<() => void>;
}

/**
 * A pool that no owner can fill alone: each may take more only while it has less than is free. So a queue whose
 * consumers have stalled gets half of it, a second one a quarter, and the rest stays for those that move.
 */
export class FairPool extends OwnedPool {
  /** Room that is kept for an owner's next `take`, and counts as its own. */
  readonly #kept = new Map<object, { readonly bytes: number; reviewsLeft: number }>();
  /** The owners that wait for room, in the order in which they first asked. */
  readonly #line = new Map<object, Waiting>();

  get waitingCount(): number {
    return this.#line.size;
  }

  get isContended(): boolean {
    return this.#line.size > 0;
  }

  admits(owner: object): boolean {
    return this.bytesOf(owner) < this.limitBytes - this.usedBytes;
  }

  /**
   * Keeps room for the owner's next `take`, if there is any. Otherwise `wake` is called at its turn, or at the next
   * review, since its need may have changed by then. It keeps its place by asking again.
   */
  request(owner: object, bytes: number, wake: () => void): boolean {
    if (this.#kept.has(owner) || this.admits(owner)) {
      this.#keep(owner, bytes, KEEP_REQUESTED);
      return true;
    }
    const waiting = this.#line.get(owner) ?? { bytes, wakes: new Set() };
    waiting.bytes = bytes;
    waiting.wakes.add(wake);
    this.#line.set(owner, waiting);
    return false;
  }

  take(owner: object, bytes: number): void {
    this.#unkeep(owner);
    this.addTo(owner, bytes);
  }

  release(owner: object, bytes: number): void {
    this.addTo(owner, -bytes);
    this.#serveLine();
  }

  review(): void {
    for (const [owner, kept] of this.#kept) if (--kept.reviewsLeft === 0) this.#unkeep(owner);
    for (const [owner, { wakes }] of this.#line) if (wakes.size === 0) this.#line.delete(owner);
    this.#serveLine();
    for (const waiting of [...this.#line.values()]) wakeAll(waiting);
  }

  #serveLine(): void {
    for (const [owner, waiting] of this.#line) {
      if (this.isFull) return;
      if (waiting.wakes.size === 0 || !this.admits(owner)) continue;
      this.#line.delete(owner);
      this.#keep(owner, waiting.bytes, KEEP_OFFERED);
      wakeAll(waiting);
    }
  }

  #keep(owner: object, bytes: number, reviewsLeft: number): void {
    this.take(owner, bytes);
    this.#kept.set(owner, { bytes, reviewsLeft });
  }

  #unkeep(owner: object): void {
    const kept = this.#kept.get(owner);
    if (!kept) return;
    this.#kept.delete(owner);
    this.addTo(owner, -kept.bytes);
  }
}

function wakeAll({ wakes }: Waiting): void {
  const woken = [...wakes];
  wakes.clear();
  for (const wake of woken) wake();
}
