// A sync that makes a file longer must also commit the file system's journal, which takes a third of its time. So while
// flushes are small, the open segment is padded ahead of them, and they overwrite the padding.
//
// Padding is four bytes that follow from the segment's salt, repeated from the start of the file. It is not zeros,
// because a message may consist of those: a sector that still has padding proves that a write did not reach it.
import { crc32 } from "node:zlib";

const PATTERN_BYTES = 4;

/** No byte of it is 0, or the one that begins a flush. */
function patternOf(salt: number): Buffer {
  const pattern = Buffer.alloc(PATTERN_BYTES);
  pattern.writeInt32LE((crc32("padding", salt) & 0x3f3f3f3f) | 0x40404040);
  return pattern;
}

/** The padding for the offsets from `from` up to `to`. */
export function encodePadding(salt: number, from: number, to: number): Buffer {
  const skippedBytes = from % PATTERN_BYTES;
  return Buffer.alloc(skippedBytes + to - from, patternOf(salt)).subarray(skippedBytes);
}

/** Where the padding that ends at `to` begins in a segment, or `from` if it reaches back that far. */
export function paddingStart(segment: Buffer, salt: number, from: number, to: number): number {
  const pattern = patternOf(salt);
  let at = to;
  while (at > from && segment[at - 1] === pattern[(at - 1) % PATTERN_BYTES]) at--;
  return at;
}
