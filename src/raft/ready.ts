import type { Entry } from "./entry.ts";
import type { MemberId } from "./membership.ts";
import type { Message } from "./message.ts";

/** What a member must remember across a restart, beside its log. */
export interface HardState {
  /** The latest term that this member has seen. It never falls. */
  readonly term: number;
  /** The candidate that got its vote in `term`. Once set, it changes only with the term. */
  readonly votedFor: MemberId | undefined;
}

/** The work that the core hands to its host. Each one goes back to `Raft.stored`, in order, once it is durable. */
export interface Ready<C> {
  /** To store, if it changed. */
  readonly hardState: HardState | undefined;
  /** To store. One whose index is already stored replaces that entry and all after it. */
  readonly entries: readonly Entry<C>[];
  /** To send at once. */
  readonly messages: readonly Message<C>[];
  /** To send once this Ready and all before it are durable. */
  readonly messagesAfterStore: readonly Message<C>[];
  /**
   * To apply, in order. They are durable on a majority, which need not include this member: they may also be among
   * `entries`.
   */
  readonly committed: readonly Entry<C>[];
  /**
   * The members to send a snapshot to. Each is listed once, and not again until it has restored a snapshot or the host
   * has called `snapshotFailed`.
   */
  readonly snapshotsWanted: readonly MemberId[];
}

/** The empty list. Most lists of a Ready are empty, and sharing one saves an allocation for each. */
export const NONE: readonly never[] = [];
