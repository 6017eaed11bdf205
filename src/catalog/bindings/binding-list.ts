import { type HeldBinding, isPresent } from "./held-binding.ts";

/** Bindings in the order in which they were added. Unlike with a set, removing very many costs almost nothing. */
export class BindingList {
  /** Removed bindings stay in the array until they make up three quarters of it. */
  #bindings: HeldBinding[] = [];
  #size = 0;

  get size(): number {
    return this.#size;
  }

  add(binding: HeldBinding): void {
    this.#bindings.push(binding);
    this.#size++;
  }

  /** Records that `count` of its bindings have been marked as removed. */
  noteRemovals(count: number): void {
    this.#size -= count;
    if (this.#size === 0) this.#bindings = [];
    else if (4 * this.#size < this.#bindings.length) this.#bindings = this.toArray();
  }

  toArray(): HeldBinding[] {
    return this.#bindings.filter(isPresent);
  }
}
