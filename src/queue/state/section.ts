import type { Decoder, Encoder } from "../../primitives/encoding.ts";
import type { IdRanges } from "../../primitives/ids/id-ranges.ts";
import type { QueueCommand } from "./commands.ts";

/** Which messages a queue has. */
export interface LiveIds {
  /** Visits the runs of `ids` that are in the queue. No range may span two levels. */
  forEachLive(ids: IdRanges, visit: (from: number, to: number) => void): void;
}

/**
 * What one feature keeps in a queue's replicated state. It may depend only on the commands, never on the queue's rules,
 * the time, or which pages are in memory. `weir repair` replays it too.
 */
export interface StateSection {
  /** An empty section is not stored, so it must behave just as a new one does. */
  readonly isEmpty: boolean;
  /** Roughly. */
  readonly checkpointBytes: number;
  /** Follows each command, after the rest of the state has applied it. */
  apply(command: QueueCommand, live: LiveIds): void;
  /** These ids leave the queue, for whatever reason. Some may not have been in it. */
  remove(from: number, to: number): void;
  /** Equal sections give equal bytes. */
  encode(out: Encoder): void;
  /** Reads what `encode` wrote into a new section. */
  decode(input: Decoder): void;
}

export interface SectionKind<S extends StateSection = StateSection> {
  /** Names the section in a snapshot and in a checkpoint. */
  readonly tag: number;
  /** Whether a queue that lacks the section needs it for this command. */
  isNeededBy(command: QueueCommand): boolean;
  create(): S;
}
