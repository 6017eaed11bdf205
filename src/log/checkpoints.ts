import type { Place } from "./place.ts";
import type { Segment } from "./segment.ts";

/** What a restart needs of one group: its latest checkpoint, and the entries after that. */
export interface GroupRecords {
  readonly checkpoint: Place;
  /** The segments of the first and the last of those entries, or 0 while there is none. */
  firstSegment: number;
  lastSegment: number;
  /** The log's `replayWork` at the first of them. */
  workBefore: number;
}

/** Opening an index takes about as long as passing over this many of its records. */
const WORK_PER_SEGMENT = 512;

/** Knows where each group's replay begins, and so how much a restart would read. */
export class Checkpoints {
  readonly groups = new Map<number, GroupRecords>();
  /** The time that a restart would take to pass over the whole log, counted in records. It only grows. */
  replayWork = 0;

  /** The oldest segment with an entry that a restart needs. */
  get firstReplayedSegment(): number {
    let first = Number.POSITIVE_INFINITY;
    for (const { firstSegment } of this.groups.values()) if (firstSegment > 0) first = Math.min(first, firstSegment);
    return first;
  }

  segmentAdded(): void {
    this.replayWork += WORK_PER_SEGMENT;
  }

  checkpointAdded(group: number, checkpoint: Place): void {
    this.groups.set(group, { checkpoint, firstSegment: 0, lastSegment: 0, workBefore: 0 });
  }

  entryAdded(group: number, segment: number): void {
    const records = this.groups.get(group);
    if (!records) return;
    if (records.firstSegment === 0) Object.assign(records, { firstSegment: segment, workBefore: this.replayWork });
    records.lastSegment = segment;
  }

  /** How much of the log a restart would pass over for this group's sake. */
  workFor({ firstSegment, workBefore }: GroupRecords): number {
    return firstSegment === 0 ? 0 : this.replayWork - workBefore;
  }

  /** The groups that a restart might miss something of without these segments. */
  *groupsNeeding(segments: readonly Segment[]): Generator<number> {
    if (segments.length === 0) return;
    for (const [group, { checkpoint, firstSegment, lastSegment }] of this.groups) {
      const isNeeded = ({ number }: Segment): boolean =>
        number === checkpoint.segment || (firstSegment <= number && number <= lastSegment);
      if (segments.some(isNeeded)) yield group;
    }
  }
}
