import type { Log } from "../../log/log.ts";
import type { Replay } from "../../log/recovery/replay.ts";
import type { Stored } from "./group-store.ts";

/** What a restart has found of each group in the log. It is dropped once the groups have started. */
export class StoredGroups {
  readonly #replay: Replay;
  readonly #checkpoints: Map<number, Buffer>;

  static async read(log: Log, replay: Replay): Promise<StoredGroups> {
    // In the order of the log, so that neighbours share a read.
    const groups = [...replay.checkpoints.groups].sort(
      ([, { checkpoint: a }], [, { checkpoint: b }]) => a.segment - b.segment || a.offset - b.offset,
    );
    const bodies = groups.map(([, { checkpoint }]) => log.open(checkpoint));
    const found = await log.read(bodies);
    for (const body of bodies) log.release(body);
    return new StoredGroups(replay, new Map(groups.map(([id], i) => [id, found[i] as Buffer])));
  }

  private constructor(replay: Replay, checkpoints: Map<number, Buffer>) {
    this.#replay = replay;
    this.#checkpoints = checkpoints;
  }

  checkpointOf(id: number): Buffer | undefined {
    return this.#checkpoints.get(id);
  }

  groupOf(id: number): Stored | undefined {
    const checkpoint = this.#checkpoints.get(id);
    return checkpoint && { checkpoint, later: this.#replay.entriesOf(id) };
  }
}
