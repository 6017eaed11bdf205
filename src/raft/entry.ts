import type { Membership } from "./membership.ts";

/** Names an entry. If two logs have an entry with the same index and term, they are equal up to that entry. */
export interface Position {
  readonly index: number;
  readonly term: number;
}

export interface CommandEntry<C> extends Position {
  readonly kind: "command";
  readonly command: C;
  readonly sizeBytes: number;
}

/**
 * An entry without a command. A new leader appends one, because committing it also commits the entries that earlier
 * leaders left behind. A leader also appends one to end a follower's recovery.
 */
export interface NoopEntry extends Position {
  readonly kind: "noop";
}

export interface MembershipEntry extends Position {
  readonly kind: "membership";
  readonly membership: Membership;
}

export type Entry<C> = CommandEntry<C> | NoopEntry | MembershipEntry;

/** The last entry that a snapshot covers, and the membership there. */
export interface SnapshotPoint extends Position {
  readonly membership: Membership;
}

/** The least that an entry counts towards a limit in bytes. Otherwise any number of empty entries would fit. */
const MIN_ENTRY_BYTES: number = 16;

export function weightBytes(entry: Entry<unknown>): number {
  return entry.kind === "command" ? Math.max(entry.sizeBytes, MIN_ENTRY_BYTES) : MIN_ENTRY_BYTES;
}
