import type { Raft } from "../../raft/raft.ts";
import type { Machine } from "./machine.ts";

const MIN_ENTRIES = 64;
/** Enough for a new leader to bring an ordinary follower along. */
const FOLLOWER_ENTRIES = 1024;
/** For all the groups of a node that are awake, together. */
const SHARED_ENTRIES = 131_072;
/** A large state is worth more entries, since its snapshot costs more. */
const SNAPSHOT_BYTES_PER_ENTRY = 16;

/**
 * Forgets the committed entries that no follower is worth keeping them for. What stays is bounded by the size of the
 * group's own state or by its share of the node's allowance, and holds no body that the queue does not hold anyway.
 */
export function trimEntries(raft: Raft<unknown>, machine: Pick<Machine, "checkpointBytes">, awakeGroups: number): void {
  const share = raft.asleep ? 0 : SHARED_ENTRIES / Math.max(1, awakeGroups);
  const wanted = raft.role === "leader" ? raft.commitIndex - raft.lowestMatchIndex : raft.asleep ? 0 : FOLLOWER_ENTRIES;
  let worthKeeping = Math.max(MIN_ENTRIES, share);
  if (wanted > worthKeeping) worthKeeping = Math.max(worthKeeping, machine.checkpointBytes / SNAPSHOT_BYTES_PER_ENTRY);
  const index = raft.commitIndex - Math.max(0, Math.min(wanted, Math.floor(worthKeeping)));
  // Forgetting copies what is left, so it waits until it gains a fair part.
  if (4 * (index - raft.firstIndex + 1) >= raft.lastIndex - index) raft.compact(index);
}
