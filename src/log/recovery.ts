import { join } from "node:path";
import { type Directory, readWhole } from "../platform/disk.ts";
import type { Logger } from "../platform/logger.ts";
import { DamagedFlushes } from "./damaged-flushes.ts";
import { decodeManifest, type Manifest, RecordKind, SEGMENT_HEADER_BYTES } from "./format.ts";
import { Replay } from "./replay.ts";
import { checkSegmentHeader, damaged, scanSegment } from "./scan.ts";
import { indexFile, Segment, segmentFile, segmentNumberOf } from "./segment.ts";
import { indexedRecords, isIntactIndex, type SegmentIndex } from "./segment-index.ts";
import type { Unsealed } from "./writer.ts";

export interface Recovery {
  /** Oldest first. */
  readonly segments: Segment[];
  readonly unsealed: Unsealed[];
  readonly replay: Replay;
  readonly damagedFlushes: DamagedFlushes;
}

interface Tail {
  readonly number: number;
  readonly sizeBytes: number;
  readonly index: SegmentIndex;
}

/** Reads the last segment and the indexes of the others, and leaves the directory durable and without leftovers. */
export async function recover(directory: Directory, logger: Logger): Promise<Recovery> {
  const listed = await directory.list();
  const damagedFlushes = new DamagedFlushes(directory, listed);
  const recovery: Recovery = { segments: [], unsealed: [], replay: new Replay(), damagedFlushes };
  const files = new Set(listed.filter((file) => segmentNumberOf(file) !== undefined));
  const tail = await recoverTail(directory, files, damagedFlushes, logger);
  if (tail) {
    const manifest = latestManifest(tail.index.finish(tail.number));
    recovery.replay.nextBodyId = manifest.nextBodyId;
    for (const { number, sizeBytes } of manifest.earlier) {
      await recoverSealed(directory, files, addSegment(recovery, number, sizeBytes), recovery);
    }
    replayUnsealed({ segment: addSegment(recovery, tail.number, tail.sizeBytes), index: tail.index }, recovery);
  }
  const kept = new Set(recovery.segments.map(({ number }) => number));
  for (const file of files) if (!kept.has(segmentNumberOf(file) ?? 0)) await directory.remove(file);
  await directory.sync();
  return recovery;
}

/** Finds the last segment that has a whole flush, cuts a torn or damaged flush off it, and syncs it. */
async function recoverTail(
  directory: Directory,
  files: Set<string>,
  damagedFlushes: DamagedFlushes,
  logger: Logger,
): Promise<Tail | undefined> {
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
    const { index, intactBytes, lastFlushAt, endsInDamage } = scanSegment(path, number, bytes);
    const cut = { file: path, offset: intactBytes, bytes: bytes.length - intactBytes };
    const isFirstFlush = intactBytes === SEGMENT_HEADER_BYTES;
    // A segment is begun only when the one before it is synced to its end, so only the newest can be torn.
    if (number < newest && (isFirstFlush || (cut.bytes > 0 && !endsInDamage))) {
      throw damaged(path, `is damaged at offset ${intactBytes}`);
    }
    // A segment's first flush is acknowledged only once the segment before it has an index.
    if (endsInDamage && (!isFirstFlush || files.has(indexFile(number - 1)))) {
      const copy = await damagedFlushes.add(bytes.subarray(intactBytes));
      logger.error({ ...cut, copy }, "cut a damaged flush off the log, which may have been confirmed");
      if (isFirstFlush) {
        files.delete(indexFile(number - 1));
        await directory.remove(indexFile(number - 1));
        await directory.sync();
      }
    } else if (cut.bytes > 0) {
      logger.warn(cut, "cut a torn write off the log");
    }
    if (isFirstFlush) continue;
    const file = await directory.open(segmentFile(number));
    // After a failed sync, Linux still shows the flush but no longer means to store it. Writing it again mends that.
    await file.write(bytes.subarray(lastFlushAt, intactBytes), lastFlushAt);
    await file.truncate(intactBytes);
    await file.sync();
    await file.close();
    return { number, sizeBytes: intactBytes, index };
  }
  return undefined;
}

async function recoverSealed(
  directory: Directory,
  files: Set<string>,
  segment: Segment,
  recovery: Recovery,
): Promise<void> {
  const { number, sizeBytes } = segment;
  const name = segmentFile(number);
  const path = join(directory.path, name);
  if (!files.has(name)) throw damaged(path, "is missing");
  const foundBytes = await directory.sizeOf(name);
  if (foundBytes !== sizeBytes) throw damaged(path, `has ${foundBytes} bytes instead of ${sizeBytes}`);
  checkSegmentHeader(path, number, await directory.read(name, 0, SEGMENT_HEADER_BYTES));

  const stored = files.has(indexFile(number)) && (await readWhole(directory, indexFile(number)));
  if (stored && isIntactIndex(stored, number)) {
    segment.isSealed = true;
    recovery.replay.add(segment, indexedRecords(stored));
    return;
  }
  const { index, intactBytes } = scanSegment(path, number, await readWhole(directory, name));
  if (intactBytes < sizeBytes) throw damaged(path, `is damaged at offset ${intactBytes}`);
  replayUnsealed({ segment, index }, recovery);
}

function replayUnsealed(unsealed: Unsealed, recovery: Recovery): void {
  recovery.unsealed.push(unsealed);
  recovery.replay.add(unsealed.segment, indexedRecords(unsealed.index.finish(unsealed.segment.number)));
}

function addSegment(recovery: Recovery, number: number, sizeBytes: number): Segment {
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
