import { join } from "node:path";
import { assert } from "../platform/assert.ts";
import type { ReadableDirectory } from "../platform/disk.ts";
import { Fifo } from "../primitives/fifo.ts";
import type { Body } from "./body.ts";
import { CHECKSUM_BYTES, readBody } from "./format.ts";
import { damaged } from "./recovery/scan.ts";
import { type Segment, segmentFile } from "./segment.ts";

/** Bodies this close together share one read. */
const MAX_GAP_BYTES = 32 * 1024;
const FULL_READ_BYTES = 4 * 1024 * 1024;
/** Reads up to this size never wait behind larger ones. The directory bounds how many are under way. */
const SMALL_READ_BYTES = 1024 * 1024;

interface Span {
  readonly segment: Segment;
  readonly start: number;
  end: number;
  readonly parts: { readonly offset: number; readonly sizeBytes: number }[];
}

/** Bounds the memory of the large reads that are under way. First come, first served, and one always fits. */
export class ReadLimiter {
  readonly #limitBytes: number;
  readonly #waiting = new Fifo<{ readonly bytes: number; readonly start: () => void }>();
  #usedBytes = 0;

  constructor(limitBytes: number) {
    this.#limitBytes = limitBytes;
  }

  /** Runs `read`, which takes this much memory, when there is room for that. */
  async withRoom<T>(bytes: number, read: () => Promise<T>): Promise<T> {
    if (bytes <= SMALL_READ_BYTES) return read();
    await new Promise<void>((start) => {
      this.#waiting.push({ bytes, start });
      this.#startWaiting();
    });
    return read().finally(() => {
      this.#usedBytes -= bytes;
      this.#startWaiting();
    });
  }

  #startWaiting(): void {
    for (let next = this.#waiting.first; next; next = this.#waiting.first) {
      if (this.#usedBytes > 0 && this.#usedBytes + next.bytes > this.#limitBytes) return;
      this.#usedBytes += next.bytes;
      this.#waiting.shift();
      next.start();
    }
  }
}

/** Reads bodies from where they are now, which must be on disk, and checks them. It uses `into` as far as that has room. */
export async function readBodies(
  directory: ReadableDirectory,
  bodies: readonly Body[],
  into?: Buffer,
): Promise<Buffer[]> {
  const found: Buffer[] = [];
  let room = into;
  for (const { segment, start, end, parts } of spansOf(bodies)) {
    const name = segmentFile(segment.number);
    const place = room && room.length >= end - start ? room : undefined;
    const bytes = await directory.read(name, start, end - start, place);
    if (place) room = place.subarray(end - start);
    for (const { offset, sizeBytes } of parts) {
      const body = readBody(bytes, offset - start, sizeBytes);
      if (!body) throw damaged(join(directory.path, name), `is damaged at offset ${offset}`);
      found.push(body);
    }
  }
  return found;
}

function spansOf(bodies: readonly Body[]): Span[] {
  const spans: Span[] = [];
  for (const { segment, offset, sizeBytes } of bodies) {
    assert(segment, "a body that is read has a place on disk");
    let span = spans.at(-1);
    if (span?.segment !== segment || !canReach(span, offset)) {
      span = { segment, start: offset, end: offset, parts: [] };
      spans.push(span);
    }
    span.end = offset + CHECKSUM_BYTES + sizeBytes;
    span.parts.push({ offset, sizeBytes });
  }
  return spans;
}

function canReach({ start, end }: Span, offset: number): boolean {
  return offset >= end && offset - end <= MAX_GAP_BYTES && end - start < FULL_READ_BYTES;
}
