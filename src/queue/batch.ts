import type { Body } from "../log/body.ts";
import type { Decoder, Encoder } from "../log/encoding.ts";
import { IdRanges } from "./id-ranges.ts";

/** The body size of each message of a batch, or the one size that they all have. */
export type Sizes = number | Uint32Array;

/** What a queue must know of a batch without reading its body. */
export interface BatchShape {
  readonly count: number;
  readonly sizes: Sizes;
}

export function shapeOf(sizes: readonly number[]): BatchShape {
  const [first = 0] = sizes;
  return { count: sizes.length, sizes: sizes.every((size) => size === first) ? first : Uint32Array.from(sizes) };
}

export function sizeAt(sizes: Sizes, offset: number): number {
  return typeof sizes === "number" ? sizes : (sizes[offset] as number);
}

export function encodeShape(out: Encoder, { count, sizes }: BatchShape): void {
  out.integer(count).flag(typeof sizes === "number");
  if (typeof sizes === "number") out.integer(sizes);
  else for (const size of sizes) out.integer(size);
}

export function decodeShape(input: Decoder): BatchShape {
  const count = input.integer();
  return { count, sizes: input.flag() ? input.integer() : Uint32Array.from({ length: count }, () => input.integer()) };
}

/** Messages that entered a queue together and have consecutive ids. */
export class Batch implements BatchShape {
  readonly firstId: number;
  readonly count: number;
  readonly sizes: Sizes;
  readonly enqueuedAtMs: number;
  readonly body: Body;
  /** False for transient messages, which a restart forgets. */
  readonly isLogged: boolean;
  liveCount: number;
  #gone: Uint8Array | undefined;

  constructor(firstId: number, { count, sizes }: BatchShape, enqueuedAtMs: number, body: Body, isLogged: boolean) {
    this.firstId = firstId;
    this.count = count;
    this.sizes = sizes;
    this.enqueuedAtMs = enqueuedAtMs;
    this.body = body;
    this.isLogged = isLogged;
    this.liveCount = count;
  }

  get endId(): number {
    return this.firstId + this.count;
  }

  get goneIds(): IdRanges {
    const ids = new IdRanges();
    for (let id = this.firstId; this.#gone && id < this.endId; id++) if (!this.has(id)) ids.add(id);
    return ids;
  }

  has(id: number): boolean {
    return this.liveCount > 0 && this.#gone?.[id - this.firstId] !== 1;
  }

  sizeOf(id: number): number {
    return sizeAt(this.sizes, id - this.firstId);
  }

  /** The body bytes of the live messages from `from` up to `to`. */
  liveBytes(from: number = this.firstId, to: number = this.endId): number {
    if (!this.#gone && typeof this.sizes === "number") return this.liveCount > 0 ? (to - from) * this.sizes : 0;
    let bytes = 0;
    for (let id = from; id < to; id++) if (this.has(id)) bytes += this.sizeOf(id);
    return bytes;
  }

  remove(from: number, to: number): void {
    if (to - from === this.count) {
      this.liveCount = 0;
      return;
    }
    this.#gone ??= new Uint8Array(this.count);
    for (let id = from; id < to; id++) {
      if (!this.has(id)) continue;
      this.#gone[id - this.firstId] = 1;
      this.liveCount--;
    }
  }
}
