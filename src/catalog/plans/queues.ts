import { AmqpError } from "../../amqp/errors.ts";
import { behaviourOf } from "../../queue/types.ts";
import { argumentsWithType, checkArguments, checkSameArguments, queueTypeOf } from "../arguments/declare.ts";
import { checkSameProperty } from "../arguments/equivalence.ts";
import type { DeclareQueue, DeleteQueue } from "../commands.ts";
import { atClusterLevel } from "../features/levels.ts";
import { limitOf } from "../limits.ts";
import { hasAllItsQueues, locked } from "../lookups.ts";
import { checkName, checkNotReserved, describe, stripLineBreaks } from "../names.ts";
import { type CommandPlan, DONE } from "../outcome.ts";
import type { QueueRecord } from "../records.ts";
import { queueCost } from "../state/quota.ts";
import type { CatalogState } from "../state.ts";

export function planDeclareQueue(state: CatalogState, command: DeclareQueue): CommandPlan {
  const vhost = state.requireVhost(command.vhost);
  const queue: QueueRecord = {
    id: state.lastQueueId + 1,
    vhost: vhost.name,
    name: stripLineBreaks(command.name),
    type: queueTypeOf(command),
    durable: command.durable && command.owner === undefined,
    autoDelete: command.autoDelete,
    owner: command.owner,
    arguments: argumentsWithType(command),
    members: command.members,
    boot: command.boot,
  };
  if (!command.serverNamed) checkNotReserved("queue", queue.name);

  const current = vhost.queues.get(queue.name);
  if (current !== undefined) {
    checkEquivalent(atClusterLevel(state.nodes, queue), atClusterLevel(state.nodes, current));
    return { ...DONE, queue: current };
  }

  checkName("queue", queue.name);
  checkArguments(atClusterLevel(state.nodes, queue));
  if (behaviourOf(queue).isReplicated) checkCanBeReplicated(queue, command.serverNamed);
  if (queue.members.some((member) => state.forgotten.has(member))) {
    throw new AmqpError("PRECONDITION_FAILED", `a node of ${describe("queue", queue)} has just left the cluster`);
  }
  if (hasAllItsQueues(vhost)) {
    const limit = limitOf(vhost.record, "max-queues");
    const problem = `cannot declare queue '${queue.name}': queue limit in vhost '${vhost.name}' (${limit}) is reached`;
    throw new AmqpError("PRECONDITION_FAILED", problem);
  }
  state.quota.checkRoomFor(queueCost(queue));
  return () => {
    state.lastQueueId = queue.id;
    state.addQueue(queue);
    return { ...DONE, queue, createdQueues: [queue] };
  };
}

export function planDeleteQueue(state: CatalogState, { id }: DeleteQueue): CommandPlan {
  const queue = state.queuesById.get(id);
  if (queue === undefined) return DONE;
  return () => ({ ...DONE, deletedQueues: [queue], endedExchanges: state.removeQueue(queue) });
}

function checkEquivalent(received: QueueRecord, current: QueueRecord): void {
  if (received.owner !== current.owner) throw locked(current);
  const resource = describe("queue", current);
  checkSameProperty(resource, "durable", received.durable, current.durable);
  checkSameProperty(resource, "auto_delete", received.autoDelete, current.autoDelete);
  checkSameArguments(received, current);
}

function checkCanBeReplicated(queue: QueueRecord, serverNamed: boolean): void {
  const invalid = (property: string): AmqpError =>
    new AmqpError("PRECONDITION_FAILED", `invalid property '${property}' for ${describe("queue", queue)}`);
  if (serverNamed) {
    throw new AmqpError(
      "PRECONDITION_FAILED",
      `Cannot declare a server-named queue for type rabbit_${queue.type}_queue`,
    );
  }
  if (queue.autoDelete) throw invalid("auto-delete");
  if (queue.owner !== undefined) throw invalid("exclusive-owner");
  if (!queue.durable) throw invalid("non-durable");
}
