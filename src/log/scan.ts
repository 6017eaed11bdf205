import { OperatorError } from "../platform/operator-error.ts";
import {
  CHECKSUM_BYTES,
  decodeSegmentHeader,
  FLUSH_HEADER_BYTES,
  FLUSH_MAGIC,
  FORMAT_VERSION,
  headSize,
  readBody,
  readFlushHeader,
  readRecordHead,
  recordSize,
  SEGMENT_HEADER_BYTES,
  type SegmentHeader,
} from "./format.ts";
import { SegmentIndex } from "./segment-index.ts";

const SECTOR_BYTES = 512;
/** Where a record has its kind, which is never 0. */
const KIND_OFFSET = CHECKSUM_BYTES;

export function damaged(path: string, problem: string): OperatorError {
  return new OperatorError(
    `${path} ${problem}, and Weir skips nothing that it may have confirmed: ` +
      "run weir repair or restore a backup, or in a cluster start this node blank and run weir cluster replace",
  );
}

export function checkSegmentHeader(path: string, number: number, bytes: Buffer): SegmentHeader {
  const header = decodeSegmentHeader(bytes);
  if (header?.number !== number) throw damaged(path, "is damaged at offset 0");
  if (header.version > FORMAT_VERSION) {
    throw new OperatorError(
      `${path} has format version ${header.version}, and this Weir reads up to ${FORMAT_VERSION}: upgrade it`,
    );
  }
  return header;
}

export interface Scan {
  readonly index: SegmentIndex;
  /** The end of the last whole flush. What follows it is one flush, torn or damaged. */
  readonly intactBytes: number;
  /** Where that flush starts. */
  readonly lastFlushAt: number;
  /** Whether what follows shows no sure sign of an interrupted write, and so may have been synced and acknowledged. */
  readonly endsInDamage: boolean;
}

/** Checks every byte of a segment, and rebuilds its index. */
export function scanSegment(path: string, number: number, bytes: Buffer): Scan {
  const { salt } = checkSegmentHeader(path, number, bytes);
  const index = new SegmentIndex();
  let at = SEGMENT_HEADER_BYTES;
  let lastFlushAt = at;
  for (let expected = 0; at < bytes.length; expected++) {
    const flush = readFlushHeader(bytes, at, salt);
    const end = at + (flush?.sizeBytes ?? 0);
    const heads = flush?.number === expected && end <= bytes.length && headsOf(bytes.subarray(0, end), at);
    if (!heads) break;
    for (const [offset, head] of heads) index.add(offset, head);
    lastFlushAt = at;
    at = end;
  }
  // A flush is written only after the one before it was synced, so any trace of a later one rules out a torn write.
  const claimedEnd = at + (readFlushHeader(bytes, at, salt)?.sizeBytes ?? bytes.length);
  if (claimedEnd < bytes.length || nextFlushAt(bytes, at, salt)) throw damaged(path, `is damaged at offset ${at}`);
  return { index, intactBytes: at, lastFlushAt, endsInDamage: at < bytes.length && !isTorn(bytes, at, salt) };
}

/**
 * Whether the file ends inside the flush, or a sector is all zeros where a header should begin. Zeros elsewhere prove
 * nothing, since a message may consist of them.
 */
function isTorn(bytes: Buffer, flushAt: number, salt: number): boolean {
  const isInBlankSector = (offset: number): boolean => {
    const sectorAt = offset - (offset % SECTOR_BYTES);
    return bytes.subarray(Math.max(sectorAt, flushAt), sectorAt + SECTOR_BYTES).every((byte) => byte === 0);
  };
  const flush = readFlushHeader(bytes, flushAt, salt);
  if (flushAt + (flush?.sizeBytes ?? FLUSH_HEADER_BYTES) > bytes.length) return true;
  if (!flush) return isInBlankSector(flushAt);
  let at = flushAt + FLUSH_HEADER_BYTES;
  for (let record = readRecordHead(bytes, at); record; record = readRecordHead(bytes, at)) at += recordSize(record);
  return at + KIND_OFFSET < bytes.length && isInBlankSector(at + KIND_OFFSET);
}

/** The offset and head of each record from the flush at `flushAt` to the end of `bytes`, if all are intact. */
function headsOf(bytes: Buffer, flushAt: number): [number, Buffer][] | undefined {
  const heads: [number, Buffer][] = [];
  for (let at = flushAt + FLUSH_HEADER_BYTES; at < bytes.length; ) {
    const record = readRecordHead(bytes, at);
    if (!record) return undefined;
    const bodyAt = at + headSize(record);
    if (record.hasBody && !readBody(bytes, bodyAt, record.bodyBytes)) return undefined;
    heads.push([at, bytes.subarray(at, bodyAt)]);
    at += recordSize(record);
  }
  return heads;
}

export function nextFlushAt(bytes: Buffer, offset: number, salt: number): number | undefined {
  for (let at = bytes.indexOf(FLUSH_MAGIC, offset + 1); at !== -1; at = bytes.indexOf(FLUSH_MAGIC, at + 1)) {
    if (readFlushHeader(bytes, at, salt)) return at;
  }
  return undefined;
}
