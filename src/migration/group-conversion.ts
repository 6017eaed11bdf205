import {
  bodyOf,
  type Checkpoint,
  decodeEntry,
  decodeVote,
  type GroupEntry,
  isVote,
} from "../groups/host/group-records.ts";
import type { Body } from "../log/body.ts";
import type { Place } from "../log/place.ts";
import { broken } from "../platform/assert.ts";
import { encodeQueueCommand } from "../queue/state/commands.ts";
import type { QueueState } from "../queue/state/state.ts";
import type { SnapshotPoint } from "../raft/entry.ts";
import type { MemberId, Membership } from "../raft/membership.ts";
import type { HardState } from "../raft/ready.ts";
import type { BodyPlaces } from "./body-places.ts";
import { decodeFormat1Command, type Format1Checkpoint, restoreFormat1State } from "./format-1-records.ts";

export interface ConversionContext {
  readonly self: MemberId | undefined;
  readonly places: BodyPlaces;
  open(place: Place): Body;
}

/** Turns one group's checkpoint of format 1, and its records after that, into one checkpoint of today's format. */
export class GroupConversion {
  /** Undefined for the catalog, whose state and commands stay as they are, and so are not applied. */
  readonly queue: QueueState | undefined;
  readonly #context: ConversionContext;
  /** The entries after `#point`, which have not been applied. Their commands are of format 1. */
  readonly #entries: GroupEntry[] = [];
  readonly #catalogState: Buffer | undefined;
  #hardState: HardState;
  #point: SnapshotPoint;

  constructor(context: ConversionContext, checkpoint: Format1Checkpoint, queue: QueueState | undefined) {
    this.queue = queue;
    this.#context = context;
    this.#catalogState = queue ? undefined : checkpoint.state;
    this.#hardState = checkpoint.hardState;
    this.#point = checkpoint.point;
  }

  /** Reads the rest of the checkpoint, and yields after each batch and each entry. */
  *restore({ state, bodies, readEntries }: Format1Checkpoint): Generator<void> {
    const { places, open } = this.#context;
    if (this.queue) yield* restoreFormat1State(state, this.queue, () => open(places.get(bodies.next().value)));
    for (const { body, encoded } of readEntries()) yield this.add(encoded, body && places.get(body));
  }

  /** Takes the next vote or entry. */
  add(head: Buffer, place: Place | undefined): void {
    if (isVote(head)) {
      const { hardState, commitIndex } = decodeVote(head);
      this.#hardState = hardState;
      this.#apply(commitIndex - this.#point.index);
      return;
    }
    const entry = decodeEntry(head, undefined, place && this.#context.open(place));
    const at = entry.index - this.#point.index - 1;
    if (at < 0 || at > this.#entries.length) {
      broken("a log has no gaps", { index: entry.index, applied: this.#point.index, later: this.#entries.length });
    }
    this.#entries.length = at;
    this.#entries.push(entry);
    this.#apply(0);
  }

  /** Returns the new checkpoint, after appending to the log the pages that it names. */
  finish(): Checkpoint {
    const { queue } = this;
    return {
      hardState: this.#hardState,
      point: this.#point,
      state: queue?.checkpoint() ?? (this.#catalogState as Buffer),
      entries: queue ? this.#entries.map(withNewCommand) : this.#entries,
    };
  }

  /**
   * Applies the first `committedCount` entries. If this member is the only voter, it applies the rest too, since
   * storing an entry then commits it.
   */
  #apply(committedCount: number): void {
    if (!this.queue) return;
    let count = 0;
    for (const entry of this.#entries) {
      const { index, term, kind } = entry;
      const before = this.#point.membership;
      const membership = kind === "membership" ? entry.membership : before;
      if (count >= committedCount && !(this.#isSoleVoter(before) && this.#isSoleVoter(membership))) break;
      if (kind === "command") this.queue.apply(decodeFormat1Command(entry.command.head), bodyOf(entry), true);
      this.#point = { index, term, membership };
      count++;
    }
    this.#entries.splice(0, count);
  }

  #isSoleVoter({ voters }: Membership): boolean {
    return voters.length === 1 && voters[0] === this.#context.self;
  }
}

function withNewCommand(entry: GroupEntry): GroupEntry {
  if (entry.kind !== "command") return entry;
  const head = encodeQueueCommand(decodeFormat1Command(entry.command.head));
  return { ...entry, command: { ...entry.command, head } };
}
