import type { Place } from "./place.ts";
import type { Segment } from "./segment.ts";

/** What a restart needs of one group: its latest checkpoint, and the entries after that. */
export interface GroupRecords {
  readonly checkpoint: Place;
  /** The segments of the first and the last of those entries, or 0 while there is none. */
  firstSegment: number;
  lastSegment: number;
  /** What `replayWork` was when the first of those entries was appended. */
  workBefore: number;
}

/** Opening a segment's index takes about as long as reading this many of its records. */
const WORK_PER_SEGMENT = 512;
/** A long command, such as a batch with a key for each message, counts as one more record for each so many bytes. */
const HEAD_BYTES_PER_WORK = 64;

/** Knows where each group's replay begins, and so how much a restart would read. */
export class Checkpoints {
  readonly groups = new Map<number, GroupRecords>();
  /**
   * A running total of the work of replaying the log, counted in records. The difference of two readings is what a
   * restart would spend on the log between them.
   */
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

  recordAdded(head: Buffer): void {
    this.replayWork += 1 + Math.floor(head.length / HEAD_BYTES_PER_WORK);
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

  /** How much of the log a restart would read for this group's sake. */
  workFor({ firstSegment, workBefore }: GroupRecords): number {
    return firstSegment === 0 ? 0 : this.replayWork - workBefore;
  }

  /** The groups that must be checkpointed before these segments are deleted. */
  *groupsNeeding(segments: readonly Segment[]): Generator<number> {
    if (segments.length === 0) return;
    for (const [group, { checkpoint, firstSegment, lastSegment }] of this.groups) {
      const isNeeded = ({ number }: Segment): boolean =>
        number === checkpoint.segment || (firstSegment <= number && number <= lastSegment);
      if (segments.some(isNeeded)) yield group;
    }
  }
}
