import { type Calls, ifFailed } from "../../peers/calls.ts";
import { Encoder } from "../../primitives/encoding.ts";
import { encodeBatchRecord } from "../../queue/state/batch.ts";
import { readBatches } from "../../queue/state/read-batches.ts";
import type { NextIds } from "../../queue/state/state.ts";
import type { HostContext } from "./context.ts";
import type { Group } from "./group.ts";
import { SNAPSHOT_STEP, type SnapshotStep } from "./snapshot-receiver.ts";

const MAX_TRANSFERS = 4;
/** How long to wait after a failed transfer. A member that refuses one is short of disk or not ready yet. */
const RETRY_MS = 1000;

/** Sends snapshots over one link. A transfer reads its next chunk only when the member has synced the last. */
export class SnapshotSender {
  readonly #member: string;
  readonly #calls: Calls;
  readonly #context: HostContext;
  readonly #wanted = new Set<Group>();
  readonly #running = new Set<Group>();
  #isClosed = false;

  constructor(member: string, calls: Calls, context: HostContext) {
    this.#member = member;
    this.#calls = calls;
    this.#context = context;
  }

  send(group: Group): void {
    this.#wanted.add(group);
    this.#startWanted();
  }

  close(): void {
    this.#isClosed = true;
    this.#wanted.clear();
  }

  #startWanted(): void {
    for (const group of this.#wanted) {
      if (this.#running.size >= MAX_TRANSFERS) return;
      if (this.#running.has(group)) continue;
      this.#wanted.delete(group);
      this.#running.add(group);
      this.#run(group).catch(this.#context.failed);
    }
  }

  async #run(group: Group): Promise<void> {
    const { term } = group.raft;
    const isDone = group.leadsIn(term) && (await this.#transfer(group, term));
    if (!isDone) await this.#step({ kind: "abort", group: group.id });
    if (!isDone && !this.#isClosed && group.leadsIn(term)) {
      this.#context.clock.after(RETRY_MS, () => group.leadsIn(term) && group.snapshotFailed(this.#member));
    }
    this.#running.delete(group);
    this.#startWanted();
  }

  async #transfer(group: Group, term: number): Promise<boolean> {
    const { id, messages } = group;
    const liveIds = messages?.ids.toJSON() ?? [];
    const theirNextIds = await this.#step({ kind: "begin", group: id, index: group.appliedIndex, liveIds });
    if (!theirNextIds || !group.leadsIn(term)) return false;
    const { point, state } = group.snapshot();
    for await (const chunk of messages ? readBatches(messages, theirNextIds, messages.nextIds) : []) {
      if (!group.leadsIn(term)) return false;
      const records = new Encoder();
      for (const { batch } of chunk) encodeBatchRecord(records, batch);
      const blobs = [records.finish(), ...chunk.map(({ bytes }) => bytes)];
      if (!(await this.#step({ kind: "batches", group: id, count: chunk.length }, blobs))) return false;
    }
    // Batches that were removed during the transfer were left out. That is right only if this member still leads, since
    // only then were the removals committed.
    return group.leadsIn(term) && (await this.#step({ kind: "end", group: id, term, point }, [state])) !== false;
  }

  async #step(step: SnapshotStep, blobs?: readonly Buffer[]): Promise<NextIds | false> {
    return !this.#isClosed && this.#calls.call(this.#member, SNAPSHOT_STEP, step, blobs).catch(ifFailed(false));
  }
}
