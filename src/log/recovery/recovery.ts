import { join } from "node:path";
import { type Directory, readWhole } from "../../platform/disk.ts";
import type { Logger } from "../../platform/logger.ts";
import { decodeManifest, type Manifest, RecordKind, SEGMENT_HEADER_BYTES } from "../format.ts";
import { indexFile, Segment, segmentFile, segmentNumberOf } from "../segment.ts";
import { indexedRecords, isIntactIndex, type SegmentIndex } from "../segment-index.ts";
import type { Unsealed } from "../write/writer.ts";
import { DamagedFlushes } from "./damaged-flushes.ts";
import { Replay } from "./replay.ts";
import { checkSegmentHeader, damaged, scanSegment } from "./scan.ts";

export interface Recovery {
  /** Oldest first. */
  readonly segments: Segment[];
  readonly unsealed: Unsealed[];
  readonly replay: Replay;
  readonly damagedFlushes: DamagedFlushes;
}

export interface Tail {
  readonly number: number;
  readonly sizeBytes: number;
  readonly index: SegmentIndex;
}

/** Reads the last segment and the indexes of the few before it, and leaves the directory durable and without leftovers. */
export async function recover(directory: Directory, logger: Logger): Promise<Recovery> {
  const listed = await directory.list();
  const damagedFlushes = new DamagedFlushes(directory, listed);
  const files = new Set(listed.filter((file) => segmentNumberOf(file) !== undefined));
  const { tail, repairs } = await findTail(directory, files, damagedFlushes, logger);
  for (const repair of repairs) await repair();
  const manifest = tail && latestManifest(tail.index.finish(tail.number));
  const recovery: Recovery = { segments: [], unsealed: [], replay: new Replay(manifest?.checkpoints), damagedFlushes };
  if (tail && manifest) {
    for (const { number, sizeBytes } of manifest.earlier) {
      const isReplayed = number >= manifest.firstReplayedSegment;
      const segment = addSegment(recovery, number, sizeBytes);
      const index = await recoverSealed(directory, files, segment, isReplayed, recovery.unsealed);
      if (index && isReplayed) recovery.replay.add(number, indexedRecords(index));
    }
    recovery.unsealed.push({ segment: addSegment(recovery, tail.number, tail.sizeBytes), index: tail.index });
    recovery.replay.add(tail.number, indexedRecords(tail.index.finish(tail.number)));
  }
  await removeLeftovers(directory, files, recovery.segments);
  return recovery;
}

/** Removes those of `files` that belong to none of the segments, and syncs the directory. */
export async function removeLeftovers(directory: Directory, files: Set<string>, segments: Segment[]): Promise<void> {
  const kept = new Set(segments.map(({ number }) => number));
  for (const file of files) if (!kept.has(segmentNumberOf(file) ?? 0)) await directory.remove(file);
  await directory.sync();
}

/**
 * Finds the last segment that has a whole flush, and writes nothing. It returns `repairs` for the caller to run in
 * order, which cut a torn or damaged flush off the segment and sync it.
 */
export async function findTail(
  directory: Directory,
  files: Set<string>,
  damagedFlushes: DamagedFlushes,
  logger: Logger,
): Promise<{ tail: Tail | undefined; repairs: (() => Promise<void>)[] }> {
  const repairs: (() => Promise<void>)[] = [];
  const newest = [...files].reduce((highest, file) => Math.max(highest, segmentNumberOf(file) ?? 0), 0);
  // A crash can leave the newest segment without a flush. The one before it is then the tail.
  for (let number = newest; number > 0; number--) {
    const path = join(directory.path, segmentFile(number));
    if (files.has(indexFile(number))) {
      throw damaged(join(directory.path, segmentFile(number + 1)), "is missing or has lost its first flush");
    }
    if (!files.has(segmentFile(number))) throw damaged(path, "is missing");
    const bytes = await readWhole(directory, segmentFile(number));
    if (number === newest && bytes.length <= SEGMENT_HEADER_BYTES) continue;
    const { index, intactBytes, usedBytes, lastFlushAt, endsInDamage } = scanSegment(path, number, bytes);
    const cut = { file: path, offset: intactBytes, bytes: usedBytes - intactBytes };
    const isFirstFlush = intactBytes === SEGMENT_HEADER_BYTES;
    // A segment is begun only when the one before it is synced to its end, so only the newest can be torn.
    if (number < newest && (isFirstFlush || (cut.bytes > 0 && !endsInDamage))) {
      throw damaged(path, `is damaged at offset ${intactBytes}`);
    }
    // A segment's first flush is acknowledged only once the segment before it has an index.
    if (endsInDamage && (!isFirstFlush || files.has(indexFile(number - 1)))) {
      if (isFirstFlush) files.delete(indexFile(number - 1));
      repairs.push(async () => {
        const copy = await damagedFlushes.add(bytes.subarray(intactBytes, usedBytes));
        logger.error({ ...cut, copy }, "cut a damaged flush off the log, which may have been confirmed");
        if (!isFirstFlush) return;
        await directory.remove(indexFile(number - 1));
        await directory.sync();
      });
    } else if (cut.bytes > 0) {
      repairs.push(async () => logger.warn(cut, "cut a torn write off the log"));
    }
    if (isFirstFlush) continue;
    repairs.push(async () => {
      const file = await directory.open(segmentFile(number));
      // After a failed sync, Linux still shows the flush in its cache but will never store it. Writing it again makes
      // sure.
      await file.write(bytes.subarray(lastFlushAt, intactBytes), lastFlushAt);
      await file.truncate(intactBytes);
      await file.sync();
      await file.close();
    });
    return { tail: { number, sizeBytes: intactBytes, index }, repairs };
  }
  return { tail: undefined, repairs };
}

/** Checks a finished segment. Returns its index, unless the segment is not replayed and has one on disk. */
export async function recoverSealed(
  directory: Directory,
  files: Set<string>,
  segment: Segment,
  isReplayed: boolean,
  unsealed: Unsealed[],
): Promise<Buffer | undefined> {
  const { number, sizeBytes } = segment;
  const name = segmentFile(number);
  const path = join(directory.path, name);
  if (!files.has(name)) throw damaged(path, "is missing");
  const foundBytes = await directory.sizeOf(name);
  if (foundBytes !== sizeBytes) throw damaged(path, `has ${foundBytes} bytes instead of ${sizeBytes}`);
  checkSegmentHeader(path, number, await directory.read(name, 0, SEGMENT_HEADER_BYTES));

  const hasIndex = files.has(indexFile(number));
  const stored = hasIndex && isReplayed ? await readWhole(directory, indexFile(number)) : undefined;
  segment.isSealed = stored ? isIntactIndex(stored, number) : hasIndex;
  if (segment.isSealed) return stored;
  const { index, intactBytes } = scanSegment(path, number, await readWhole(directory, name));
  if (intactBytes < sizeBytes) throw damaged(path, `is damaged at offset ${intactBytes}`);
  unsealed.push({ segment, index });
  return index.finish(number);
}

export function addSegment(recovery: Recovery, number: number, sizeBytes: number): Segment {
  const segment = new Segment(number);
  segment.sizeBytes = sizeBytes;
  segment.syncedBytes = sizeBytes;
  recovery.segments.push(segment);
  return segment;
}

/** Every segment starts with a manifest. */
function latestManifest(index: Buffer): Manifest {
  let latest: Buffer = Buffer.alloc(0);
  for (const { kind, head } of indexedRecords(index)) if (kind === RecordKind.manifest) latest = head;
  return decodeManifest(latest);
}
