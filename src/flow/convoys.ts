import { Fifo } from "./fifo.ts";

interface Convoy<T> {
  readonly destination: object | undefined;
  readonly members: Fifo<T>;
}

/**
 * A line in which those with the same destination go together. A convoy takes nobody more once it has set off, so
 * nobody goes twice while another waits, just as in a plain line.
 */
export class Convoys<T> {
  length = 0;
  readonly #line = new Fifo<Convoy<T>>();
  readonly #forming = new Map<object | undefined, Convoy<T>>();

  push(item: T, destination: object | undefined): void {
    let convoy = this.#forming.get(destination);
    if (!convoy) {
      convoy = { destination, members: new Fifo() };
      this.#forming.set(destination, convoy);
      this.#line.push(convoy);
    }
    convoy.members.push(item);
    this.length++;
  }

  shift(): T | undefined {
    const convoy = this.#line.first;
    if (!convoy) return undefined;
    if (this.#forming.get(convoy.destination) === convoy) this.#forming.delete(convoy.destination);
    if (convoy.members.length === 1) this.#line.shift();
    this.length--;
    return convoy.members.shift();
  }

  *[Symbol.iterator](): Iterator<T> {
    for (const { members } of this.#line) yield* members;
  }
}
