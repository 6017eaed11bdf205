// Reads every byte of a log, and goes on where recovery would stop.
import { join } from "node:path";
import {
  claimedRecordSize,
  decodeManifest,
  decodeSegmentHeader,
  FLUSH_HEADER_BYTES,
  headSize,
  RecordKind,
  readBody,
  readFlushHeader,
  readRecordHead,
  recordSize,
  SEGMENT_HEADER_BYTES,
  saltOf,
} from "../log/format.ts";
import { checkSegmentHeader, nextFlushAt, scanSegment } from "../log/scan.ts";
import { indexFile, segmentFile, segmentNumberOf } from "../log/segment.ts";
import { indexedRecords, isIntactIndex, SegmentIndex } from "../log/segment-index.ts";
import { type Directory, readWhole } from "../platform/disk.ts";
import { OperatorError } from "../platform/operator-error.ts";

const NOTHING: Buffer = Buffer.alloc(0);

export interface Finding {
  readonly file: string;
  readonly problem: string;
  /** A start mends what is `harmless`. A `hole` has taken records of which not even the group is known. */
  readonly harm: "harmless" | "damage" | "hole";
}

export interface SurveyedSegment {
  readonly number: number;
  /** The records whose heads could be read, as an index has them. */
  readonly index: Buffer;
  /** The offsets of those whose bodies could not. */
  readonly bodiless: ReadonlySet<number>;
  readonly findings: Finding[];
}

interface Walk {
  readonly index: SegmentIndex;
  readonly badFlushHeaders: number[];
  /** Where a stretch starts in which no record can be read. */
  readonly holes: number[];
}

/** The segments of the log, oldest first, with those that are missing. Refuses a newer format. */
export async function survey(directory: Directory): Promise<SurveyedSegment[]> {
  const files = new Set(await directory.list());
  const newest = [...files].reduce((highest, file) => Math.max(highest, segmentNumberOf(file) ?? 0), 0);
  if (newest === 0) throw new OperatorError(`${directory.path} holds no log`);
  const segments: SurveyedSegment[] = [];
  // An index is written once the next segment has a flush.
  const last = files.has(indexFile(newest)) ? newest + 1 : newest;
  for (let number = last; number > 0; number--) {
    const mayBeTorn = number === newest && !files.has(indexFile(number));
    const segment = await surveySegment(directory, files, number, { mayBeTorn });
    segments.push(segment);
    const earlier = latestManifestOf(segment)?.earlier;
    if (!earlier) continue;
    for (const { number, sizeBytes } of earlier.toReversed()) {
      segments.push(await surveySegment(directory, files, number, { sizeBytes }));
    }
    break;
  }
  const [tail, before] = segments;
  if (tail && before && files.has(indexFile(before.number)) && tail.findings.every(isHarmless) && isEmpty(tail)) {
    tail.findings.push({ file: segmentFile(tail.number), problem: "has lost its first flush", harm: "hole" });
  }
  return segments.reverse();
}

export function isHarmless({ harm }: Finding): boolean {
  return harm === "harmless";
}

async function surveySegment(
  directory: Directory,
  files: ReadonlySet<string>,
  number: number,
  expected: { readonly sizeBytes?: number; readonly mayBeTorn?: boolean },
): Promise<SurveyedSegment> {
  const file = segmentFile(number);
  const path = join(directory.path, file);
  const read = async (name: string): Promise<Buffer> => (files.has(name) ? readWhole(directory, name) : NOTHING);
  const [found, stored] = [await read(file), await read(indexFile(number))];
  const header = decodeSegmentHeader(found);
  if (header?.number === number) checkSegmentHeader(path, number, found);
  const tornAt = expected.mayBeTorn ? tearOf(path, number, found) : undefined;
  // The bodies of another segment would pass their checksums.
  const isForeign = header !== undefined && header.number !== number;
  const bytes = isForeign ? NOTHING : found.subarray(0, tornAt);
  const walked = walk(bytes);
  const hasIndex = isIntactIndex(stored, number);
  const index = hasIndex ? stored : walked.index.finish(number);
  const bodiless = new Map<number, number>();
  for (const record of indexedRecords(index)) {
    const bodyAt = record.offset + headSize(record);
    if (record.bodyId !== 0 && !readBody(bytes, bodyAt, record.bodyBytes)) bodiless.set(record.offset, bodyAt);
  }

  const findings: Finding[] = [];
  const note = (problem: string, harm: Finding["harm"]): number => findings.push({ file, problem, harm });
  const noteAt = (what: string, offsets: readonly number[], harm: Finding["harm"]): void => {
    const more = offsets.length > 1 ? `, and ${offsets.length - 1} more` : "";
    if (offsets.length > 0) note(`has a damaged ${what} at offset ${offsets[0]}${more}`, harm);
  };
  const loss = hasIndex ? "damage" : "hole";
  if (files.has(indexFile(number)) && !hasIndex) note("has a damaged index, which a start rebuilds", "harmless");
  if (!files.has(file)) note("is missing", loss);
  else if (isForeign) note(`is a copy of segment ${header.number}`, loss);
  else if (tornAt !== undefined) {
    if (tornAt < found.length) note(`ends in a torn write at offset ${tornAt}, which a start cuts off`, "harmless");
  } else {
    const { sizeBytes = Math.max(found.length, SEGMENT_HEADER_BYTES) } = expected;
    if (found.length !== sizeBytes) note(`has ${found.length} bytes instead of ${sizeBytes}`, loss);
    if (!header) noteAt("header", [0], "damage");
    else noteAt("flush header", walked.badFlushHeaders, "damage");
    noteAt("record", walked.holes, loss);
    noteAt("body", [...bodiless.values()], "damage");
    // Only the manifest of a later segment tells this one's size, and it may be lost too.
    if (findings.every(isHarmless) && (tearOf(path, number, found) ?? 0) < found.length) note("is cut short", loss);
  }
  return { number, index, bodiless: new Set(bodiless.keys()), findings };
}

/** Up to where a start would keep the newest segment, unless it would refuse it. */
function tearOf(path: string, number: number, bytes: Buffer): number | undefined {
  if (bytes.length <= SEGMENT_HEADER_BYTES) return bytes.length;
  try {
    return scanSegment(path, number, bytes).intactBytes;
  } catch (error) {
    if (error instanceof OperatorError) return undefined;
    throw error;
  }
}

/** It never searches for a record, since a message may look like one. Only a flush header is salted against that. */
function walk(bytes: Buffer): Walk {
  const walked: Walk = { index: new SegmentIndex(), badFlushHeaders: [], holes: [] };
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

function latestManifestOf({ index }: SurveyedSegment): ReturnType<typeof decodeManifest> | undefined {
  let latest: Buffer | undefined;
  for (const { kind, head } of indexedRecords(index)) if (kind === RecordKind.manifest) latest = head;
  return latest && decodeManifest(latest);
}

function isEmpty({ index }: SurveyedSegment): boolean {
  return indexedRecords(index).next().done === true;
}
