import { assert } from "../../platform/assert.ts";
import type { Binding } from "../records.ts";
import type { Matcher, RouteInputs } from "../routing/matcher.ts";
import { type HeldBinding, isPresent } from "./held-binding.ts";

/** About a millisecond of work. One command adds no more bindings than this, so removed ones cannot pile up. */
const SWEPT_AT_ONCE = 1000;

/**
 * Takes removed bindings out of their indexes a few at a time, at each change and as messages meet them. That is the
 * slow part of a removal, and one queue may have hundreds of thousands.
 */
export class Sweeper {
  readonly #due = new Set<SourceIndex>();

  add(index: SourceIndex): void {
    this.#due.add(index);
  }

  drop(index: SourceIndex): void {
    this.#due.delete(index);
  }

  sweep(): void {
    let allowance = SWEPT_AT_ONCE;
    for (const index of this.#due) {
      allowance -= index.sweep(allowance);
      if (allowance === 0) return;
      this.#due.delete(index);
    }
  }
}

/** The bindings from one exchange, by identity and for routing. */
export class SourceIndex {
  readonly #byIdentity = new Map<string, HeldBinding>();
  /** A draft routes nothing, so it has no matcher. */
  readonly #matcher: Matcher | undefined;
  /** Bindings that are removed, but not yet swept out of the index and the matcher. */
  readonly #unswept: HeldBinding[] = [];
  /** The number of bindings, without the removed ones. */
  size = 0;

  constructor(matcher: Matcher | undefined) {
    this.#matcher = matcher;
  }

  find(identity: string): HeldBinding | undefined {
    const binding = this.#byIdentity.get(identity);
    return binding?.page && binding;
  }

  *[Symbol.iterator](): Generator<HeldBinding> {
    for (const binding of this.#byIdentity.values()) if (isPresent(binding)) yield binding;
  }

  add(binding: HeldBinding): void {
    assert(!this.find(binding.identity), "a binding is added once");
    this.#byIdentity.set(binding.identity, binding);
    this.#matcher?.add(binding);
    this.size++;
  }

  remove(binding: HeldBinding): void {
    this.#unswept.push(binding);
    this.size--;
  }

  match(keys: readonly string[], inputs: RouteInputs): Iterable<Binding> {
    assert(this.#matcher, "no message is routed by a draft");
    if (this.#unswept.length === 0) return this.#matcher.match(keys, inputs);
    this.sweep(this.#matcher.picksOne ? this.#unswept.length : SWEPT_AT_ONCE);
    return ([...this.#matcher.match(keys, inputs)] as HeldBinding[]).filter(isPresent);
  }

  /** Returns how many it took out. */
  sweep(maxCount: number): number {
    const swept = this.#unswept.splice(-maxCount);
    for (const binding of swept) {
      // The same binding may have been made again since.
      if (this.#byIdentity.get(binding.identity) === binding) this.#byIdentity.delete(binding.identity);
      this.#matcher?.remove(binding);
    }
    return swept.length;
  }
}
