import { UNGROUPED } from "./group-name.ts";
import { NO_ROW, NumberRows } from "./rows.ts";

/** With this many groups or spans the table is full, and later messages wait on disk for their place in it. */
const MAX_GROUPS = 2_000_000;
const MAX_SPANS = 4_000_000;
/** Once there are this many spans, those of a deep group reach across short gaps, so that it needs no more of them. */
const CROWDED = { spans: 500_000, depth: 1000, gap: 256 } as const;

/** The columns of a group. */
const [FIRST_SPAN, LAST_SPAN, LAST_INSERTED, READY, OUT, PREVIOUS_TURN, NEXT_TURN, BUSY_SINCE, FREE_SINCE] = [
  0, 1, 2, 3, 4, 5, 6, 7, 8,
];
const GROUP_WIDTH = 9;
/** The columns of a span. */
const [NEXT_SPAN, FROM, TO] = [0, 1, 2];
const SPAN_WIDTH = 3;
const NOT_IN_TURN = -1;
/** A cell has only the low bits of a time in ms, which is enough to tell how recent it is. */
const TIME_MASK = 2 ** 31 - 1;
/** In place of the time since which a group has been free. */
const OCCUPIED = -1;

/**
 * The message groups of one queue, each known by a number for as long as it has a message that is ready or *out*. A
 * message is out while it counts against the limit of its group.
 *
 * A group has a list of *spans* of ids. Each of its ready messages is in one, but a span may also cover ids that are no
 * longer ready or that belong to other groups, so the caller checks each id. The groups that may be served form a ring,
 * in the order of their turns. Row 0 is both ends of that ring.
 */
export class GroupTable {
  readonly #limit: number;
  readonly #numbers = new Map<string, number>();
  readonly #names: (string | undefined)[] = [undefined];
  readonly #groups = new NumberRows(Int32Array, GROUP_WIDTH);
  readonly #spans = new NumberRows(Float64Array, SPAN_WIDTH);

  constructor(limit: number) {
    this.#limit = limit;
  }

  get count(): number {
    return this.#groups.count;
  }

  get isFull(): boolean {
    return this.count >= MAX_GROUPS || this.#spans.count >= MAX_SPANS;
  }

  /** The most rows that it has had at once. It keeps their memory. */
  get peakRows(): number {
    return this.#groups.end + this.#spans.end;
  }

  /** The group whose turn it is, or `NO_ROW`. */
  get next(): number {
    return this.#groups.get(NO_ROW, NEXT_TURN);
  }

  /** Makes the group if it is new. The caller must then give it a message. */
  numberOf(name: string): number {
    let group = this.#numbers.get(name);
    if (group !== undefined) return group;
    group = this.#groups.allocate();
    this.#groups.set(group, NEXT_TURN, NOT_IN_TURN);
    this.#numbers.set(name, group);
    this.#names[group] = name;
    return group;
  }

  nameOf(group: number): string {
    return this.#names[group] as string;
  }

  readyOf(group: number): number {
    return this.#groups.get(group, READY);
  }

  outOf(group: number): number {
    return this.#groups.get(group, OUT);
  }

  isAtLimit(group: number): boolean {
    return this.outOf(group) >= this.#limit && this.#names[group] !== UNGROUPED;
  }

  /** The second since which the group has been served without finishing a message, or 0. */
  busySinceOf(group: number): number {
    return this.#groups.get(group, BUSY_SINCE);
  }

  setBusySince(group: number, second: number): void {
    this.#groups.set(group, BUSY_SINCE, second);
  }

  /** For how long deliveries have not kept the named group at its limit. That is 0 while they do. */
  freeForMs(name: string, nowMs: number): number {
    const sinceMs = this.#groups.get(this.#numbers.get(name) ?? NO_ROW, FREE_SINCE);
    if (sinceMs === 0) return Number.POSITIVE_INFINITY;
    return sinceMs === OCCUPIED ? 0 : (Math.ceil(nowMs) - sinceMs) & TIME_MASK;
  }

  /** The group has gained a delivery. */
  occupy(group: number): void {
    if (this.isAtLimit(group)) this.#groups.set(group, FREE_SINCE, OCCUPIED);
  }

