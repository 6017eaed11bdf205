import { type Body, isAbsent } from "../log/body.ts";
import type { Log } from "../log/log.ts";
import type { Ready } from "../raft/ready.ts";
import {
  bodyOf,
  type Checkpoint,
  encodeCheckpoint,
  encodeEntry,
  encodeHardState,
  type GroupEntry,
  type Payload,
} from "./group-records.ts";

/** A group as a restart finds it. */
export interface Stored {
  readonly checkpoint: Checkpoint;
  readonly segmentNumber: number;
}

/** One group's part of the log. It owns the body of an entry until that is applied, or replaced by a new leader. */
export class GroupStore {
  snapshotSegment = 0;
  readonly #group: number;
  readonly #log: Log;
  readonly #bodiesByIndex = new Map<number, Body>();
  #lastIndex = 0;

  constructor(group: number, log: Log) {
    this.#group = group;
    this.#log = log;
  }

  claim({ checkpoint, segmentNumber }: Stored): Checkpoint {
    this.snapshotSegment = segmentNumber;
    for (const body of checkpoint.image.bodies) this.#log.retain(body);
    for (const entry of checkpoint.entries) this.#keep(entry);
    return checkpoint;
  }

  write(checkpoint: Checkpoint): Checkpoint {
    this.snapshotSegment = this.#log.appendSnapshot(this.#group, encodeCheckpoint(checkpoint)).number;
    return checkpoint;
  }

  append({ hardState, entries }: Ready<Payload>): void {
    if (hardState) this.#log.appendEntry(this.#group, encodeHardState(hardState));
    for (const entry of entries) {
      if (entry.index <= this.#lastIndex) this.releaseFrom(entry.index);
      if (entry.kind === "command" && entry.command.bytes) {
        entry.command.body = this.#log.hold(entry.command.bytes);
        entry.command.bytes = undefined;
      }
      const body = this.#keep(entry);
      this.#log.appendEntry(this.#group, encodeEntry(entry), body && !isAbsent(body) ? body : undefined);
    }
  }

  applied(index: number): void {
    this.#bodiesByIndex.delete(index);
  }

  releaseFrom(firstIndex: number): void {
    for (const [index, body] of this.#bodiesByIndex) {
      if (index < firstIndex) continue;
      this.#bodiesByIndex.delete(index);
      this.#log.release(body);
    }
  }

  #keep(entry: GroupEntry): Body | undefined {
    const body = bodyOf(entry);
    this.#lastIndex = entry.index;
    if (!body) return undefined;
    this.#log.retain(body);
    this.#bodiesByIndex.set(entry.index, body);
    return body;
  }
}
