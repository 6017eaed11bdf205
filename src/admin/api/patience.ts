import { OPERATION_PATIENCE_MS } from "../../broker/operations/node-operations.ts";
import type { QueueClient } from "../../groups/client/queue-client.ts";
import { holdsForMajority } from "../../primitives/majority.ts";
import type { NodeView } from "../node-view.ts";
import { within } from "../within.ts";
import { HttpError } from "./errors.ts";

/** Longer than an election. */
const LEADER_PATIENCE_MS = 3000;

/** For work that needs other nodes or the disk. An AMQP client would wait for ever; a request must end. */
export async function patiently<T>(node: NodeView, work: () => Promise<T>): Promise<T> {
  if (!node.broker.groups.peers.hasLease) throw new HttpError(503, "this node cannot reach a majority of its cluster");
  const boxed = work().then((value) => ({ value }));
  const outcome = await within(node, OPERATION_PATIENCE_MS, boxed);
  if (outcome) return outcome.value;
  throw new HttpError(503, `it was not done after ${OPERATION_PATIENCE_MS / 1000} s, and may still take effect`);
}

/** Spares a queue that is away a request which it would carry out whenever it came back. */
export async function requireLeader({ broker }: NodeView, queue: QueueClient, advice: string = ""): Promise<void> {
  if (await broker.groups.peers.within(LEADER_PATIENCE_MS, () => queue.leader !== undefined || queue.isGone)) return;
  const { type, members } = queue.record;
  if (holdsForMajority(members, (member) => broker.groups.peers.isLinked(member))) {
    throw new HttpError(503, `${queue.label} has no leader yet`);
  }
  const why = type === "classic" ? "its node is down" : "most of its members are down";
  throw new HttpError(503, `${queue.label} is not available: ${why}${advice}`);
}
