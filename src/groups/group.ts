import { Fifo } from "../flow/fifo.ts";
import { Gather } from "../flow/gather.ts";
import type { Body } from "../log/body.ts";
import type { Tenant } from "../log/compactor.ts";
import type { Log } from "../log/log.ts";
import { assert } from "../platform/assert.ts";
import type { Random } from "../platform/random.ts";
import type { Image } from "../queue/state.ts";
import type { SnapshotPoint } from "../raft/entry.ts";
import type { MemberId } from "../raft/membership.ts";
import type { Limits } from "../raft/options.ts";
import { Raft } from "../raft/raft.ts";
import type { Ready } from "../raft/ready.ts";
import {
  bodyOf,
  type Checkpoint,
  commandBytes,
  encodeCheckpoint,
  encodeEntry,
  encodeHardState,
  type GroupEntry,
  type Payload,
} from "./group-records.ts";

/** What a group replicates. `Result` is what applying a command tells its proposer. */
export interface Machine<Result> {
  readonly snapshotBytes: number;
  /** The machine owns `body` from now on. */
  apply(head: Buffer, body: Body | undefined): Result;
  snapshot(): Image;
  restore(image: Image): void;
  /** This member leads, and has applied all that earlier leaders committed. */
  lead(): void;
}

export interface GroupContext {
  readonly self: MemberId;
  readonly log: Log;
  readonly random: Random;
}

/** A group as a restart finds it. */
export interface Stored {
  readonly checkpoint: Checkpoint;
  readonly segmentNumber: number;
}

export interface GroupOptions<Result> {
  readonly id: number;
  readonly machine: Machine<Result>;
  /** What the log holds of the group, or else its founders. */
  readonly origin: Stored | readonly MemberId[];
  /** For a classic queue, whose only member applies a command without waiting for the sync. */
  readonly appliesAtOnce: boolean;
}

interface Waiter<Result> {
  readonly index: number;
  readonly done: (result: Result) => void;
}

const RAFT_LIMITS: Limits = {
  electionTicks: 40,
  heartbeatTicks: 5,
  maxAppendBytes: 256 * 1024,
  maxInFlightBytes: 4 * 1024 * 1024,
};
const EMPTY_CHECKPOINT_BYTES = 128;

/** This node's member of one Raft group: does on the log what the core asks for, and feeds the machine. */
export class Group<Result> implements Tenant {
  readonly id: number;
  readonly raft: Raft<Payload>;
  snapshotSegment = 0;
  readonly #log: Log;
  readonly #machine: Machine<Result>;
  readonly #appliesAtOnce: boolean;
  readonly #waiters = new Fifo<Waiter<Result | undefined>>();
  readonly #drainSoon: Gather = Gather.untilTurnEnds(() => this.#drain());
  #appliedIndex: number;
  #isLeading = false;
  #isClosed = false;

  constructor({ self, log, random }: GroupContext, { id, machine, origin, appliesAtOnce }: GroupOptions<Result>) {
    this.id = id;
    this.#log = log;
    this.#machine = machine;
    this.#appliesAtOnce = appliesAtOnce;
    const { hardState, point, entries } = "checkpoint" in origin ? this.#recover(origin) : this.#found(origin);
    this.#appliedIndex = point.index;
    this.raft = new Raft({ id: self, hardState, snapshot: point, entries, random, ...RAFT_LIMITS });
    this.raft.campaign();
    this.#drainSoon.request();
  }

  get snapshotBytes(): number {
    return EMPTY_CHECKPOINT_BYTES + this.#machine.snapshotBytes;
  }

