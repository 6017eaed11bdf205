import type { Alarms } from "../flow/alarms.ts";
import { absentBody, type Body } from "../log/body.ts";
import type { Log } from "../log/log.ts";
import type { Procedure } from "../peers/calls.ts";
import type { Reach } from "../queue/state.ts";
import type { SnapshotPoint } from "../raft/entry.ts";
import type { Group, Stock } from "./group.ts";

/** The blobs of `bodies` are the next of the machine's bodies, and that of `end` is its state. */
export type SnapshotStep = { readonly group: number } & (
  | { readonly kind: "begin"; readonly stock?: Stock | undefined }
  | { readonly kind: "abort" }
  | { readonly kind: "bodies"; readonly sizes: readonly number[] }
  | { readonly kind: "end"; readonly term: number; readonly point: SnapshotPoint }
);

/** Answers which bodies the member had at the beginning, or false if the transfer cannot go on. */
export const SNAPSHOT_STEP: Procedure<SnapshotStep, Reach | false> = { name: "snapshot-step" };

interface Transfer {
  readonly group: Group;
  readonly reach: Reach;
  readonly bodies: Body[];
}

/** Takes in the snapshots of one link. Their bodies go straight to the log, and count for nothing until the end. */
export class SnapshotReceiver {
  readonly #member: string;
  readonly #log: Log;
  readonly #alarms: Alarms;
  readonly #transfers = new Map<number, Transfer>();

  constructor(member: string, log: Log, alarms: Alarms) {
    this.#member = member;
    this.#log = log;
    this.#alarms = alarms;
  }

  async take(step: SnapshotStep, blobs: readonly Buffer[], group: Group | undefined): Promise<Reach | false> {
    if (step.kind === "begin") {
      this.#abandon(step.group);
      // First, since what the snapshot would free may be all that leaves no room for it.
      if (step.stock) group?.shed(step.stock);
      if (group) this.#transfers.set(step.group, { group, reach: group.reach, bodies: [] });
    }
    const transfer = this.#transfers.get(step.group);
    const lacksRoom = step.kind === "bodies" && this.#alarms.isRaised("disk");
    if (!transfer || transfer.group !== group || step.kind === "abort" || lacksRoom) {
      this.#abandon(step.group);
      return false;
    }
    const { reach, bodies } = transfer;
    if (step.kind === "bodies") {
      for (const [i, sizeBytes] of step.sizes.entries()) bodies.push(this.#store(blobs[i] as Buffer, sizeBytes));
      await this.#log.synced();
    }
    if (step.kind === "end") {
      const snapshot = { point: step.point, image: { state: blobs[0] as Buffer, bodies } };
      try {
        if (transfer.group.restore(this.#member, step.term, snapshot, reach)) this.#transfers.delete(step.group);
      } catch (fault) {
        // The state is half replaced, and the error would otherwise only go back to the caller.
        this.#log.options.failed(fault as Error);
      }
      this.#abandon(step.group);
    }
    return reach;
  }

  close(): void {
    for (const group of this.#transfers.keys()) this.#abandon(group);
  }

  #store(bytes: Buffer, sizeBytes: number): Body {
    if (bytes.length === 0) return absentBody(sizeBytes);
    const body = this.#log.hold(bytes);
    this.#log.appendCopy(body, bytes);
    return body;
  }

  #abandon(group: number): void {
    for (const body of this.#transfers.get(group)?.bodies ?? []) this.#log.release(body);
    this.#transfers.delete(group);
  }
}
