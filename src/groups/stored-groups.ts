import type { Log } from "../log/log.ts";
import type { Replay } from "../log/replay.ts";
import { decodeCheckpoint } from "./group-records.ts";
import type { Stored } from "./group-store.ts";

/** What a restart has found of each group. It is large, and is let go of once the groups have taken theirs. */
export class StoredGroups {
  readonly #replay: Replay;
  readonly #snapshots: Map<number, Buffer>;

  static async read(log: Log, replay: Replay): Promise<StoredGroups> {
    // In the order of the log, so that neighbours share a read.
    const groups = [...replay.groups].sort(([, a], [, b]) => a.snapshot.id - b.snapshot.id);
    const found = await log.read(groups.map(([, { snapshot }]) => snapshot));
    return new StoredGroups(replay, new Map(groups.map(([id], i) => [id, found[i] as Buffer])));
  }

  private constructor(replay: Replay, snapshots: Map<number, Buffer>) {
    this.#replay = replay;
    this.#snapshots = snapshots;
  }

  snapshotOf(id: number): Buffer | undefined {
    return this.#snapshots.get(id);
  }

  groupOf(id: number): Stored | undefined {
    const [bytes, group] = [this.#snapshots.get(id), this.#replay.groups.get(id)];
    if (!bytes || !group?.snapshot.segment) return undefined;
    const checkpoint = decodeCheckpoint(bytes, this.#replay);
    return { checkpoint, later: group.entries, segmentNumber: group.snapshot.segment.number };
  }
}