  /** Calls `done` when the command is committed and applied. */
  propose(head: Buffer, bytes: Buffer | undefined, done: (result: Result) => void): void {
    assert(this.#isLeading, "only a leader proposes");
    const payload = { head, bytes, body: undefined };
    const entry = this.raft.propose(payload, commandBytes(payload));
    this.#waiters.push({ index: entry.index, done: done as (result: Result | undefined) => void });
    if (this.#appliesAtOnce) {
      this.#store(this.raft.takeReady());
      this.#apply(entry);
    } else {
      this.#drainSoon.request();
    }
  }

  /** Calls `done`, never at once, when all that has been proposed so far is committed and applied. */
  afterProposals(done: () => void): void {
    this.#waiters.push({ index: this.raft.lastIndex, done });
    this.#drainSoon.request();
  }

  checkpoint(): void {
    this.#drain();
    this.#write({
      hardState: this.raft.hardState,
      point: this.#appliedPoint(),
      image: this.#machine.snapshot(),
      entries: this.#unappliedEntries(),
    });
  }

  /** Hands the log what is not yet there, and does nothing more. */
  close(): void {
    this.#drain();
    this.#isClosed = true;
  }

  /** Ends the member for good. The log forgets it in time. */
  discard(): void {
    this.#isClosed = true;
    for (const body of this.#unappliedEntries().map(bodyOf)) if (body) this.#log.release(body);
  }

  #found(voters: readonly MemberId[]): Checkpoint {
    const checkpoint: Checkpoint = {
      hardState: { term: 0, votedFor: undefined },
      point: { index: 0, term: 0, membership: { voters, learners: [] } },
      image: this.#machine.snapshot(),
      entries: [],
    };
    this.#write(checkpoint);
    return checkpoint;
  }

  #recover({ checkpoint, segmentNumber }: Stored): Checkpoint {
    this.snapshotSegment = segmentNumber;
    for (const body of checkpoint.image.bodies) this.#log.retain(body);
    for (const body of checkpoint.entries.map(bodyOf)) if (body) this.#log.retain(body);
    this.#machine.restore(checkpoint.image);
    return checkpoint;
  }

  #write(checkpoint: Checkpoint): void {
    this.snapshotSegment = this.#log.appendSnapshot(this.id, encodeCheckpoint(checkpoint)).number;
  }

  #drain(): void {
    while (!this.#isClosed && this.raft.hasReady) {
      const ready = this.raft.takeReady();
      this.#store(ready);
      for (const entry of ready.committed) {
        const result = entry.index > this.#appliedIndex ? this.#apply(entry) : undefined;
        this.#answer(entry.index, result);
      }
    }
    if (this.#isClosed) return;
    this.#answer(this.raft.commitIndex, undefined);
    this.raft.compact(this.raft.commitIndex);
    if (!this.#isLeading && this.raft.role === "leader" && this.raft.hasCommittedInTerm) {
      this.#isLeading = true;
      this.#machine.lead();
    }
  }

  #store(ready: Ready<Payload>): void {
    if (!ready.hardState && ready.entries.length === 0) return;
    if (ready.hardState) this.#log.appendEntry(this.id, encodeHardState(ready.hardState));
    for (const entry of ready.entries) {
      if (entry.kind === "command" && entry.command.bytes) {
        entry.command.body = this.#log.hold(entry.command.bytes);
        entry.command.bytes = undefined;
      }
      this.#log.appendEntry(this.id, encodeEntry(entry), bodyOf(entry));
    }
    this.#log.whenSynced(() => {
      this.raft.stored(ready);
      this.#drain();
    });
  }

  #apply(entry: GroupEntry): Result | undefined {
    assert(entry.index === this.#appliedIndex + 1, "entries are applied one by one");
    this.#appliedIndex = entry.index;
    return entry.kind === "command" ? this.#machine.apply(entry.command.head, entry.command.body) : undefined;
  }

  #answer(index: number, result: Result | undefined): void {
    while (!this.#isClosed && (this.#waiters.first?.index ?? Number.POSITIVE_INFINITY) <= index) {
      this.#waiters.shift()?.done(result);
    }
  }

  #appliedPoint(): SnapshotPoint {
    const { raft } = this;
    if (this.#appliedIndex <= raft.commitIndex) return raft.snapshotPointAt(this.#appliedIndex);
    // The entries that were applied at once precede the checkpoint in the log, so it cannot outlive them.
    return { index: this.#appliedIndex, term: raft.term, membership: raft.membership };
  }

  #unappliedEntries(): GroupEntry[] {
    const entries: GroupEntry[] = [];
    for (let index = this.#appliedIndex + 1; index <= this.raft.lastIndex; index++) {
      entries.push(this.raft.entryAt(index) as GroupEntry);
    }
    return entries;
  }
}
