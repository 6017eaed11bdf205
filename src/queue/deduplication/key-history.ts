import type { Enqueue, KeyChange } from "../state/commands.ts";
import { KeyTable } from "./key-table.ts";
import { KEY_RECORD_BYTES } from "./keys.ts";

/**
 * A queue's keys as they will be once all of its leader's changes are applied: those of the state, and then those that are
 * on their way to it. Ages are as in a `KeyTable`.
 */
export class KeyHistory {
  count: number;
  readonly #applied: () => KeyTable | undefined;
  /** The newest of the records that are not applied yet: all of them, unless `count` is lower. */
  readonly #pending = new KeyTable();
  #unappliedCount = 0;

  /** `applied` returns the state's keys. A history whose changes are never applied holds all its keys itself. */
  constructor(applied: () => KeyTable | undefined) {
    this.#applied = applied;
    this.count = applied()?.count ?? 0;
  }

  /** The age of the newest record that has the digest of the one at `at`, or 0 if there is none. */
  ageOf(records: Buffer, at: number): number {
    if (this.count === 0) return 0;
    const pendingAge = this.#pending.ageOf(records, at);
    if (pendingAge > 0) return pendingAge;
    const appliedAge = this.#applied()?.ageOf(records, at) ?? 0;
    const age = appliedAge + this.#pending.count;
    return appliedAge > 0 && age <= this.count ? age : 0;
  }

  visit<T>(age: number, read: (records: Buffer, at: number) => T): T {
    const pendingCount = this.#pending.count;
    if (age <= pendingCount) return this.#pending.visit(age, read);
    return (this.#applied() as KeyTable).visit(age - pendingCount, read);
  }

  /** Adds records, and then keeps only the newest `maxCount`. Returns the change for the state. */
  change(added: Buffer, maxCount: number): KeyChange {
    const addedCount = added.length / KEY_RECORD_BYTES;
    this.count = Math.min(this.count + addedCount, maxCount);
    this.#unappliedCount += addedCount;
    this.#pending.add(added);
    this.#pending.keepNewest(this.count);
    return { added, keptCount: this.count };
  }

  /** As for a `KeyTable`. The state sees to its own keys. */
  follow(command: Enqueue): void {
    this.#pending.follow(command);
  }

  /** The state has applied the oldest change that was still on its way. */
  applied({ added }: KeyChange): void {
    this.#unappliedCount -= added.length / KEY_RECORD_BYTES;
    this.#pending.keepNewest(this.#unappliedCount);
  }
}
