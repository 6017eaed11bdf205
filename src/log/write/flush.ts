import { type ChunkPool, SMALL_CHUNK_BYTES } from "../../platform/chunk-pool.ts";
import {
  CHECKSUM_BYTES,
  FLUSH_HEADER_BYTES,
  headSize,
  type RecordHead,
  recordSize,
  writeBodyChecksum,
  writeFlushHeader,
  writeRecordHead,
} from "../format.ts";
import type { Segment } from "../segment.ts";
import { SegmentIndex } from "../segment-index.ts";

const STEP_BYTES = 2 * 1024 * 1024;

/** A segment that is still being appended to. */
export class OpenSegment {
  readonly segment: Segment;
  readonly salt: number;
  readonly index = new SegmentIndex();
  flushCount = 0;
  recordCount = 0;

  constructor(segment: Segment, salt: number) {
    this.segment = segment;
    this.salt = salt;
  }
}

interface LargeBody {
  /** Where in the flush's own chunk it would be. */
  readonly at: number;
  readonly bytes: Buffer;
  /** The pooled chunk that it lies in, if any, which the flush holds until it is written. */
  readonly chunk: Buffer | undefined;
}

/** The records that share one write and one sync. After a crash the log has all of them or none. */
export class Flush {
  readonly target: OpenSegment;
  readonly number: number;
  readonly offset: number;
  readonly waiters: (() => void)[] = [];
  sizeBytes = 0;
  readonly #chunks: ChunkPool;
  /** Has all of the flush but the large bodies, which are written from where they lie. */
  #chunk: Buffer;
  #usedBytes = 0;
  readonly #largeBodies: LargeBody[] = [];

  constructor(target: OpenSegment, chunks: ChunkPool, expectedBytes: number) {
    this.target = target;
    this.number = target.flushCount++;
    this.offset = target.segment.sizeBytes;
    this.#chunks = chunks;
    this.#chunk = chunks.take(roundedUp(expectedBytes));
    this.#extend(FLUSH_HEADER_BYTES, 0);
  }

  /** Its size without the large bodies. */
  get copiedBytes(): number {
    return this.#usedBytes;
  }

  /** Returns where the record's body lies in the segment. A body in pieces is not copied. */
  add(record: RecordHead, body: Buffer | Buffer[] | undefined): number {
    const offset = this.offset + this.sizeBytes;
    const isInPieces = Array.isArray(body);
    const shared = isInPieces ? undefined : body && this.#chunks.share(body);
    const at = this.#extend(recordSize(record), shared || isInPieces ? record.bodyBytes : 0);
    const bodyAt = at + headSize(record);
    writeRecordHead(this.#chunk, at, record);
    if (body) writeBodyChecksum(this.#chunk, bodyAt, body);
    if (isInPieces) for (const bytes of body) this.#largeBodies.push({ at: this.#usedBytes, bytes, chunk: undefined });
    else if (body && shared) this.#largeBodies.push({ at: this.#usedBytes, bytes: body, chunk: shared });
    else if (body) this.#chunk.set(body, bodyAt + CHECKSUM_BYTES);
    this.target.recordCount++;
    this.target.index.add(offset, this.#chunk, at, bodyAt);
    return offset + headSize(record);
  }

  /** Returns its bytes, in order. */
  finish(): Buffer[] {
    const parts: Buffer[] = [];
    let from = 0;
    writeFlushHeader(this.#chunk, this, this.target.salt);
    for (const { at, bytes } of this.#largeBodies) {
      if (from < at) parts.push(this.#chunk.subarray(from, at));
      if (bytes.length > 0) parts.push(bytes);
      from = at;
    }
    if (from < this.#usedBytes) parts.push(this.#chunk.subarray(from, this.#usedBytes));
    return parts;
  }

  /** Frees its memory, once it has been written. */
  release(): void {
    this.#chunks.giveBack(this.#chunk);
    for (const { chunk } of this.#largeBodies) if (chunk) this.#chunks.giveBack(chunk);
  }

  /** Adds `count` bytes, of which `sharedBytes` stay outside the chunk. Returns where in the chunk the others begin. */
  #extend(count: number, sharedBytes: number): number {
    const at = this.#usedBytes;
    this.sizeBytes += count;
    this.target.segment.sizeBytes += count;
    this.#usedBytes += count - sharedBytes;
    if (this.#usedBytes > this.#chunk.length) {
      this.#chunk = this.#chunks.enlarge(this.#chunk, at, roundedUp(this.#usedBytes));
    }
    return at;
  }
}

/** Flushes come in few sizes, so that they grow seldom and reuse each other's memory. */
function roundedUp(sizeBytes: number): number {
  const powerOfTwo = 2 ** (32 - Math.clz32(sizeBytes));
  return Math.max(SMALL_CHUNK_BYTES, Math.min(powerOfTwo, Math.ceil(sizeBytes / STEP_BYTES) * STEP_BYTES));
}
