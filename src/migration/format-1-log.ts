// The log of format 1. Its segments, flushes and indexes are framed like today's. But a record names its body by an id,
// which a copy keeps, and a manifest lists only segments.

import { join } from "node:path";
import { CHECKSUM_BYTES, RecordKind, readBody } from "../log/format.ts";
import type { Place } from "../log/place.ts";
import { DamagedFlushes } from "../log/recovery/damaged-flushes.ts";
import { addSegment, findTail, type Recovery, recoverSealed, removeLeftovers } from "../log/recovery/recovery.ts";
import { Replay } from "../log/recovery/replay.ts";
import { damaged } from "../log/recovery/scan.ts";
import { segmentFile, segmentNumberOf } from "../log/segment.ts";
import type { Directory } from "../platform/disk.ts";
import type { Logger } from "../platform/logger.ts";
import { Decoder } from "../primitives/encoding.ts";

/** In an index, a record's header follows its offset in the segment. */
const OFFSET_BYTES = 4;
const HEADER = { kind: 4, group: 5, headBytes: 11, bodyId: 15, bodyBytes: 21, end: 25 } as const;

export interface Format1Record {
  readonly kind: number;
  readonly group: number;
  /** Shares the memory of its whole index. */
  readonly head: Buffer;
  /** 0 for a record without a body. */
  readonly bodyId: number;
  /** Where the body is, or would begin if the record had one. */
  readonly place: Place;
}

/** Reads a log of format 1, one index at a time. Only `cleanUp` writes. */
export class Format1Log {
  /** What today's log needs to go on after these segments. It writes no index for them, and replays none. */
  readonly recovery: Recovery;
  readonly #directory: Directory;
  readonly #files: Set<string>;
  readonly #tailIndex: Buffer;
  /** The writes that cut a torn or damaged flush off the last segment, to be run in order. */
  readonly #tailFixes: (() => Promise<void>)[];

  static async open(directory: Directory, logger: Logger): Promise<Format1Log> {
    const listed = await directory.list();
    const files = new Set(listed.filter((file) => segmentNumberOf(file) !== undefined));
    const damagedFlushes = new DamagedFlushes(directory, listed);
    const recovery: Recovery = { segments: [], unsealed: [], replay: new Replay(), damagedFlushes };
    const { tail, repairs } = await findTail(directory, files, damagedFlushes, logger);
    const tailIndex = tail ? tail.index.finish(tail.number) : Buffer.alloc(0);
    const segments = tail ? [...earlierSegments(tailIndex, tail.number), tail] : [];
    for (const { number, sizeBytes } of segments) addSegment(recovery, number, sizeBytes);
    return new Format1Log(directory, files, recovery, tailIndex, repairs);
  }

  private constructor(
    directory: Directory,
    files: Set<string>,
    recovery: Recovery,
    tailIndex: Buffer,
    tailFixes: (() => Promise<void>)[],
  ) {
    this.recovery = recovery;
    this.#directory = directory;
    this.#files = files;
    this.#tailIndex = tailIndex;
    this.#tailFixes = tailFixes;
  }

  /** Checks each segment from `firstNumber` on, and yields its records. */
  async *segments(firstNumber: number = 0): AsyncGenerator<Iterable<Format1Record>> {
    const { segments } = this.recovery;
    for (const segment of segments.filter(({ number }) => number >= firstNumber)) {
      const isTail = segment === segments.at(-1);
      const index = isTail ? this.#tailIndex : await recoverSealed(this.#directory, this.#files, segment, true, []);
      yield recordsIn(index as Buffer, segment.number);
    }
  }

  async read({ segment, offset, sizeBytes }: Place): Promise<Buffer> {
    const name = segmentFile(segment);
    const body = readBody(await this.#directory.read(name, offset, CHECKSUM_BYTES + sizeBytes), 0, sizeBytes);
    if (!body) throw damaged(join(this.#directory.path, name), `is damaged at offset ${offset}`);
    return body;
  }

  /**
   * Cuts off a torn flush and deletes leftover files, as any start does. The directory is then durable, and still of
   * format 1.
   */
  async cleanUp(): Promise<void> {
    for (const fix of this.#tailFixes.splice(0)) await fix();
    await removeLeftovers(this.#directory, this.#files, this.recovery.segments);
  }
}

/** The index has passed its own checksum, so those of its records need no check. */
function* recordsIn(index: Buffer, segment: number): Generator<Format1Record> {
  for (let at = OFFSET_BYTES; at < index.length; ) {
    const headEnd = HEADER.end + index.readUInt32LE(at + HEADER.headBytes);
    const offset = index.readUInt32LE(at - OFFSET_BYTES) + headEnd;
    yield {
      kind: index[at + HEADER.kind] as number,
      group: index.readUIntLE(at + HEADER.group, 6),
      head: index.subarray(at + HEADER.end, at + headEnd),
      bodyId: index.readUIntLE(at + HEADER.bodyId, 6),
      place: { segment, offset, sizeBytes: index.readUInt32LE(at + HEADER.bodyBytes) },
    };
    at += headEnd + OFFSET_BYTES;
  }
}

/** Returns the segments that the last manifest in this segment lists. */
function earlierSegments(index: Buffer, segment: number): { number: number; sizeBytes: number }[] {
  let manifest: Buffer = Buffer.alloc(0);
  for (const { kind, head } of recordsIn(index, segment)) if (kind === RecordKind.manifest) manifest = head;
  const input = new Decoder(manifest);
  // Skips the next body id, which format 2 has no use for.
  input.integer();
  return input.list(() => ({ number: input.integer(), sizeBytes: input.integer() }));
}
