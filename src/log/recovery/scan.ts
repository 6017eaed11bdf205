import { OperatorError } from "../../platform/operator-error.ts";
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
} from "../format.ts";
import { paddingStart } from "../padding.ts";
import { SegmentIndex } from "../segment-index.ts";

const SECTOR_BYTES = 512;
const MIN_PROVING_BYTES = 4;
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
  /** The end of that torn or damaged flush, or `intactBytes` if there is none. Only padding follows. */
  readonly usedBytes: number;
  /** Where the last whole flush starts. */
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
  const claimedBytes = readFlushHeader(bytes, at, salt)?.sizeBytes;
  const claimedEnd = Math.min(at + (claimedBytes ?? 0), bytes.length);
  const usedBytes = paddingStart(bytes, salt, claimedEnd, bytes.length);
  if ((claimedBytes && usedBytes > claimedEnd) || nextFlushAt(bytes, at, salt)) {
    throw damaged(path, `is damaged at offset ${at}`);
  }
  const used = bytes.subarray(0, usedBytes);
  const endsInDamage = at < usedBytes && !isTorn(used, at, salt) && !hasPaddedSector(used, at, salt);
  return { index, intactBytes: at, usedBytes, lastFlushAt, endsInDamage };
}

/** Whether the flush's part of some sector still has padding, so that its write cannot have been complete. */
function hasPaddedSector(bytes: Buffer, flushAt: number, salt: number): boolean {
  for (let from = flushAt, to = 0; from < bytes.length; from = to) {
    to = Math.min(bytes.length, from - (from % SECTOR_BYTES) + SECTOR_BYTES);
    // The last few bytes of a message may equal the padding by chance. The first byte of a flush never does.
    const isProof = from === flushAt || to - from >= MIN_PROVING_BYTES;
    if (isProof && paddingStart(bytes, salt, from, to) === from) return true;
  }
  return false;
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
