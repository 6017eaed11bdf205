import { SEGMENT_HEADER_BYTES } from "./format.ts";

const SEGMENT_FILE = /^(\d{10})\.(log|index)$/;

export function segmentFile(number: number): string {
  return `${String(number).padStart(10, "0")}.log`;
}

export function indexFile(number: number): string {
  return segmentFile(number).replace(/log$/, "index");
}

/** The number of the segment that a file belongs to, if it belongs to one. */
export function segmentNumberOf(file: string): number | undefined {
  const digits = SEGMENT_FILE.exec(file)?.[1];
  return digits === undefined ? undefined : Number(digits);
}

/** One file of the log, and who still needs it. */
export class Segment {
  readonly number: number;
  /** With what has been appended and is not yet written. */
  sizeBytes: number = SEGMENT_HEADER_BYTES;
  syncedBytes = 0;
  /** What it would take to copy the bodies in it that are still held, once for each holder. */
  liveBytes = 0;
  /** Whether it is complete on disk, with its index, and so may be compacted. */
  isSealed = false;

  constructor(number: number) {
    this.number = number;
  }
}
