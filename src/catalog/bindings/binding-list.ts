import { type HeldBinding, isPresent } from "./held-binding.ts";

/** Bindings in the order in which they were added. Unlike a set, it lets go of very many at almost no cost. */
export class BindingList {
  /** Removed ones stay until they are three in four. */
  #bindings: HeldBinding[] = [];
  #size = 0;

  get size(): number {
    return this.#size;
  }

  add(binding: HeldBinding): void {
    this.#bindings.push(binding);
    this.#size++;
  }

  /** That many of its bindings are no longer present. */
  noteRemovals(count: number): void {
    this.#size -= count;
    if (this.#size === 0) this.#bindings = [];
    else if (4 * this.#size < this.#bindings.length) this.#bindings = this.toArray();
  }

  toArray(): HeldBinding[] {
    return this.#bindings.filter(isPresent);
  }
}
