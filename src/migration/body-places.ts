import type { Place } from "../log/body.ts";
import type { NamedBody } from "./format-1-records.ts";

const FIRST_CAPACITY = 1024;

/** Collects the ids of bodies, in 8 bytes each. */
export class BodyIds {
  #ids = new Float64Array(FIRST_CAPACITY);
  #count = 0;

  add(id: number): void {
    if (this.#count === this.#ids.length) {
      const larger = new Float64Array(2 * this.#count);
      larger.set(this.#ids);
      this.#ids = larger;
    }
    this.#ids[this.#count++] = id;
  }

  sorted(): Float64Array {
    return this.#ids.subarray(0, this.#count).sort();
  }
}

/** Where the bodies lie that format 1's checkpoints name by id. It has no object for each, since there may be millions. */
export class BodyPlaces {
  readonly #ids: Float64Array;
  readonly #segments: Uint32Array;
  readonly #offsets: Uint32Array;

  constructor(ids: BodyIds) {
    this.#ids = ids.sorted();
    this.#segments = new Uint32Array(this.#ids.length);
    this.#offsets = new Uint32Array(this.#ids.length);
  }

  get isEmpty(): boolean {
    return this.#ids.length === 0;
  }

  /** Passes over a body that no checkpoint names. */
  set(id: number, { segment, offset }: Place): void {
    const at = this.#indexFrom(id);
    if (this.#ids[at] !== id) return;
    this.#segments[at] = segment;
    this.#offsets[at] = offset;
  }

  /** For one of the ids that it was made with. The segment is 0 if the body was found nowhere. */
  get({ id, sizeBytes }: NamedBody): Place {
    const at = this.#indexFrom(id);
    return { segment: this.#segments[at] as number, offset: this.#offsets[at] as number, sizeBytes };
  }

  #indexFrom(id: number): number {
    let [low, high] = [0, this.#ids.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((this.#ids[middle] as number) < id) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
