import { OPERATION_TIMEOUT_MS } from "../../broker/operations/node-operations.ts";
import type { QueueClient } from "../../groups/client/queue-client.ts";
import { holdsForMajority } from "../../primitives/majority.ts";
import { behaviourOf } from "../../queue/types.ts";
import type { NodeView } from "../node-view.ts";
import { within } from "../within.ts";
import { HttpError } from "./errors.ts";

/** Longer than an election takes, so that a request outlasts one. */
const LEADER_TIMEOUT_MS = 3000;

/** Runs work that needs other nodes or the disk, and fails with 503 if it takes too long. An HTTP request must end. */
export async function withTimeout<T>(node: NodeView, work: () => Promise<T>): Promise<T> {
  if (!node.broker.groups.peers.hasLease) throw new HttpError(503, "this node cannot reach a majority of its cluster");
  const boxed = work().then((value) => ({ value }));
  const outcome = await within(node, OPERATION_TIMEOUT_MS, boxed);
  if (outcome) return outcome.value;
  throw new HttpError(503, `it was not done after ${OPERATION_TIMEOUT_MS / 1000} s, and may still take effect`);
}

/**
 * Fails with 503 unless the queue has a leader or soon gets one. Without this check, a request to a queue that is away
 * would be kept, and take effect when the queue came back, long after its client was told that it had failed.
 */
export async function requireLeader({ broker }: NodeView, queue: QueueClient, advice: string = ""): Promise<void> {
  if (await broker.groups.peers.within(LEADER_TIMEOUT_MS, () => queue.leader !== undefined || queue.isGone)) return;
  const { members } = queue.record;
  if (holdsForMajority(members, (member) => broker.groups.peers.isLinked(member))) {
    throw new HttpError(503, `${queue.label} has no leader yet`);
  }
  const why = behaviourOf(queue.record).isReplicated ? "most of its members are down" : "its node is down";
  throw new HttpError(503, `${queue.label} is not available: ${why}${advice}`);
}
