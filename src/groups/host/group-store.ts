import { type Body, createBody, isAbsent } from "../../log/body.ts";
import type { Log } from "../../log/log.ts";
import type { StoredEntry } from "../../log/recovery/replay.ts";
import { Encoder } from "../../primitives/encoding.ts";
import type { Fifo } from "../../primitives/fifo.ts";
import type { Raft } from "../../raft/raft.ts";
import type { Ready } from "../../raft/ready.ts";
import {
  bodyOf,
  type Checkpoint,
  decodeCheckpoint,
  decodeEntry,
  decodeVote,
  encodeCheckpointInPieces,
  encodeEntry,
  encodeVote,
  type GroupEntry,
  isVote,
  type NewCheckpoint,
  type Payload,
} from "./group-records.ts";

/** A group as a restart finds it. */
export interface Stored {
  readonly checkpoint: Buffer;
  readonly later: Fifo<StoredEntry>;
}

/** A state machine, as a restart rebuilds it. */
export interface Replayed {
  recover(checkpoint: Buffer): void;
  /** Applies a command, and owns `body` from now on. `decoded` is given only on the leader that proposed it. */
  apply(head: Buffer, body: Body | undefined, decoded?: unknown): void;
}

/** The commit index is logged after this many bodies. A restart keeps as many entries, to catch followers up with. */
const COMMIT_NOTE_PERIOD = 256;

/** The log copies what it is given, so one encoder serves for every entry. */
const entryEncoder = new Encoder();

/** One group's part of the log. It owns the body of an entry until that is applied, or replaced by a new leader. */
export class GroupStore {
  readonly #group: number;
  readonly #log: Log;
  readonly #bodiesByIndex = new Map<number, Body>();
  #lastIndex = 0;
  #unnotedCount = 0;

  constructor(group: number, log: Log) {
    this.#group = group;
    this.#log = log;
  }

  /**
   * Rebuilds the machine from the checkpoint and the later entries. It applies what is known to be committed as it
   * goes, so that a deep queue takes hardly more memory to start than to run. Returns the rest, for Raft to begin with.
   */
  replay({ checkpoint: stored, later }: Stored, machine: Replayed): Omit<Checkpoint, "state"> {
    const log = this.#log;
    const checkpoint = decodeCheckpoint(stored, (place) => log.open(place));
    let { hardState, point } = checkpoint;
    const entries = [...checkpoint.entries];
    machine.recover(checkpoint.state);
    for (let record = later.shift(); record; record = later.shift()) {
      if (!isVote(record.head)) {
        const entry = decodeEntry(record.head, undefined, record.place && log.open(record.place));
        for (const replaced of entries.splice(entry.index - point.index - 1).map(bodyOf))
          if (replaced) log.release(replaced);
        entries.push(entry);
        continue;
      }
      const vote = decodeVote(record.head);
      hardState = vote.hardState;
      for (const entry of entries.splice(0, vote.commitIndex - COMMIT_NOTE_PERIOD - point.index)) {
        const { index, term, kind } = entry;
        point = { index, term, membership: kind === "membership" ? entry.membership : point.membership };
        if (kind === "command") machine.apply(entry.command.head, entry.command.body);
      }
    }
    for (const entry of entries) this.#keep(entry);
    return { hardState, point, entries };
  }

  write(checkpoint: NewCheckpoint): NewCheckpoint {
    this.#log.appendCheckpoint(this.#group, encodeCheckpointInPieces(checkpoint));
    return checkpoint;
  }

  append({ hardState, entries }: Ready<Payload>, raft: Raft<Payload>): void {
    if (hardState) this.#log.appendEntry(this.#group, encodeVote(hardState, 0));
    for (const entry of entries) {
      if (entry.index <= this.#lastIndex) this.releaseFrom(entry.index);
      if (entry.kind === "command" && entry.command.bytes) {
        entry.command.body = this.#log.hold(this.#group, entry.command.bytes);
        entry.command.bytes = undefined;
      }
      const body = this.#keep(entry);
      this.#log.appendEntry(
        this.#group,
        encodeEntry(entry, entryEncoder.clear()),
        body && !isAbsent(body) ? body : undefined,
      );
      if (body) this.#unnotedCount++;
    }
    if (this.#unnotedCount < COMMIT_NOTE_PERIOD) return;
    this.#unnotedCount = 0;
    this.#log.appendEntry(this.#group, encodeVote(raft.hardState, raft.commitIndex));
  }

  applied(index: number): void {
    this.#bodiesByIndex.delete(index);
  }

  /** Lets go of the body of an entry that has yet to be applied. It is absent from now on. */
  dropBody(index: number, payload: Payload): void {
    const body = this.#bodiesByIndex.get(index);
    if (!body) return;
    this.#log.release(body);
    payload.body = createBody(body.sizeBytes);
    this.#bodiesByIndex.set(index, payload.body);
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
    this.#bodiesByIndex.set(entry.index, body);
    return body;
  }
}
