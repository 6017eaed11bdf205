import { IdRanges } from "./id-ranges.ts";
import { RangeMap } from "./range-map.ts";

/** Message ids, in order and as ranges. */
export class IdSet extends RangeMap {
  static of(ids: IdRanges): IdSet {
    const set = new IdSet();
    set.addAll(ids);
    return set;
  }

  has(id: number): boolean {
    return this.get(id) !== 0;
  }

  add(id: number): void {
    this.set(id, id + 1, 1);
  }

  addRange(from: number, to: number): void {
    this.set(from, to, 1);
  }

  addAll(ids: IdRanges): void {
    ids.forEachRange((from, to) => this.set(from, to, 1));
  }

  /** Returns whether it was here. */
  delete(id: number): boolean {
    return this.deleteRange(id, id + 1) > 0;
  }

  /** Returns how many of them were here. */
  deleteRange(from: number, to: number): number {
    const { size } = this;
    if (size > 0) this.set(from, to, 0);
    return size - this.size;
  }

  countIn(from: number, to: number): number {
    let count = 0;
    this.forEachRun(from, to, (runFrom, runTo) => {
      count += runTo - runFrom;
    });
    return count;
  }

  /** Deletes `ids`, and returns those of them that were here, in the order given. */
  take(ids: IdRanges): IdRanges {
    const taken = new IdRanges();
    const addToTaken = (from: number, to: number): void => taken.addRange(from, to);
    ids.forEachRange((from, to) => {
      this.forEachRun(from, to, addToTaken);
      this.set(from, to, 0);
    });
    return taken;
  }

  takeAll(): IdRanges {
    return this.take(new IdRanges([0, Number.POSITIVE_INFINITY]));
  }

  toRanges(from: number = 0, to: number = Number.POSITIVE_INFINITY): IdRanges {
    const ids = new IdRanges();
    this.forEachRun(from, to, (runFrom, runTo) => ids.addRange(runFrom, runTo));
    return ids;
  }

  /** Those of its ids that `other` lacks. */
  without(other: RangeMap): IdRanges {
    const ids = new IdRanges();
    this.forEachRun(0, Number.POSITIVE_INFINITY, (from, to) => {
      let next = from;
      other.forEachRun(from, to, (otherFrom, otherTo) => {
        if (next < otherFrom) ids.addRange(next, otherFrom);
        next = otherTo;
      });
      if (next < to) ids.addRange(next, to);
    });
    return ids;
  }
}