  /** A delivery of the group has ended, though its message may stay out until that is durable. */
  vacate(group: number, nowMs: number): void {
    if (this.#groups.get(group, FREE_SINCE) === OCCUPIED) this.#groups.set(group, FREE_SINCE, nowMs & TIME_MASK);
  }

  /** The groups with the most messages, the largest first. */
  largest(count: number): number[] {
    const sizeOf = (group: number): number => this.readyOf(group) + this.outOf(group);
    const best: number[] = [];
    for (let group = 1, least = 0; group < this.#groups.end; group++) {
      const size = sizeOf(group);
      if (size <= least) continue;
      best.splice(best.findLastIndex((other) => sizeOf(other) >= size) + 1, 0, group);
      if (best.length > count) best.pop();
      if (best.length === count) least = sizeOf(best[count - 1] as number);
    }
    return best;
  }

  /** Puts ready messages at the end of their group. */
  append(group: number, from: number, to: number): void {
    const spans = this.#spans;
    const last = this.#groups.get(group, LAST_SPAN);
    const gap = from - spans.get(last, TO);
    const maxGap = spans.count >= CROWDED.spans && this.readyOf(group) >= CROWDED.depth ? CROWDED.gap : 0;
    if (last !== NO_ROW && gap >= 0 && gap <= maxGap) spans.set(last, TO, to);
    else this.#addSpan(group, last, from, to);
    this.changeReady(group, to - from);
  }

  /** Puts messages that have come back ahead of their group's first span that is younger, or that `mayOvertake` names. */
  insert(group: number, from: number, to: number, mayOvertake?: (firstId: number) => boolean): void {
    const spans = this.#spans;
    // Many come back at once in rising order, and each would otherwise walk past all that came before it.
    let before = this.#groups.get(group, LAST_INSERTED);
    if (mayOvertake || spans.get(before, FROM) > from) before = NO_ROW;
    for (let span = this.#spanAfter(group, before); span !== NO_ROW && spans.get(span, FROM) < from; ) {
      if (mayOvertake?.(spans.get(span, FROM))) break;
      before = span;
      span = this.#spanAfter(group, span);
    }
    this.#groups.set(group, LAST_INSERTED, this.#addSpan(group, before, from, to));
    this.changeReady(group, to - from);
  }

  /** Where the first span of a group with a ready message begins. */
  firstIdOf(group: number): number {
    return this.#spans.get(this.#groups.get(group, FIRST_SPAN), FROM);
  }

  /** Cuts the ids below `id` off the group's first span. Returns false if that was all of the span. */
  skipTo(group: number, id: number): boolean {
    const groups = this.#groups;
    const span = groups.get(group, FIRST_SPAN);
    if (id < this.#spans.get(span, TO)) {
      this.#spans.set(span, FROM, id);
      return true;
    }
    groups.set(group, FIRST_SPAN, this.#spanAfter(group, span));
    if (groups.get(group, LAST_SPAN) === span) groups.set(group, LAST_SPAN, NO_ROW);
    if (groups.get(group, LAST_INSERTED) === span) groups.set(group, LAST_INSERTED, NO_ROW);
    this.#spans.free(span);
    return false;
  }

  /** This and `changeOut` forget a group that has no message left. */
  changeReady(group: number, change: number): void {
    const ready = this.readyOf(group) + change;
    this.#groups.set(group, READY, ready);
    while (ready === 0 && this.#groups.get(group, FIRST_SPAN) !== NO_ROW) this.skipTo(group, Number.POSITIVE_INFINITY);
    this.#review(group);
  }

  /** A group that gains a message that is out has had its turn, and goes to the back. */
  changeOut(group: number, change: number): void {
    this.#groups.set(group, OUT, this.outOf(group) + change);
    if (change > 0) this.#leaveRing(group);
    this.#review(group);
  }

  #review(group: number): void {
    const groups = this.#groups;
    const ready = this.readyOf(group);
    if (ready === 0 || this.isAtLimit(group)) {
      this.#leaveRing(group);
    } else if (groups.get(group, NEXT_TURN) === NOT_IN_TURN) {
      this.#link(groups.get(NO_ROW, PREVIOUS_TURN), group);
      this.#link(group, NO_ROW);
    }
    if (ready > 0 || this.outOf(group) > 0) return;
    this.#numbers.delete(this.nameOf(group));
    this.#names[group] = undefined;
    groups.free(group);
  }

  #leaveRing(group: number): void {
    const next = this.#groups.get(group, NEXT_TURN);
    if (next === NOT_IN_TURN) return;
    this.#link(this.#groups.get(group, PREVIOUS_TURN), next);
    this.#groups.set(group, NEXT_TURN, NOT_IN_TURN);
  }

  #link(earlier: number, later: number): void {
    this.#groups.set(earlier, NEXT_TURN, later);
    this.#groups.set(later, PREVIOUS_TURN, earlier);
  }

  #spanAfter(group: number, span: number): number {
    return span === NO_ROW ? this.#groups.get(group, FIRST_SPAN) : this.#spans.get(span, NEXT_SPAN) | 0;
  }

  #addSpan(group: number, before: number, from: number, to: number): number {
    const spans = this.#spans;
    const after = this.#spanAfter(group, before);
    const span = spans.allocate();
    spans.set(span, FROM, from);
    spans.set(span, TO, to);
    spans.set(span, NEXT_SPAN, after);
    if (before === NO_ROW) this.#groups.set(group, FIRST_SPAN, span);
    else spans.set(before, NEXT_SPAN, span);
    if (after === NO_ROW) this.#groups.set(group, LAST_SPAN, span);
    return span;
  }
}
