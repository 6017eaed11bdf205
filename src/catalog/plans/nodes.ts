import { isDeepStrictEqual } from "node:util";
import { refusal } from "../../amqp/errors.ts";
import { isMajority } from "../../primitives/majority.ts";
import { behaviourOf } from "../../queue/types.ts";
import { MAX_NODES } from "../../settings/values.ts";
import type { ForgetNode, Found, MoveQueue, PutNode, QueueMoved } from "../commands.ts";
import { clusterLevelOf, levelOf } from "../features/levels.ts";
import { describe } from "../names.ts";
import { type CommandPlan, DONE } from "../outcome.ts";
import type { NodeRecord, QueueRecord } from "../records.ts";
import type { CatalogState } from "../state.ts";
import { planAddVhost } from "./vhosts.ts";

const QUEUES_NAMED_IN_REFUSAL = 3;

export function planFound(state: CatalogState, { nodes, vhost, user }: Found): CommandPlan {
  if (state.nodes.size > 0) return DONE;
  const addVhost = planAddVhost(state, { kind: "add-vhost", name: vhost });
  return () => {
    for (const node of nodes) state.nodes.set(node.member, node);
    if (typeof addVhost === "function") addVhost();
    if (!user) return DONE;
    state.users.put(user);
    state.requireVhost(vhost).permissions.put({ vhost, user: user.name, configure: ".*", write: ".*", read: ".*" });
    return DONE;
  };
}

export function planPutNode(state: CatalogState, { node }: PutNode): CommandPlan {
  if (isDeepStrictEqual(state.nodes.get(node.member), node)) return DONE;
  checkCanJoin(state, node, node.member);
  const level = clusterLevelOf(state.nodes);
  return () => {
    state.nodes.set(node.member, node);
    return { ...DONE, havePoliciesChanged: clusterLevelOf(state.nodes) > level };
  };
}

export function planForgetNode(state: CatalogState, command: ForgetNode): CommandPlan {
  const { member, successor, deletesQueues } = command;
  const node = state.nodes.get(member);
  // A replacement that is asked for twice finds the successor in its place already.
  if (!node || successor?.member === member) return DONE;
  if (successor) checkCanJoin(state, successor, member);
  const affected = [...state.queuesById.values()].filter((queue) => holdersOf(queue).includes(member));
  const lost = affected.filter((queue) => !outlives(state, queue, command));
  const moved = affected.filter((queue) => outlives(state, queue, command) && queue.members.includes(member));
  const durable = lost.filter((queue) => queue.durable);
  if (durable.length > 0 && !deletesQueues) {
    const named = durable.slice(0, QUEUES_NAMED_IN_REFUSAL).map((queue) => describe("queue", queue));
    const all = `${named.join(", ")}${durable.length > named.length ? ` and ${durable.length - named.length} more` : ""}`;
    throw refusal(
      `without ${node.name}, these would be deleted with their messages, which takes --delete-queues: ${all}`,
    );
  }
  const level = clusterLevelOf(state.nodes);
  return () => {
    state.nodes.delete(member);
    state.forgotten.add(member);
    if (successor) state.nodes.set(successor.member, successor);
    const endedExchanges = lost.flatMap((queue) => state.removeQueue(queue));
    for (const queue of moved) {
      move(queue, [...without(queue.members, member), ...(successor ? [successor.member] : [])]);
    }
    return {
      ...DONE,
      deletedQueues: lost,
      endedExchanges,
      movedQueues: moved,
      havePoliciesChanged: clusterLevelOf(state.nodes) > level,
    };
  };
}

export function planMoveQueue(state: CatalogState, { id, change, member }: MoveQueue): CommandPlan {
  const queue = state.queuesById.get(id);
  if (!queue || queue.members.includes(member) === (change === "grow")) return DONE;
  const members = change === "grow" ? [...queue.members, member] : without(queue.members, member);
  if (!behaviourOf(queue).isReplicated) throw refusal(`${describe("queue", queue)} is not a quorum queue`);
  if (!state.nodes.has(member)) throw refusal("that node has left the cluster");
  if (members.length === 0) throw refusal(`that is the only member of ${describe("queue", queue)}`);
  return () => {
    move(queue, members);
    return { ...DONE, movedQueues: [queue] };
  };
}

export function planQueueMoved(state: CatalogState, { id, moves }: QueueMoved): CommandPlan {
  const queue = state.queuesById.get(id);
  if (!queue?.leaving || queue.moves !== moves) return DONE;
  return () => {
    delete queue.leaving;
    const { all, remaining } = foundersOf(queue);
    queue.founders = { all, remaining: remaining.filter((founder) => queue.members.includes(founder)) };
    return { ...DONE, movedQueues: [queue] };
  };
}

/** The nodes that run a replica of the queue. */
export function holdersOf(queue: QueueRecord): readonly string[] {
  return queue.leaving ? [...queue.members, ...queue.leaving] : queue.members;
}

/**
 * The voters that a member starts its Raft group with, if it has stored nothing of the queue. One of the first members
 * starts with all of those, even if it was down until after `members` changed, since the group may need its vote to
 * carry out that change. A member that was added later starts with none, and waits for the leader's snapshot.
 */
export function firstVotersOf(queue: QueueRecord, member: string): readonly string[] {
  const { all, remaining } = foundersOf(queue);
  return remaining.includes(member) ? all : [];
}

function foundersOf({ founders, members }: QueueRecord): NonNullable<QueueRecord["founders"]> {
  return founders ?? { all: members, remaining: members };
}

function move(queue: QueueRecord, members: readonly string[]): void {
  queue.founders = foundersOf(queue);
  queue.leaving = holdersOf(queue).filter((member) => !members.includes(member));
  queue.members = members;
  queue.moves = (queue.moves ?? 0) + 1;
}

/** Whether the queue can go on without the member. Removing it takes a majority of the group's present voters. */
function outlives(state: CatalogState, queue: QueueRecord, { member, voters: known }: ForgetNode): boolean {
  const voters = (queue.leaving && known?.[queue.id]) ?? holdersOf(queue);
  const left = voters.filter((voter) => voter !== member && !state.forgotten.has(voter));
  return isMajority(left.length, voters.length) && without(queue.members, member).length > 0;
}

/** `replaced` is the member whose name and place the node may take. */
function checkCanJoin(state: CatalogState, node: NodeRecord, replaced: string): void {
  const others = [...state.nodes.values()].filter(({ member }) => member !== replaced);
  if (state.forgotten.has(node.member)) throw refusal(`the cluster has forgotten this data directory of ${node.name}`);
  if (others.some(({ name }) => name === node.name)) throw refusal(`the cluster already has a node named ${node.name}`);
  if (others.length >= MAX_NODES) throw refusal(`a cluster has at most ${MAX_NODES} nodes`);
  const level = clusterLevelOf(state.nodes);
  if (levelOf(node) < level) {
    throw refusal(`${node.name} has feature level ${levelOf(node)}, and the cluster ${level}: upgrade ${node.name}`);
  }
}

function without(members: readonly string[], member: string): string[] {
  return members.filter((other) => other !== member);
}
