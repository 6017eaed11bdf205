import { absentBody, type Body } from "../log/body.ts";
import type { Log } from "../log/log.ts";
import type { Procedure } from "../peers/calls.ts";
import type { SnapshotPoint } from "../raft/entry.ts";
import type { Group } from "./group.ts";

/** The blob of `begin` is the machine's state, and those of `bodies` are the next of its bodies. */
export type SnapshotStep = { readonly group: number } & (
  | { readonly kind: "begin" | "abort" }
  | { readonly kind: "bodies"; readonly sizes: readonly number[] }
  | { readonly kind: "end"; readonly term: number; readonly point: SnapshotPoint }
);

/** Answers whether the transfer may go on. */
export const SNAPSHOT_STEP: Procedure<SnapshotStep, boolean> = { name: "snapshot-step" };

/** Takes in the snapshots of one link. Their bodies go straight to the log, and count for nothing until the end. */
export class SnapshotReceiver {
  readonly #member: string;
  readonly #log: Log;
  readonly #images = new Map<number, { readonly state: Buffer; readonly bodies: Body[] }>();

  constructor(member: string, log: Log) {
    this.#member = member;
    this.#log = log;
  }

  async take(step: SnapshotStep, blobs: readonly Buffer[], group: Group | undefined): Promise<boolean> {
    if (step.kind === "begin" || step.kind === "abort" || !group) this.#abandon(step.group);
    if (step.kind === "begin" && group) this.#images.set(step.group, { state: blobs[0] as Buffer, bodies: [] });
    const image = this.#images.get(step.group);
    if (!image || !group) return false;
    if (step.kind === "bodies") {
      for (const [i, sizeBytes] of step.sizes.entries()) image.bodies.push(this.#store(blobs[i] as Buffer, sizeBytes));
      await this.#log.synced();
    }
    if (step.kind === "end") {
      if (group.restore(this.#member, step.term, { point: step.point, image })) this.#images.delete(step.group);
      else this.#abandon(step.group);
    }
    return true;
  }

  close(): void {
    for (const group of this.#images.keys()) this.#abandon(group);
  }

  #store(bytes: Buffer, sizeBytes: number): Body {
    if (bytes.length === 0) return absentBody(sizeBytes);
    const body = this.#log.hold(bytes);
    this.#log.appendCopy(body, bytes);
    return body;
  }

  #abandon(group: number): void {
    for (const body of this.#images.get(group)?.bodies ?? []) this.#log.release(body);
    this.#images.delete(group);
  }
}
