import type { Membership } from "./membership.ts";

/** Two logs that share a position share everything up to it. */
export interface Position {
  readonly index: number;
  readonly term: number;
}

export interface CommandEntry<C> extends Position {
  readonly kind: "command";
  readonly command: C;
  readonly sizeBytes: number;
}

/** A leader's first entry. Committing it commits whatever earlier leaders left behind. One also ends a recovery. */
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

/** No entry travels for free, or a bound in bytes would let any number of empty ones through. */
const MIN_ENTRY_BYTES: number = 16;

export function weightBytes(entry: Entry<unknown>): number {
  return entry.kind === "command" ? Math.max(entry.sizeBytes, MIN_ENTRY_BYTES) : MIN_ENTRY_BYTES;
}
