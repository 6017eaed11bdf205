// Collects each group's latest checkpoint and the entries after it, as a start does, but tolerates missing records.
import { decodeCheckpoint, decodeEntry, type GroupEntry, isVote } from "../groups/host/group-records.ts";
import type { Body } from "../log/body.ts";
import { RecordKind } from "../log/format.ts";
import { bodyPlaceOf, entryIn } from "../log/recovery/replay.ts";
import type { Membership } from "../raft/membership.ts";
import type { OldLog } from "./old-log.ts";

/** What is left of one group. The bodies of its entries may be damaged or gone. */
export interface GroupHistory {
  /** The state machine's state in the latest checkpoint that can be read. */
  readonly state: Buffer | undefined;
  readonly membership: Membership | undefined;
  /** The entries after that checkpoint, committed or not, each with the number of entries missing just before it. */
  readonly steps: readonly { readonly entry: GroupEntry; readonly missingBefore: number }[];
  /**
   * The group's last record is a damaged checkpoint. It may cover entries that are gone, and no later entry shows a
   * gap.
   */
  readonly mayLackEnd: boolean;
}

/** Where a group's history is to be found. */
export interface GroupOutline {
  /** The group's latest intact checkpoint. */
  checkpoint: Body | undefined;
  /** The numbers of the segments that have entries after that checkpoint. */
  readonly segments: Set<number>;
  mayLackEnd: boolean;
}

export async function outlinesOf(log: OldLog): Promise<Map<number, GroupOutline>> {
  const outlines = new Map<number, GroupOutline>();
  for (const segment of log.format2Segments) {
    for (const record of await log.recordsOf(segment)) {
      const isCheckpoint = record.kind === RecordKind.checkpoint;
      const entry = entryIn(segment, record);
      if (!isCheckpoint && (!entry || isVote(entry.head))) continue;
      const outline = outlines.get(record.group) ?? { checkpoint: undefined, segments: new Set(), mayLackEnd: false };
      outlines.set(record.group, outline);
      const checkpoint = isCheckpoint ? log.open(bodyPlaceOf(segment, record)) : undefined;
      outline.mayLackEnd = checkpoint !== undefined && !log.isIntact(checkpoint);
      if (entry) outline.segments.add(segment);
      else if (!outline.mayLackEnd) Object.assign(outline, { checkpoint, segments: new Set() });
    }
  }
  return outlines;
}

/**
 * Reads the histories of the wanted groups. They fit in memory, since a node checkpoints a group before it has many
 * entries.
 */
export async function historiesOf(
  log: OldLog,
  outlines: ReadonlyMap<number, GroupOutline>,
  isWanted: (group: number) => boolean,
): Promise<Map<number, GroupHistory>> {
  const wanted = new Map([...outlines].filter(([group]) => isWanted(group)));
  const later = new Map([...wanted.keys()].map((group): [number, GroupEntry[]] => [group, []]));
  const segments = new Set([...wanted.values()].flatMap((outline) => [...outline.segments]));
  for (const segment of log.format2Segments.filter((number) => segments.has(number))) {
    for (const record of await log.recordsOf(segment)) {
      const outline = wanted.get(record.group);
      const entry = outline?.segments.has(segment) && entryIn(segment, record);
      if (!entry || isVote(entry.head)) continue;
      if (outline?.checkpoint?.segment?.number === segment && record.offset < outline.checkpoint.offset) continue;
      later.get(record.group)?.push(decodeEntry(entry.head, undefined, entry.place && log.open(entry.place)));
    }
  }
  const histories = new Map<number, GroupHistory>();
  for (const [group, outline] of wanted) histories.set(group, await historyOf(log, outline, later.get(group) ?? []));
  return histories;
}

async function historyOf(log: OldLog, outline: GroupOutline, later: readonly GroupEntry[]): Promise<GroupHistory> {
  const stored = outline.checkpoint && (await log.readOne(outline.checkpoint));
  const checkpoint = stored && decodeCheckpoint(stored, (place) => log.open(place));
  const baseIndex = checkpoint?.point.index ?? 0;
  const entries = [...(checkpoint?.entries ?? [])];
  for (const entry of later) {
    while ((entries.at(-1)?.index ?? 0) >= entry.index) entries.pop();
    if (entry.index > baseIndex) entries.push(entry);
  }
  return {
    state: checkpoint?.state,
    membership: entries.findLast((entry) => entry.kind === "membership")?.membership ?? checkpoint?.point.membership,
    steps: entries.map((entry, i) => ({
      entry,
      missingBefore: entry.index - (entries[i - 1]?.index ?? baseIndex) - 1,
    })),
    mayLackEnd: outline.mayLackEnd,
  };
}

export function isWhole({ steps, mayLackEnd }: GroupHistory): boolean {
  return !mayLackEnd && steps.every(({ missingBefore }) => missingBefore === 0);
}
