import { crc32 } from "node:zlib";
import { copyBytes } from "../primitives/bytes.ts";
import { GrowingBuffer } from "../primitives/growing-buffer.ts";
import { CHECKSUM_BYTES, headSize, type RecordHead, readRecordHead } from "./format.ts";

const OFFSET_BYTES = 4;

export interface IndexedRecord extends RecordHead {
  /** Where the record starts in its segment. */
  readonly offset: number;
}

/**
 * A segment's records without their bodies. A restart reads it in place of the segment, and can rebuild it from that.
 */
export class SegmentIndex {
  readonly #out = new GrowingBuffer();

  /** Notes the record at `offset` in the segment, whose header and head lie in `bytes` from `start` up to `end`. */
  add(offset: number, bytes: Buffer, start: number = 0, end: number = bytes.length): void {
    const at = this.#out.extend(OFFSET_BYTES + end - start);
    this.#out.bytes.writeUInt32LE(offset, at);
    copyBytes(bytes, start, end, this.#out.bytes, at + OFFSET_BYTES);
  }

  /** The bytes of the index file. */
  finish(segmentNumber: number): Buffer {
    const checksum = Buffer.alloc(CHECKSUM_BYTES);
    checksum.writeUInt32LE(crc32(this.#out.filled, segmentNumber));
    return Buffer.concat([this.#out.filled, checksum]);
  }
}

export function isIntactIndex(bytes: Buffer, segmentNumber: number): boolean {
  const end = bytes.length - CHECKSUM_BYTES;
  return end > 0 && bytes.readUInt32LE(end) === crc32(bytes.subarray(0, end), segmentNumber);
}

export function* indexedRecords(bytes: Buffer): Generator<IndexedRecord> {
  for (let at = 0; at < bytes.length - CHECKSUM_BYTES; ) {
    const record = readRecordHead(bytes, at + OFFSET_BYTES);
    if (!record) throw new RangeError(`an index has no record at offset ${at}`);
    const { kind, group, head, hasBody, bodyBytes } = record;
    yield { kind, group, head, hasBody, bodyBytes, offset: bytes.readUInt32LE(at) };
    at += OFFSET_BYTES + headSize(record);
  }
}
