import { assert, broken } from "../platform/assert.ts";
import type { Entry, MembershipEntry, SnapshotPoint } from "./entry.ts";
import type { Membership } from "./membership.ts";
import { NONE } from "./ready.ts";

/**
 * The entries after the last snapshot, how far they are committed, and how far the host has been given them.
 *
 * Invariant: `baseIndex <= #takenToApplyIndex <= commitIndex <= lastIndex`.
 */
export class EntryLog<C> {
  /** The last entry that was compacted away. It is committed, and has been handed out to apply. */
  #base: SnapshotPoint;
  /** `#entries[i]` has the index `baseIndex + 1 + i`, and terms never fall from one entry to the next. */
  #entries: Entry<C>[] = [];
  /** The membership entries among `#entries`, so that finding a membership never scans the log. */
  #changes: readonly MembershipEntry[] = NONE;
  /** The highest index that is known to be stored on a quorum. It never falls, and no entry up to it is replaced. */
  #commitIndex: number;
  /** The last index handed to the host to store. At most `lastIndex`; it falls when a conflict cuts the log. */
  #takenToStoreIndex: number;
  /** The last index handed to the host to apply. It never falls, and is at most `#takenToStoreIndex`. */
  #takenToApplyIndex: number;

  constructor(base: SnapshotPoint, entries: readonly Entry<C>[]) {
    this.#base = base;
    for (const entry of entries) this.append(entry);
    this.#commitIndex = base.index;
    this.#takenToStoreIndex = this.lastIndex;
    this.#takenToApplyIndex = base.index;
  }

  /** The last index whose entry is forgotten. Its term is still known. */
  get baseIndex(): number {
    return this.#base.index;
  }

  get lastIndex(): number {
    return this.#base.index + this.#entries.length;
  }

