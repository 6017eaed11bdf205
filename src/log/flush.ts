import {
  FLUSH_HEADER_BYTES,
  headSize,
  type RecordHead,
  recordSize,
  writeBody,
  writeFlushHeader,
  writeRecordHead,
} from "./format.ts";
import { GrowingBuffer } from "./growing-buffer.ts";
import type { Segment } from "./segment.ts";
import { SegmentIndex } from "./segment-index.ts";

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
  readonly #out: GrowingBuffer;

  constructor(target: OpenSegment, memory: Buffer | undefined) {
    this.target = target;
    this.number = target.flushCount++;
    this.offset = target.segment.sizeBytes;
    this.#out = new GrowingBuffer(memory);
    this.#extend(FLUSH_HEADER_BYTES);
  }

  get sizeBytes(): number {
    return this.#out.length;
  }

  get memory(): Buffer {
    return this.#out.bytes;
  }

  /** Answers where the record's body lies in the segment. */
  add(record: RecordHead, body: Buffer | undefined): number {
    const at = this.#extend(recordSize(record));
    const bodyAt = at + headSize(record);
    writeRecordHead(this.#out.bytes, at, record);
    if (body) writeBody(this.#out.bytes, bodyAt, body);
    this.target.recordCount++;
    this.target.index.add(this.offset + at, this.#out.bytes.subarray(at, bodyAt));
    return this.offset + bodyAt;
  }

  finish(): Buffer {
    writeFlushHeader(this.#out.bytes, this, this.target.salt);
    return this.#out.filled;
  }

  #extend(count: number): number {
    this.target.segment.sizeBytes += count;
    return this.#out.extend(count);
  }
}
