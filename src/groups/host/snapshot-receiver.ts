import { isDeepStrictEqual } from "node:util";
import type { Alarms } from "../../flow/alarms.ts";
import { RecordKind } from "../../log/format.ts";
import type { Procedure } from "../../peers/calls.ts";
import { Decoder } from "../../primitives/encoding.ts";
import { IdRanges } from "../../primitives/ids/id-ranges.ts";
import { IdSet } from "../../primitives/ids/id-set.ts";
import { decodeBatchRecord } from "../../queue/state/batch.ts";
import type { NextIds, QueueState } from "../../queue/state/state.ts";
import type { SnapshotPoint } from "../../raft/entry.ts";
import type { HostContext } from "./context.ts";
import type { Group } from "./group.ts";

/**
 * - `begin`: `liveIds` are the messages that the leader has after the committed entry at `index`.
 * - `batches`: its first blob has the records of the next `count` batches, and the others are their bodies.
 * - `end`: its blob is the machine's snapshot.
 */
export type SnapshotStep = { readonly group: number } & (
  | { readonly kind: "begin"; readonly index: number; readonly liveIds: number[] }
  | { readonly kind: "abort" }
  | { readonly kind: "batches"; readonly count: number }
  | { readonly kind: "end"; readonly term: number; readonly point: SnapshotPoint }
);

/**
 * Returns for each priority the first id of the batches that the member lacks, or false if the transfer cannot go on.
 */
export const SNAPSHOT_STEP: Procedure<SnapshotStep, NextIds | false> = { name: "snapshot-step" };

interface IncomingSnapshot {
  readonly group: Group;
  readonly nextIds: NextIds;
  /** The batches that have come so far. It is a queue's state, so that most of a deep one stays on disk. */
  readonly missing: QueueState | undefined;
}

/**
 * Receives the snapshots of one link. Their batches go straight to the log, and join the group's state only at the last
 * step.
 */
export class SnapshotReceiver {
  readonly #member: string;
  readonly #context: HostContext;
  readonly #alarms: Alarms;
  readonly #transfers = new Map<number, IncomingSnapshot>();

  constructor(member: string, context: HostContext, alarms: Alarms) {
    this.#member = member;
    this.#context = context;
    this.#alarms = alarms;
  }

  async take(step: SnapshotStep, blobs: readonly Buffer[], group: Group | undefined): Promise<NextIds | false> {
    let nextIds: NextIds | false = false;
    try {
      nextIds = this.#take(step, blobs, group);
    } catch (fault) {
      // This ends the node, since the state may be half replaced. Thrown, the error would only go back to the sender.
      this.#context.failed(fault as Error);
    }
    if (nextIds && step.kind === "batches") await this.#context.log.synced();
    else if (!nextIds || step.kind === "end") this.#abandon(step.group);
    return nextIds;
  }

  close(): void {
    for (const group of this.#transfers.keys()) this.#abandon(group);
  }

  #take(step: SnapshotStep, blobs: readonly Buffer[], group: Group | undefined): NextIds | false {
    if (step.kind === "begin" && group) {
      this.#abandon(step.group);
      // First, since a nearly full disk may have room for the snapshot only once what it makes obsolete is gone.
      group.removeAhead(step.index, IdSet.of(new IdRanges(step.liveIds)));
      this.#transfers.set(step.group, { group, nextIds: nextIdsOf(group), missing: group.messages?.blank() });
    }
    const transfer = this.#transfers.get(step.group);
    if (!transfer || transfer.group !== group || step.kind === "abort") return false;
    const { nextIds, missing } = transfer;
    if (step.kind === "batches") {
      if (this.#alarms.isRaised("disk")) return false;
      const records = new Decoder(blobs[0] as Buffer);
      for (const bytes of blobs.slice(1)) {
        missing?.add(decodeBatchRecord(records), this.#context.log.appendBody(RecordKind.copy, group.id, bytes), true);
      }
    }
    if (step.kind === "end") {
      // If entries were applied during the transfer, the batches that came overlap theirs, and the transfer must start
      // again.
      if (!isDeepStrictEqual(nextIdsOf(group), nextIds)) return false;
      group.restore(this.#member, step.term, { point: step.point, state: blobs[0] as Buffer }, missing);
    }
    return nextIds;
  }

  #abandon(group: number): void {
    this.#transfers.get(group)?.missing?.clear();
    this.#transfers.delete(group);
  }
}

function nextIdsOf(group: Group): NextIds {
  group.drain();
  return group.messages?.nextIds ?? [];
}