  get lastTerm(): number {
    return (this.#entries.at(-1) ?? this.#base).term;
  }

  get commitIndex(): number {
    return this.#commitIndex;
  }

  get membership(): Membership {
    return (this.#changes.at(-1) ?? this.#base).membership;
  }

  /** The index of the entry that set the latest membership, or `baseIndex` if that entry has been compacted. */
  get membershipIndex(): number {
    return (this.#changes.at(-1) ?? this.#base).index;
  }

  get isChangingMembership(): boolean {
    return this.membershipIndex > this.#commitIndex;
  }

  /**
   * Whether this member has never had any of the group's state. It then needs a snapshot even if the leader still has
   * entry 1, because the founding membership is in no entry.
   */
  get isBlank(): boolean {
    return this.#base.membership.voters.length === 0;
  }

  get hasUntaken(): boolean {
    return this.#takenToStoreIndex < this.lastIndex || this.#takenToApplyIndex < this.#commitIndex;
  }

  entryAt(index: number): Entry<C> | undefined {
    return index > this.#base.index ? this.#entries[index - this.#base.index - 1] : undefined;
  }

  termAt(index: number): number {
    const position = index === this.#base.index ? this.#base : this.entryAt(index);
    if (!position) broken("a term is looked up only within the log", { index, ...this.#bounds });
    return position.term;
  }

  membershipAt(index: number): Membership {
    return (this.#changes.findLast((change: MembershipEntry) => change.index <= index) ?? this.#base).membership;
  }

  /**
   * Whether this log has the entry that the current leader has at `index`, with `term`. For a committed index the term
   * need not be compared (and may be forgotten), since a leader has every committed entry.
   */
  shares(index: number, term: number): boolean {
    return index <= this.#commitIndex || this.entryAt(index)?.term === term;
  }

  /** Whether this log, up to `ownIndex`, is more up to date than one that ends at the given position. */
  isAheadOf(lastIndex: number, lastTerm: number, ownIndex: number = this.lastIndex): boolean {
    const ownTerm = this.termAt(ownIndex);
    return ownTerm === lastTerm ? ownIndex > lastIndex : ownTerm > lastTerm;
  }

  /**
   * The last index at which this log could agree with one that has `term` at `index`. Terms never fall along a log, so
   * every entry of a later term is ruled out at once. The result is below `baseIndex` if it has been forgotten.
   */
  lastPossibleMatch(index: number, term: number): number {
    let high = Math.min(index, this.lastIndex);
    let low = Math.min(high, this.#base.index - 1);
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if (this.termAt(middle) <= term) low = middle;
      else high = middle - 1;
    }
    return low;
  }

  append(entry: Entry<C>): void {
    const { index, term } = entry;
    if (index !== this.lastIndex + 1) broken("a log has no gaps", { index, ...this.#bounds });
    if (term < this.lastTerm) broken("terms never fall along a log", { index, term, ...this.#bounds });
    this.#entries.push(entry);
    if (entry.kind === "membership") this.#changes = [...this.#changes, entry];
  }

  /** Takes in a leader's entries. Only a conflict cuts the log: a late, short append must not undo a longer one. */
  merge(entries: readonly Entry<C>[]): void {
    for (const entry of entries) {
      if (this.shares(entry.index, entry.term)) continue;
      if (entry.index <= this.lastIndex) this.#cutFrom(entry.index);
      this.append(entry);
    }
  }

  commitTo(index: number): void {
    if (index > this.lastIndex) broken("a member holds every entry that it commits", { index, ...this.#bounds });
    if (index > this.#commitIndex) this.#commitIndex = index;
  }

  takeToStore(): readonly Entry<C>[] {
    const entries = this.slice(this.#takenToStoreIndex, this.lastIndex);
    this.#takenToStoreIndex = this.lastIndex;
    return entries;
  }

  takeToApply(): readonly Entry<C>[] {
    assert(this.#commitIndex <= this.#takenToStoreIndex, "an entry is handed out to store before it is to apply");
    const entries = this.slice(this.#takenToApplyIndex, this.#commitIndex);
    this.#takenToApplyIndex = this.#commitIndex;
    return entries;
  }

  slice(afterIndex: number, lastIndex: number): readonly Entry<C>[] {
    if (afterIndex === lastIndex) return NONE;
    return this.#entries.slice(afterIndex - this.#base.index, lastIndex - this.#base.index);
  }

  snapshotPointAt(index: number): SnapshotPoint {
    assert(index <= this.#takenToApplyIndex, "a snapshot covers only entries that were handed out as committed");
    return { index, term: this.termAt(index), membership: this.membershipAt(index) };
  }

  compact(index: number): void {
    if (index <= this.#base.index) return;
    const base = this.snapshotPointAt(index);
    this.#entries = this.#entries.slice(index - this.#base.index);
    if (this.#changes.length > 0) {
      this.#changes = this.#changes.filter((change: MembershipEntry) => change.index > index);
    }
    this.#base = base;
  }

  /** Starts over from a snapshot, which the host stores and applies by itself. */
  resetTo(point: SnapshotPoint): void {
    assert(point.index >= this.#commitIndex, "a snapshot never takes a member back", { point, ...this.#bounds });
    this.#base = point;
    this.#entries = [];
    this.#changes = NONE;
    this.#commitIndex = point.index;
    this.#takenToStoreIndex = point.index;
    this.#takenToApplyIndex = point.index;
  }

  /** For the message of a broken invariant. */
  get #bounds(): object {
    const { baseIndex, commitIndex, lastIndex, lastTerm } = this;
    return { baseIndex, commitIndex, lastIndex, lastTerm };
  }

  #cutFrom(index: number): void {
    assert(index > this.#commitIndex, "a committed entry is never replaced", { index, ...this.#bounds });
    this.#entries.length = index - this.#base.index - 1;
    this.#changes = this.#changes.filter((change: MembershipEntry) => change.index < index);
    this.#takenToStoreIndex = Math.min(this.#takenToStoreIndex, index - 1);
  }
}
