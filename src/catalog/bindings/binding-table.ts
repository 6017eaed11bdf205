import { assert } from "../../platform/assert.ts";
import type { Binding, BindingDestination, ExchangeRecord } from "../records.ts";
import { matcherFor } from "../routing/matchers.ts";
import type { Quota } from "../state/quota.ts";
import { BindingList } from "./binding-list.ts";
import { HeldBinding, identityOf } from "./held-binding.ts";
import { BindingPage } from "./page.ts";
import { SourceIndex, type Sweeper } from "./source-index.ts";

/** One vhost's bindings, in the order in which they were made, and indexed from both of their ends. */
export class BindingTable {
  readonly #quota: Quota;
  readonly #sweeper: Sweeper;
  readonly #base: BindingTable | undefined;
  // In each of these three, a page or an entry is removed when its last binding is.
  readonly #pages: BindingPage[] = [];
  readonly #bySource = new Map<ExchangeRecord, SourceIndex>();
  readonly #byDestination = new Map<BindingDestination, BindingList>();
  #size = 0;

  /** With a `base`, it is a draft of that: `find` sees the bindings of both. */
  constructor(quota: Quota, sweeper: Sweeper, base?: BindingTable) {
    this.#quota = quota;
    this.#sweeper = sweeper;
    this.#base = base;
  }

  get size(): number {
    return this.#size;
  }

  get pages(): readonly BindingPage[] {
    return this.#pages;
  }

  /** The table may change during the iteration. A binding that stays in it is reached exactly once. */
  *[Symbol.iterator](): Generator<Binding> {
    for (const page of [...this.#pages]) yield* page.bindings.toArray();
  }

  /** Returns undefined if the exchange is the source of no binding. */
  from(source: ExchangeRecord): SourceIndex | undefined {
    return this.#bySource.get(source);
  }

  to(destination: BindingDestination): Binding[] {
    return this.#byDestination.get(destination)?.toArray() ?? [];
  }

  find(like: Binding): HeldBinding | undefined {
    const identity = identityOf(like);
    return this.from(like.source)?.find(identity) ?? this.#base?.from(like.source)?.find(identity);
  }

  /** A restored table begins its pages where the original did, so that the snapshots of the two stay the same. */
  add(given: Binding, beginsPage: boolean = false): void {
    const binding = new HeldBinding(given);
    const { source, destination, textBytes } = binding;
    const index = this.from(source) ?? new SourceIndex(this.#base ? undefined : matcherFor(source));
    index.add(binding);
    this.#bySource.set(source, index);
    const incoming = this.#byDestination.get(destination) ?? new BindingList();
    incoming.add(binding);
    this.#byDestination.set(destination, incoming);
    const last = this.#pages.at(-1);
    if (!last || last.isFull || beginsPage) {
      // Encode the page now, so that the first snapshot after a large import does not have to encode all of it.
      last?.line(source.vhost);
      this.#pages.push(new BindingPage());
    }
    this.#pages.at(-1)?.add(binding);
    this.#size++;
    this.#quota.charge({ kind: "binding", textBytes });
  }

  remove(binding: HeldBinding): void {
    this.#release([binding]);
    this.#leaveDestination(binding.destination, 1);
    this.#leaveSource(binding);
  }

  /** Returns the exchanges that have lost their last binding. */
  removeAllTo(destination: BindingDestination): ExchangeRecord[] {
    const bindings = this.#byDestination.get(destination)?.toArray() ?? [];
    this.#byDestination.delete(destination);
    this.#release(bindings);
    return bindings.filter((binding) => this.#leaveSource(binding)).map(({ source }) => source);
  }

  removeAllFrom(source: ExchangeRecord): void {
    const bindings = [...(this.from(source) ?? [])];
    this.#dropIndex(source);
    this.#release(bindings);
    const counts = new Map<BindingDestination, number>();
    for (const { destination } of bindings) counts.set(destination, (counts.get(destination) ?? 0) + 1);
    for (const [destination, count] of counts) this.#leaveDestination(destination, count);
  }

  /** Refunds no quota: it is for a vhost that is being deleted, which refunds its whole part itself. */
  clear(): void {
    for (const source of this.#bySource.keys()) this.#dropIndex(source);
    this.#byDestination.clear();
    this.#pages.length = 0;
    this.#size = 0;
  }

  #leaveDestination(destination: BindingDestination, count: number): void {
    const incoming = this.#byDestination.get(destination);
    assert(incoming, "a binding is indexed by its destination");
    incoming.noteRemovals(count);
    if (incoming.size === 0) this.#byDestination.delete(destination);
  }

  /** Returns whether it was the last of its source. */
  #leaveSource(binding: HeldBinding): boolean {
    const index = this.from(binding.source);
    assert(index, "a binding is indexed by its source");
    index.remove(binding);
    if (index.size === 0) this.#dropIndex(binding.source);
    else this.#sweeper.add(index);
    return index.size === 0;
  }

  #dropIndex(source: ExchangeRecord): void {
    const index = this.from(source);
    if (index) this.#sweeper.drop(index);
    this.#bySource.delete(source);
  }

  #release(bindings: readonly HeldBinding[]): void {
    let textBytes = 0;
    for (const binding of bindings) {
      const { page } = binding;
      assert(page, "a binding is removed once");
      page.remove(binding);
      if (page.isEmpty) this.#pages.splice(this.#pages.indexOf(page as BindingPage), 1);
      textBytes += binding.textBytes;
    }
    this.#size -= bindings.length;
    this.#quota.refund({ kind: "binding", textBytes }, bindings.length);
  }
}
