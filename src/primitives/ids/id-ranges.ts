import type { Decoder, Encoder } from "../encoding.ts";

/** Shared by all that are empty. Most of the others have one run, and an array that has grown has room for eight. */
const NO_BOUNDS: number[] = [];

/** Numbers in the order they were added, kept as runs, since they mostly come one after another. */
export class IdRanges {
  /** The first of each run, then the one after its last. */
  #bounds: number[];

  /** `bounds` is what `toJSON` gave. */
  constructor(bounds: number[] = NO_BOUNDS) {
    this.#bounds = bounds;
  }

  static decode(input: Decoder): IdRanges {
    const ranges = new IdRanges();
    for (let left = input.integer(); left > 0; left--) {
      const from = input.integer();
      ranges.addRange(from, from + input.integer());
    }
    return ranges;
  }

  get isEmpty(): boolean {
    return this.#bounds.length === 0;
  }

  get count(): number {
    const bounds = this.#bounds;
    let count = 0;
    for (let i = 0; i < bounds.length; i += 2) count += (bounds[i + 1] as number) - (bounds[i] as number);
    return count;
  }

  add(id: number): void {
    this.addRange(id, id + 1);
  }

  addRange(from: number, to: number): void {
    const last = this.#bounds.length - 1;
    if (last < 0) this.#bounds = [from, to];
    else if (this.#bounds[last] === from) this.#bounds[last] = to;
    else this.#bounds.push(from, to);
  }

  addAll(other: IdRanges): void {
    const bounds = other.#bounds;
    for (let i = 0; i < bounds.length; i += 2) this.addRange(bounds[i] as number, bounds[i + 1] as number);
  }

  clear(): void {
    this.#bounds = NO_BOUNDS;
  }

  forEachRange(visit: (from: number, to: number) => void): void {
    for (let i = 0; i < this.#bounds.length; i += 2) visit(this.#bounds[i] as number, this.#bounds[i + 1] as number);
  }

  forEachId(visit: (id: number) => void): void {
    this.forEachRange((from, to) => {
      for (let id = from; id < to; id++) visit(id);
    });
  }

  toJSON(): number[] {
    return this.#bounds;
  }

  encode(out: Encoder): void {
    out.integer(this.#bounds.length / 2);
    this.forEachRange((from, to) => out.integer(from).integer(to - from));
  }
}

/** Shared, and never added to. */
export const NO_IDS: IdRanges = new IdRanges();
