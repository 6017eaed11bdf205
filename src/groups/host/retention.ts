import type { Raft } from "../../raft/raft.ts";
import type { Machine } from "./machine.ts";

const MIN_ENTRIES = 64;
/** A follower keeps this many, so that if it is elected it can catch up another follower without a snapshot. */
const FOLLOWER_ENTRIES = 1024;
/** The entries that all the awake groups of a node may keep for their followers, together. */
const SHARED_ENTRIES = 131_072;
/** A large state is worth more entries, since its snapshot costs more. */
const SNAPSHOT_BYTES_PER_ENTRY = 16;
/** Most commands have under 100 bytes, but those with deduplication keys have 26 more for each message. */
const MAX_KEPT_COMMAND_BYTES = 16 * 1024 * 1024;

/**
 * Drops committed entries from memory. A follower that needs a dropped one gets a snapshot instead. A group keeps at
 * most its share of `SHARED_ENTRIES`, or more if its snapshot is large. A kept entry holds no body.
 */
export function trimEntries(
  raft: Raft<unknown>,
  machine: Pick<Machine, "checkpointBytes">,
  awakeGroups: number,
  averageCommandBytes: number,
): void {
  const share = raft.asleep ? 0 : SHARED_ENTRIES / Math.max(1, awakeGroups);
  const wanted = raft.role === "leader" ? raft.commitIndex - raft.lowestMatchIndex : raft.asleep ? 0 : FOLLOWER_ENTRIES;
  let worthKeeping = Math.max(MIN_ENTRIES, share);
  if (wanted > worthKeeping) worthKeeping = Math.max(worthKeeping, machine.checkpointBytes / SNAPSHOT_BYTES_PER_ENTRY);
  const affordableBytes = Math.max(MAX_KEPT_COMMAND_BYTES, machine.checkpointBytes);
  worthKeeping = Math.min(worthKeeping, Math.max(MIN_ENTRIES, affordableBytes / Math.max(1, averageCommandBytes)));
  const index = raft.commitIndex - Math.max(0, Math.min(wanted, Math.floor(worthKeeping)));
  // Dropping copies the entries that stay, so it waits until it drops a fair part of them.
  if (4 * (index - raft.firstIndex + 1) >= raft.lastIndex - index) raft.compact(index);
}
