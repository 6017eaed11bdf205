import { Fifo } from "./fifo.ts";

interface FifoGroup<T> {
  readonly destination: object | undefined;
  readonly members: Fifo<T>;
}

/**
 * A queue in which the items with the same destination come out together. A group takes no more items once its first
 * has been shifted, so a busy destination cannot keep the others waiting.
 */
export class GroupedFifo<T> {
  length = 0;
  readonly #line = new Fifo<FifoGroup<T>>();
  /** By destination, the group that still takes items. */
  readonly #forming = new Map<object | undefined, FifoGroup<T>>();

  push(item: T, destination: object | undefined): void {
    let group = this.#forming.get(destination);
    if (!group) {
      group = { destination, members: new Fifo() };
      this.#forming.set(destination, group);
      this.#line.push(group);
    }
    group.members.push(item);
    this.length++;
  }

  shift(): T | undefined {
    const group = this.#line.first;
    if (!group) return undefined;
    if (this.#forming.get(group.destination) === group) this.#forming.delete(group.destination);
    if (group.members.length === 1) this.#line.shift();
    this.length--;
    return group.members.shift();
  }

  *[Symbol.iterator](): Iterator<T> {
    for (const { members } of this.#line) yield* members;
  }
}
