import { type Body, placeOf } from "../../log/body.ts";
import type { Place } from "../../log/place.ts";
import { readPlace, writePlace } from "../../log/place.ts";
import type { Decoder, Encoder } from "../../primitives/encoding.ts";
import { decodeFactColumn, encodeFactColumns, type FactColumns, fullColumnCount } from "./facts.ts";

/** One fact of each message of a batch, such as its size. If all have the same value, it is just that number. */
export type Column = number | readonly number[];

/** In a column of TTLs, a message without an `expiration`. */
export const NO_TTL = -1;

/** What a queue must know of a batch without reading its body. */
export interface BatchShape {
  readonly count: number;
  /** Of the messages' bodies. */
  readonly sizes: Column;
  readonly ttlsMs: Column;
  /** Undefined if none of its messages has any. */
  readonly facts?: FactColumns | undefined;
}

/** The columns that a batch may do without. `facts.ts` has the further tags. */
const TAGS = { end: 0, ttlsMs: 1 } as const;

export function columnOf(values: readonly number[]): Column {
  const first = values[0] ?? 0;
  return values.every((value) => value === first) ? first : values;
}

export function valueAt(column: Column, offset: number): number {
  return typeof column === "number" ? column : (column[offset] as number);
}

/** The sum of the values from offset `from` up to, and without, `to`. */
export function sumOf(column: Column, from: number, to: number): number {
  if (typeof column === "number") return (to - from) * column;
  let total = 0;
  for (let offset = from; offset < to; offset++) total += column[offset] as number;
  return total;
}

export function encodeShape(out: Encoder, { count, sizes, ttlsMs, facts }: BatchShape): Encoder {
  encodeColumn(out.integer(count), sizes, 0);
  if (ttlsMs !== NO_TTL) encodeColumn(out.integer(TAGS.ttlsMs), ttlsMs, NO_TTL);
  if (facts) encodeFactColumns(out, facts);
  return out.integer(TAGS.end);
}

export function decodeShape(input: Decoder): BatchShape {
  const count = input.integer();
  const sizes = decodeColumn(input, count, 0);
  let ttlsMs: Column = NO_TTL;
  let facts: FactColumns | undefined;
  for (let tag = input.integer(); tag !== TAGS.end; tag = input.integer()) {
    if (tag === TAGS.ttlsMs) ttlsMs = decodeColumn(input, count, NO_TTL);
    else facts = decodeFactColumn(input, tag, count, facts);
  }
  return { count, sizes, ttlsMs, facts };
}

function encodeColumn(out: Encoder, column: Column, lowest: number): void {
  out.flag(typeof column === "number");
  if (typeof column === "number") out.integer(column - lowest);
  else for (const value of column) out.integer(value - lowest);
}

function decodeColumn(input: Decoder, count: number, lowest: number): Column {
  return input.flag() ? input.integer() + lowest : input.list(() => input.integer() + lowest, count);
}

/** Messages that entered a queue together, without their bytes. They have consecutive ids. */
export interface BatchRecord {
  readonly firstId: number;
  readonly shape: BatchShape;
  readonly enqueuedAtMs: number;
}

export function encodeBatchRecord(out: Encoder, { firstId, shape, enqueuedAtMs }: BatchRecord): Encoder {
  return encodeShape(out.integer(firstId), shape).integer(enqueuedAtMs);
}

export function decodeBatchRecord(input: Decoder): BatchRecord {
  return { firstId: input.integer(), shape: decodeShape(input), enqueuedAtMs: input.integer() };
}

/** As a page or a checkpoint lists it. */
export interface StoredBatch {
  readonly record: BatchRecord;
  readonly place: Place;
  readonly isLogged: boolean;
}

export function decodeStoredBatch(input: Decoder): StoredBatch {
  return { record: decodeBatchRecord(input), place: readPlace(input), isLogged: input.flag() };
}

/** A column of this many values takes as much memory as the rest of a batch. */
const VALUES_PER_WEIGHT = 32;

/** A batch while it is in memory. */
export class Batch implements BatchRecord, BatchShape {
  readonly firstId: number;
  readonly count: number;
  readonly sizes: Column;
  readonly ttlsMs: Column;
  readonly facts: FactColumns | undefined;
  readonly enqueuedAtMs: number;
  /** False if all its messages are transient, so that it was not written with an entry. */
  readonly isLogged: boolean;
  /** Replaced when compaction moves it. */
  body: Body;
  /**
   * How many of its messages are in the queue. It holds its body only while this is above 0. It is also set to 0 when
   * its page leaves memory, since the page then holds the body.
   */
  liveCount: number;

  constructor({ firstId, shape, enqueuedAtMs }: BatchRecord, body: Body, isLogged: boolean) {
    this.firstId = firstId;
    this.count = shape.count;
    this.sizes = shape.sizes;
    this.ttlsMs = shape.ttlsMs;
    this.facts = shape.facts;
    this.enqueuedAtMs = enqueuedAtMs;
    this.isLogged = isLogged;
    this.body = body;
    this.liveCount = shape.count;
  }

  get shape(): BatchShape {
    return this;
  }

  get endId(): number {
    return this.firstId + this.count;
  }

  /** How much memory it takes, where 1 is a batch whose messages all have the same size and TTL. */
  get weight(): number {
    let columnCount = (typeof this.sizes === "number" ? 0 : 1) + (typeof this.ttlsMs === "number" ? 0 : 1);
    // They count twice, since they are replaced so often that the heap has as much again in garbage.
    if (this.facts) columnCount += 2 * fullColumnCount(this.facts);
    return 1 + Math.floor((columnCount * this.count) / VALUES_PER_WEIGHT);
  }

  covers(id: number): boolean {
    return this.firstId <= id && id < this.endId;
  }

  sizeOf(id: number): number {
    return valueAt(this.sizes, id - this.firstId);
  }

  ttlMsOf(id: number): number {
    const ttlMs = valueAt(this.ttlsMs, id - this.firstId);
    return ttlMs === NO_TTL ? Number.POSITIVE_INFINITY : ttlMs;
  }

  /** The body bytes of its messages from `from` up to, and without, `to`. */
  bytesIn(from: number, to: number): number {
    return sumOf(this.sizes, from - this.firstId, to - this.firstId);
  }

  encode(out: Encoder): void {
    writePlace(encodeBatchRecord(out, this), placeOf(this.body)).flag(this.isLogged);
  }
}

/** The index of the first of `spans`, whose ids rise, that ends after `id`. */
export function indexAfter(spans: readonly { readonly endId: number }[], id: number): number {
  let low = 0;
  let high = spans.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((spans[middle]?.endId as number) <= id) low = middle + 1;
    else high = middle;
  }
  return low;
}
