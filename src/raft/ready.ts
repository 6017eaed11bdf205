import type { Entry } from "./entry.ts";
import type { MemberId } from "./membership.ts";
import type { Message } from "./message.ts";

/** What a member must remember across a restart, beside its log. */
export interface HardState {
  readonly term: number;
  readonly votedFor: MemberId | undefined;
}

/** The work that the core hands to its shell. Each one goes back to `Raft.stored`, in order, once it is durable. */
export interface Ready<C> {
  /** To store, if it changed. */
  readonly hardState: HardState | undefined;
  /** To store. One whose index is already stored replaces that entry and all after it. */
  readonly entries: readonly Entry<C>[];
  /** To send at once. */
  readonly messages: readonly Message<C>[];
  /** To send once this Ready and all before it are durable. */
  readonly messagesAfterStore: readonly Message<C>[];
  /** To apply, in order. They are durable on a majority; here they may still be among this Ready's `entries`. */
  readonly committed: readonly Entry<C>[];
  /** Each is named once, and waited for until it has restored a snapshot or the shell reports a failure. */
  readonly snapshotsWanted: readonly MemberId[];
}

/** Most lists of most Readies are empty, and share this one. */
export const NONE: readonly never[] = [];
