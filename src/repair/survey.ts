// The first step of a repair: reads every byte of a log and lists the damage. Unlike a start, it goes on after damage.
import { join } from "node:path";
import {
  claimedRecordSize,
  decodeManifest,
  decodeSegmentHeader,
  FLUSH_HEADER_BYTES,
  headSize,
  type Manifest,
  RecordKind,
  readBody,
  readFlushHeader,
  readRecordHead,
  recordSize,
  SEGMENT_HEADER_BYTES,
  saltOf,
} from "../log/format.ts";
import { checkSegmentHeader, nextFlushAt, type Scan, scanSegment } from "../log/recovery/scan.ts";
import { indexFile, segmentFile, segmentNumberOf } from "../log/segment.ts";
import { indexedRecords, isIntactIndex, SegmentIndex } from "../log/segment-index.ts";
import { type ReadableDirectory, readWhole } from "../platform/disk.ts";
import { OperatorError } from "../platform/operator-error.ts";
import { looksLikeFormat1 } from "./format-1.ts";

const NOTHING: Buffer = Buffer.alloc(0);

export interface LogFinding {
  readonly file: string;
  readonly problem: string;
  /**
   * - `harmless`: an ordinary start fixes it.
   * - `damage`: something is lost, and an index or a record's head tells what.
   * - `hole`: records are lost, and not even their group is known.
   */
  readonly harm: "harmless" | "damage" | "hole";
  /** It is in the last flush, which a start cuts off. A member of a cluster then gets its records from the others. */
  readonly isInLastFlush?: boolean;
}

export interface SurveyedSegment {
  readonly number: number;
  /** Whether Weir 0.1.0 wrote it. Only its bodies are used then, since the migration has replaced its other records. */
  readonly isFormat1: boolean;
  readonly hasIndex: boolean;
  /** How much of the file belongs to the log. */
  readonly usableBytes: number;
  /** The offsets of its intact bodies, in rising order. */
  readonly bodyOffsets: Uint32Array;
  readonly findings: LogFinding[];
}

interface SegmentInspection {
  readonly segment: SurveyedSegment;
  /** The segment's latest manifest. Undefined if it has none, or is of format 1. */
  readonly manifest: Manifest | undefined;
  readonly isEmpty: boolean;
}

interface SegmentWalk {
  readonly index: SegmentIndex;
  readonly badFlushHeaders: number[];
  /** Where a stretch starts in which no record can be read. */
  readonly holes: number[];
}

export interface LogSurvey {
  /** Oldest first, including those whose files are missing. */
  readonly segments: readonly SurveyedSegment[];
  /** The latest manifest that can be read. */
  readonly manifest: Manifest | undefined;
}

/** Throws an OperatorError if there is no log, or if it is of a newer format. */
export async function survey(directory: ReadableDirectory): Promise<LogSurvey> {
  const files = new Set(await directory.list());
  const newest = [...files].reduce((highest, file) => Math.max(highest, segmentNumberOf(file) ?? 0), 0);
  if (newest === 0) throw new OperatorError(`${directory.path} holds no log`);
  const segments: SurveyedSegment[] = [];
  const readSegment = reusingReader(directory);
  let manifest: Manifest | undefined;
  // An index is written only once the next segment has a flush. So if the newest file has an index, a later segment is
  // lost.
  const last = files.has(indexFile(newest)) ? newest + 1 : newest;
  for (let number = last; number > 0 && !manifest; number--) {
    const mayBeTorn = number === newest && !files.has(indexFile(number));
    const found = await inspect(directory, readSegment, files, number, { mayBeTorn });
    const { findings } = found.segment;
    if (number === last && found.isEmpty && files.has(indexFile(number - 1)) && findings.every(isHarmless)) {
      findings.push({ file: segmentFile(number), problem: "has lost its first flush", harm: "hole" });
    }
    segments.push(found.segment);
    manifest = found.manifest;
  }
  for (const { number, sizeBytes } of manifest?.earlier.toReversed() ?? []) {
    segments.push((await inspect(directory, readSegment, files, number, { sizeBytes })).segment);
  }
  return { segments: segments.reverse(), manifest };
}

/**
 * Returns the segment's index, rebuilt from its readable records if the file is damaged. It is not cached, since the
 * indexes of a large log would not fit in memory.
 */
export async function indexOf(directory: ReadableDirectory, segment: SurveyedSegment): Promise<Buffer> {
  const { number, hasIndex, usableBytes } = segment;
  if (hasIndex) return readWhole(directory, indexFile(number));
  const bytes = usableBytes === 0 ? NOTHING : await directory.read(segmentFile(number), 0, usableBytes);
  return walk(bytes).index.finish(number);
}

export function isHarmless({ harm }: LogFinding): boolean {
  return harm === "harmless";
}

/** Reads whole files, each into the memory of the one before. Fresh memory for each would take longer than the read. */
function reusingReader(directory: ReadableDirectory): (name: string) => Promise<Buffer> {
  let room = NOTHING;
  return async (name) => {
    const sizeBytes = await directory.sizeOf(name);
    if (sizeBytes > room.length) room = Buffer.allocUnsafeSlow(sizeBytes);
    return directory.read(name, 0, sizeBytes, room);
  };
}

