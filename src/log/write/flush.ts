import { type ChunkPool, SMALL_CHUNK_BYTES } from "../../platform/chunk-pool.ts";
import {
  FLUSH_HEADER_BYTES,
  headSize,
  type RecordHead,
  recordSize,
  writeBody,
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

/** The records that share one write and one sync. After a crash the log has all of them or none. */
export class Flush {
  readonly target: OpenSegment;
  readonly number: number;
  readonly offset: number;
  readonly waiters: (() => void)[] = [];
  sizeBytes = 0;
  readonly #chunks: ChunkPool;
  #chunk: Buffer;

  constructor(target: OpenSegment, chunks: ChunkPool, expectedBytes: number) {
    this.target = target;
    this.number = target.flushCount++;
    this.offset = target.segment.sizeBytes;
    this.#chunks = chunks;
    this.#chunk = chunks.take(roundedUp(expectedBytes));
    this.#extend(FLUSH_HEADER_BYTES);
  }

  /** Returns where the record's body lies in the segment. */
  add(record: RecordHead, body: Buffer | undefined): number {
    const at = this.#extend(recordSize(record));
    const bodyAt = at + headSize(record);
    writeRecordHead(this.#chunk, at, record);
    if (body) writeBody(this.#chunk, bodyAt, body);
    this.target.recordCount++;
    this.target.index.add(this.offset + at, this.#chunk, at, bodyAt);
    return this.offset + bodyAt;
  }

  finish(): Buffer {
    writeFlushHeader(this.#chunk, this, this.target.salt);
    return this.#chunk.subarray(0, this.sizeBytes);
  }

  /** It has been written. */
  release(): void {
    this.#chunks.giveBack(this.#chunk);
  }

  #extend(count: number): number {
    const at = this.sizeBytes;
    this.sizeBytes += count;
    this.target.segment.sizeBytes += count;
    if (this.sizeBytes > this.#chunk.length)
      this.#chunk = this.#chunks.enlarge(this.#chunk, at, roundedUp(this.sizeBytes));
    return at;
  }
}

/** Flushes come in few sizes, so that they grow seldom and reuse each other's memory. */
function roundedUp(sizeBytes: number): number {
  const powerOfTwo = 2 ** (32 - Math.clz32(sizeBytes));
  return Math.max(SMALL_CHUNK_BYTES, Math.min(powerOfTwo, Math.ceil(sizeBytes / STEP_BYTES) * STEP_BYTES));
}
