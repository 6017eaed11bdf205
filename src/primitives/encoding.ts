import { broken } from "../platform/assert.ts";
import { GrowingBuffer } from "./growing-buffer.ts";
import { sum } from "./sum.ts";

const TYPICAL_BYTES = 96;
const MAX_INTEGER_BYTES = 8;
const MAX_INT32 = 2 ** 31 - 1;

/** Writes the small structures that Weir stores. Integers take seven bits a byte, low bits first. */
export class Encoder {
  readonly #out = new GrowingBuffer(Buffer.allocUnsafe(TYPICAL_BYTES));
  /** What `joinedBytes` has not copied, and where in `#out` it belongs. */
  #borrowed: { readonly at: number; readonly pieces: readonly Buffer[] }[] | undefined;

  integer(value: number): this {
    if (!Number.isSafeInteger(value) || value < 0) broken("a stored integer is whole and not negative", { value });
    const out = this.#out;
    let at = out.extend(MAX_INTEGER_BYTES);
    let rest = value;
    for (; rest > MAX_INT32; rest = Math.floor(rest / 0x80)) out.bytes[at++] = 0x80 | (rest % 0x80);
    for (; rest >= 0x80; rest >>= 7) out.bytes[at++] = 0x80 | rest;
    out.bytes[at++] = rest;
    out.length = at;
    return this;
  }

  flag(value: boolean): this {
    return this.integer(value ? 1 : 0);
  }

  bytes(value: Buffer): this {
    const at = this.integer(value.length).#out.extend(value.length);
    this.#out.bytes.set(value, at);
    return this;
  }

  /** As `bytes` does with the pieces put together. Several pieces are not copied yet, so they must never change. */
  joinedBytes(pieces: readonly Buffer[]): this {
    if (pieces.length === 1) return this.bytes(pieces[0] as Buffer);
    this.integer(sum(pieces, (piece) => piece.length));
    this.#borrowed ??= [];
    this.#borrowed.push({ at: this.#out.length, pieces });
    return this;
  }

  text(value: string): this {
    const length = Buffer.byteLength(value);
    const at = this.integer(length).#out.extend(length);
    this.#out.bytes.write(value, at);
    return this;
  }

  list<T>(items: readonly T[], write: (item: T) => void): this {
    this.integer(items.length);
    for (const item of items) write(item);
    return this;
  }

  /** Starts again in the same memory, so what `finish` has returned is overwritten. */
  clear(): this {
    this.#out.length = 0;
    this.#borrowed = undefined;
    return this;
  }

  finish(): Buffer {
    return this.#borrowed ? Buffer.concat(this.finishInPieces()) : this.#out.filled;
  }

  /** The bytes of `finish`, without copying what `joinedBytes` was given. */
  finishInPieces(): Buffer[] {
    const own = this.#out.filled;
    let all: Buffer[] = [];
    let from = 0;
    for (const { at, pieces } of this.#borrowed ?? []) {
      all = all.concat([own.subarray(from, at)], pieces);
      from = at;
    }
    return [...all, own.subarray(from)];
  }
}

/** Reads what an Encoder wrote. */
export class Decoder {
  readonly #bytes: Buffer;
  #at = 0;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
  }

  get isAtEnd(): boolean {
    return this.#at === this.#bytes.length;
  }

  integer(): number {
    let value = 0;
    for (let scale = 1; scale <= Number.MAX_SAFE_INTEGER; scale *= 0x80) {
      const byte = this.#bytes[this.#at++];
      if (byte === undefined) throw new RangeError("an integer runs past the end of its record");
      value += (byte & 0x7f) * scale;
      if (byte < 0x80) return value;
    }
    throw new RangeError("an integer is too long");
  }

  flag(): boolean {
    return this.integer() !== 0;
  }

  /** The result shares the decoder's memory. */
  bytes(): Buffer {
    return this.#bytes.subarray(this.#skipField(), this.#at);
  }

  text(): string {
    return this.#bytes.toString("utf8", this.#skipField(), this.#at);
  }

  /** Grows with what is read, so a wrong count allocates nothing. */
  list<T>(read: () => T, count: number = this.integer()): T[] {
    const items: T[] = [];
    for (let left = count; left > 0; left--) items.push(read());
    return items;
  }

  /** Returns where its bytes begin. */
  #skipField(): number {
    const length = this.integer();
    if (this.#at + length > this.#bytes.length) throw new RangeError("a field runs past the end of its record");
    this.#at += length;
    return this.#at - length;
  }
}
