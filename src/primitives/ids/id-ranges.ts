import type { Decoder, Encoder } from "../encoding.ts";

/** Numbers in the order they were added, kept as runs, since they mostly come one after another. */
export class IdRanges {
  /** The first of each run, then the one after its last. */
  readonly #bounds: number[];

  /** `bounds` is what `toJSON` gave. */
  constructor(bounds: number[] = []) {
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
    let count = 0;
    this.forEachRange((from, to) => {
      count += to - from;
    });
    return count;
  }

  add(id: number): void {
    this.addRange(id, id + 1);
  }

  addRange(from: number, to: number): void {
    const last = this.#bounds.length - 1;
    if (last > 0 && this.#bounds[last] === from) this.#bounds[last] = to;
    else this.#bounds.push(from, to);
  }

  addAll(other: IdRanges): void {
    other.forEachRange((from, to) => this.addRange(from, to));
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
