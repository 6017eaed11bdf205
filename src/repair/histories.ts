// Sorts the records that are left by group, as a restart does, but with room for what is missing.
import { decodeCheckpoint, decodeEntry, type GroupEntry, isVote } from "../groups/group-records.ts";
import { IDENTITY_GROUP } from "../groups/identity.ts";
import type { Body } from "../log/body.ts";
import { headSize, RecordKind } from "../log/format.ts";
import { readBodies } from "../log/reader.ts";
import { Replay, type StoredEntry } from "../log/replay.ts";
import { Segment } from "../log/segment.ts";
import { indexedRecords } from "../log/segment-index.ts";
import type { Directory } from "../platform/disk.ts";
import type { Image } from "../queue/state.ts";
import type { Membership } from "../raft/membership.ts";
import type { SurveyedSegment } from "./survey.ts";

/** What is left of one group. A body without a `segment` has no intact copy. */
export interface History {
  /** Of the latest checkpoint that can be read. */
  readonly image: Image | undefined;
  readonly membership: Membership | undefined;
  /** Committed or not, each with the number of entries that are missing just before it. */
  readonly steps: readonly { readonly entry: GroupEntry; readonly missingBefore: number }[];
  /** A checkpoint is lost, and no entry after it shows whether that matters. */
  readonly endsInDoubt: boolean;
}

export interface Remains {
  readonly identity: Buffer | undefined;
  readonly histories: ReadonlyMap<number, History>;
  /** The bodies that were moved. Such a record does not say whose they are. */
  readonly copies: ReadonlySet<Body>;
}

interface Records {
  snapshot: Body | undefined;
  entries: StoredEntry[];
  endsInDoubt: boolean;
}

export async function remainsOf(directory: Directory, segments: readonly SurveyedSegment[]): Promise<Remains> {
  const bodies = new Replay();
  const groups = new Map<number, Records>();
  const copies = new Set<Body>();
  for (const { number, index, bodiless } of segments) {
    const segment = new Segment(number);
    for (const record of indexedRecords(index)) {
      const { kind, group, head, offset } = record;
      const body = record.bodyId === 0 ? undefined : bodies.body(record.bodyId, record.bodyBytes);
      const intact = bodiless.has(offset) ? undefined : body;
      if (intact) Object.assign(intact, { segment, offset: offset + headSize(record) });
      if (kind === RecordKind.copy && intact) copies.add(intact);
      if (kind !== RecordKind.snapshot && (kind !== RecordKind.entry || isVote(head))) continue;
      const records = groups.get(group) ?? { snapshot: undefined, entries: [], endsInDoubt: false };
      groups.set(group, records);
      records.endsInDoubt = kind === RecordKind.snapshot && !intact;
      if (kind === RecordKind.entry) records.entries.push({ head, body });
      else if (intact) Object.assign(records, { snapshot: intact, entries: [] });
    }
  }
  let identity: Buffer | undefined;
  const histories = new Map<number, History>();
  for (const [id, records] of groups) {
    const [snapshot] = await readBodies(directory, records.snapshot ? [records.snapshot] : []);
    if (id === IDENTITY_GROUP) identity = snapshot;
    else histories.set(id, historyOf(snapshot, records, bodies));
  }
  return { identity, histories, copies };
}

function historyOf(snapshot: Buffer | undefined, { entries: later, endsInDoubt }: Records, bodies: Replay): History {
  const checkpoint = snapshot && decodeCheckpoint(snapshot, bodies);
  const baseIndex = checkpoint?.point.index ?? 0;
  const entries = [...(checkpoint?.entries ?? [])];
  for (const { head, body } of later) {
    const entry = decodeEntry(head, undefined, body);
    while ((entries.at(-1)?.index ?? 0) >= entry.index) entries.pop();
    if (entry.index > baseIndex) entries.push(entry);
  }
  return {
    image: checkpoint?.image,
    membership: entries.findLast((entry) => entry.kind === "membership")?.membership ?? checkpoint?.point.membership,
    steps: entries.map((entry, i) => ({
      entry,
      missingBefore: entry.index - (entries[i - 1]?.index ?? baseIndex) - 1,
    })),
    endsInDoubt,
  };
}

export function isWhole({ steps, endsInDoubt }: History): boolean {
  return !endsInDoubt && steps.every(({ missingBefore }) => missingBefore === 0);
}
