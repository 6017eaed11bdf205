import type { Body } from "../log/body.ts";
import type { Decoder, Encoder } from "../log/encoding.ts";

/** The body size of each message of a batch, or the one size that they all have. */
export type Sizes = number | Uint32Array;

/** What a queue must know of a batch without reading its body. */
export interface BatchShape {
  readonly count: number;
  readonly sizes: Sizes;
  /** The `expiration` that all its messages have, if they have one. */
  readonly ttlMs: number | undefined;
}

export function shapeOf(sizes: readonly number[], ttlMs: number | undefined): BatchShape {
  const [first = 0] = sizes;
  return { count: sizes.length, sizes: sizes.every((size) => size === first) ? first : Uint32Array.from(sizes), ttlMs };
}

export function sizeAt(sizes: Sizes, offset: number): number {
  return typeof sizes === "number" ? sizes : (sizes[offset] as number);
}

export function encodeShape(out: Encoder, { count, sizes, ttlMs }: BatchShape): void {
  out.integer(count).integer(ttlMs === undefined ? 0 : ttlMs + 1);
  out.flag(typeof sizes === "number");
  if (typeof sizes === "number") out.integer(sizes);
  else for (const size of sizes) out.integer(size);
}

export function decodeShape(input: Decoder): BatchShape {
  const [count, ttl] = [input.integer(), input.integer()];
  const sizes = input.flag() ? input.integer() : Uint32Array.from(input.list(() => input.integer(), count));
  return { count, sizes, ttlMs: ttl === 0 ? undefined : ttl - 1 };
}

/** What has become of a message. One that is `rejected` or `overflowed` stays only until it is dead-lettered. */
export const Fate = { open: 0, gone: 1, rejected: 2, overflowed: 3 } as const;
export type Fate = (typeof Fate)[keyof typeof Fate];

/** A mark is a message's fate, and above that how often it has been returned. */
const FATE_BITS = 2;
const FATE_MASK = (1 << FATE_BITS) - 1;
const MAX_RETURNS = 2 ** 28;

/** Messages that entered a queue together and have consecutive ids. */
export class Batch implements BatchShape {
  readonly firstId: number;
  readonly count: number;
  readonly sizes: Sizes;
  readonly ttlMs: number | undefined;
  readonly enqueuedAtMs: number;
  readonly body: Body;
  /** False for transient messages, which a restart forgets. */
  readonly isLogged: boolean;
  liveCount: number;
  /** Only once its messages differ. */
  #marks: number[] | undefined;

  constructor(firstId: number, shape: BatchShape, enqueuedAtMs: number, body: Body, isLogged: boolean) {
    this.firstId = firstId;
    this.count = shape.count;
    this.sizes = shape.sizes;
    this.ttlMs = shape.ttlMs;
    this.enqueuedAtMs = enqueuedAtMs;
    this.body = body;
    this.isLogged = isLogged;
    this.liveCount = shape.count;
  }

  get endId(): number {
    return this.firstId + this.count;
  }

  /** Whether all its messages are as they came. */
  get isPristine(): boolean {
    return !this.#marks && this.liveCount > 0;
  }

  fateOf(id: number): Fate {
    if (this.liveCount === 0) return Fate.gone;
    return this.#marks ? (((this.#marks[id - this.firstId] as number) & FATE_MASK) as Fate) : Fate.open;
  }

  returnsOf(id: number): number {
    return (this.#marks?.[id - this.firstId] ?? 0) >> FATE_BITS;
  }

  sizeOf(id: number): number {
    return sizeAt(this.sizes, id - this.firstId);
  }

  /** The body bytes of the live messages from `from` up to `to`. */
  liveBytes(from: number = this.firstId, to: number = this.endId): number {
    if (this.isPristine && typeof this.sizes === "number") return (to - from) * this.sizes;
    let bytes = 0;
    for (let id = from; id < to; id++) if (this.fateOf(id) !== Fate.gone) bytes += this.sizeOf(id);
    return bytes;
  }

  remove(from: number, to: number): void {
    if (to - from === this.count) this.liveCount = 0;
    for (let id = from; id < to && this.liveCount > 0; id++) {
      if (this.fateOf(id) === Fate.gone) continue;
      this.#mark(id, Fate.gone);
      this.liveCount--;
    }
  }

  doom(id: number, fate: typeof Fate.rejected | typeof Fate.overflowed): void {
    if (this.fateOf(id) === Fate.open) this.#mark(id, fate);
  }

  countReturn(id: number): void {
    if (this.fateOf(id) === Fate.open) this.#mark(id, Math.min(this.returnsOf(id) + 1, MAX_RETURNS - 1) << FATE_BITS);
  }

  encodeMarks(out: Encoder): void {
    out.list(this.#marks ?? [], (mark) => out.integer(mark));
  }

  decodeMarks(input: Decoder): void {
    const marks = input.list(() => input.integer());
    this.#marks = marks.length > 0 ? marks : undefined;
    this.liveCount = this.count - marks.filter((mark) => mark === Fate.gone).length;
  }

  #mark(id: number, mark: number): void {
    this.#marks ??= new Array<number>(this.count).fill(Fate.open);
    this.#marks[id - this.firstId] = mark;
  }
}