async function inspect(
  directory: ReadableDirectory,
  readSegment: (name: string) => Promise<Buffer>,
  files: ReadonlySet<string>,
  number: number,
  expected: { readonly sizeBytes?: number; readonly mayBeTorn?: boolean },
): Promise<SegmentInspection> {
  const file = segmentFile(number);
  const path = join(directory.path, file);
  const found = files.has(file) ? await readSegment(file) : NOTHING;
  const stored = files.has(indexFile(number)) ? await readWhole(directory, indexFile(number)) : NOTHING;
  const header = decodeSegmentHeader(found);
  if (header?.number === number) checkSegmentHeader(path, number, found);
  const scan = expected.mayBeTorn ? scanOf(path, number, found) : undefined;
  // Whether the damaged last flush may have been confirmed to a client. A segment's first flush cannot have been,
  // unless the segment before it has an index.
  const mayBeConfirmed =
    scan?.endsInDamage && (scan.intactBytes > SEGMENT_HEADER_BYTES || files.has(indexFile(number - 1)));
  const tornAt = mayBeConfirmed ? undefined : scan?.intactBytes;
  // A file that is a copy of another segment is ignored: its bodies would pass their checksums and be the wrong ones.
  const isForeign = header !== undefined && header.number !== number;
  const bytes = isForeign ? NOTHING : found.subarray(0, tornAt ?? scan?.usedBytes);
  const walked = walk(bytes);
  const hasIndex = isIntactIndex(stored, number);
  const index = hasIndex ? stored : walked.index.finish(number);
  const [intact, damaged]: [number[], number[]] = [[], []];
  let manifest: Buffer | undefined;
  for (const record of indexedRecords(index)) {
    const bodyAt = record.offset + headSize(record);
    if (record.hasBody) (readBody(bytes, bodyAt, record.bodyBytes) ? intact : damaged).push(bodyAt);
    if (record.kind === RecordKind.manifest) manifest = record.head;
  }
  const isFormat1 = header && !isForeign ? header.version === 1 : looksLikeFormat1(manifest, index, bytes);

  const findings: LogFinding[] = [];
  const note = (problem: string, harm: LogFinding["harm"]): number => findings.push({ file, problem, harm });
  const noteAt = (what: string, offsets: readonly number[], harm: LogFinding["harm"]): void => {
    const more = offsets.length > 1 ? `, and ${offsets.length - 1} more` : "";
    if (offsets.length > 0) note(`has a damaged ${what} at offset ${offsets[0]}${more}`, harm);
  };
  const loss = hasIndex ? "damage" : "hole";
  if (files.has(indexFile(number)) && !hasIndex) note("has a damaged index, which a start rebuilds", "harmless");
  if (!files.has(file)) note("is missing", loss);
  else if (isForeign) note(`is a copy of segment ${header.number}`, loss);
  else if (mayBeConfirmed) {
    const problem = `ends in a damaged flush at offset ${scan.intactBytes}`;
    findings.push({ file, problem, harm: walked.holes.length > 0 ? "hole" : "damage", isInLastFlush: true });
  } else if (tornAt !== undefined) {
    if (tornAt !== scan?.usedBytes)
      note(`ends in a torn write at offset ${tornAt}, which a start cuts off`, "harmless");
  } else {
    const { sizeBytes = Math.max(found.length, SEGMENT_HEADER_BYTES) } = expected;
    if (found.length !== sizeBytes) note(`has ${found.length} bytes instead of ${sizeBytes}`, loss);
    if (!header) noteAt("header", [0], "damage");
    else noteAt("flush header", walked.badFlushHeaders, "damage");
    noteAt("record", walked.holes, loss);
    noteAt("body", damaged, "damage");
    // Only the manifest of a later segment tells this one's size, and it may be lost too.
    if (findings.every(isHarmless) && (scanOf(path, number, found)?.intactBytes ?? 0) < found.length) {
      note("is cut short", loss);
    }
  }
  const bodyOffsets = Uint32Array.from(intact);
  return {
    segment: { number, isFormat1, hasIndex, usableBytes: bytes.length, bodyOffsets, findings },
    manifest: manifest && !isFormat1 ? decodeManifest(manifest) : undefined,
    isEmpty: indexedRecords(index).next().done === true,
  };
}

/** How much of the newest segment a start would keep. Undefined if a start would refuse the segment. */
function scanOf(
  path: string,
  number: number,
  bytes: Buffer,
): Pick<Scan, "intactBytes" | "usedBytes" | "endsInDamage"> | undefined {
  if (bytes.length <= SEGMENT_HEADER_BYTES)
    return { intactBytes: bytes.length, usedBytes: bytes.length, endsInDamage: false };
  try {
    return scanSegment(path, number, bytes);
  } catch (error) {
    if (error instanceof OperatorError) return undefined;
    throw error;
  }
}

/**
 * Goes through a segment from record to record. After damage it resumes where the damaged record says that it ends, or
 * else at the next flush header. It never searches for the next record, because a message's body could imitate one. A
 * flush header cannot be imitated, since its checksum includes the segment's random salt.
 */
function walk(bytes: Buffer): SegmentWalk {
  const walked: SegmentWalk = { index: new SegmentIndex(), badFlushHeaders: [], holes: [] };
  const salt = bytes.length < SEGMENT_HEADER_BYTES ? 0 : saltOf(bytes);
  for (let at = SEGMENT_HEADER_BYTES; at < bytes.length; ) {
    const record = readRecordHead(bytes, at);
    if (record) {
      walked.index.add(at, bytes.subarray(at, at + headSize(record)));
      at += recordSize(record);
    } else if (readFlushHeader(bytes, at, salt)) {
      at += FLUSH_HEADER_BYTES;
    } else if (readRecordHead(bytes, at + FLUSH_HEADER_BYTES)) {
      walked.badFlushHeaders.push(at);
      at += FLUSH_HEADER_BYTES;
    } else {
      walked.holes.push(at);
      const flushAt = nextFlushAt(bytes, at, salt) ?? bytes.length;
      const claimedEnd = at + claimedRecordSize(bytes, at);
      at = claimedEnd < flushAt && readRecordHead(bytes, claimedEnd) ? claimedEnd : flushAt;
    }
  }
  return walked;
}
