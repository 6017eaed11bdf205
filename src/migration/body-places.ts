import type { Place } from "../log/place.ts";
import { GrowingBuffer } from "../primitives/growing-buffer.ts";
import { lowerBound } from "../primitives/lower-bound.ts";
import type { NamedBody } from "./format-1-records.ts";

const ID_BYTES = 8;

/** Collects the ids of bodies outside the JavaScript heap, since there may be millions. */
export class BodyIds {
  readonly #ids = new GrowingBuffer();

  add(id: number): void {
    const at = this.#ids.extend(ID_BYTES);
    this.#ids.bytes.writeDoubleLE(id, at);
  }

  sorted(): Float64Array {
    const { bytes, length } = this.#ids;
    return new Float64Array(length / ID_BYTES).map((_, i) => bytes.readDoubleLE(i * ID_BYTES)).sort();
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
    const at = lowerBound(this.#ids, id);
    if (this.#ids[at] !== id) return;
    this.#segments[at] = segment;
    this.#offsets[at] = offset;
  }

  /** `id` must be among those given to the constructor. The segment is 0 if no record has that body. */
  get({ id, sizeBytes }: NamedBody): Place {
    const at = lowerBound(this.#ids, id);
    return { segment: this.#segments[at] as number, offset: this.#offsets[at] as number, sizeBytes };
  }
}
