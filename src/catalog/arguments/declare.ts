// What a declare makes of its arguments: the queue's type and placement, and the reasons to refuse it.

import { refusal } from "../../amqp/errors.ts";
import { asText, type FieldTable, type FieldValue, textField } from "../../amqp/field-table.ts";
import { behaviourOf, LOCAL_QUEUE_TYPE, type QueueType } from "../../queue/types.ts";
import type { Settings } from "../../settings/schema.ts";
import type { DeclareExchange, DeclareQueue } from "../commands.ts";
import { describe } from "../names.ts";
import { DELAYED_EXCHANGE_TYPE, type QueueRecord } from "../records.ts";
import { checkSameArgument } from "./equivalence.ts";
import { checkNamesExchange } from "./kinds.ts";
import { isTakenBy, QUEUE_ARGUMENTS, readArgument } from "./table.ts";

const QUEUE_TYPE = "x-queue-type";

type TypeRequest = Pick<DeclareQueue, "durable" | "autoDelete" | "owner" | "arguments" | "defaultType">;

/** The type that a declare gives its queue. An unknown type is refused later, by `checkArguments`. */
export function queueTypeOf(request: TypeRequest): QueueType {
  return readArgument(argumentsWithType(request), QUEUE_TYPE) ?? LOCAL_QUEUE_TYPE;
}

export function argumentsWithType(request: TypeRequest): FieldTable {
  return new Map(request.arguments).set(QUEUE_TYPE, requestedType(request));
}

function requestedType(request: TypeRequest): FieldValue {
  const explicit = request.arguments.get(QUEUE_TYPE);
  // Some versions of RabbitMQ exported a missing type as "undefined".
  if (explicit !== undefined && asText(explicit) !== "undefined") return explicit;
  const couldBeReplicated = request.durable && !request.autoDelete && request.owner === undefined;
  return textField(couldBeReplicated ? request.defaultType : LOCAL_QUEUE_TYPE);
}

export function checkArguments(queue: QueueRecord): void {
  // The type comes first, or a stream would be refused for its other arguments, as if it were a classic queue.
  checkArgument(queue, QUEUE_TYPE);
  checkNamesExchange(describe("queue", queue), "x-dead-letter-exchange", queue.arguments);
  for (const name of QUEUE_ARGUMENTS.keys()) checkArgument(queue, name);
}

function checkArgument(queue: QueueRecord, name: string): void {
  const field = queue.arguments.get(name);
  const argument = QUEUE_ARGUMENTS.get(name);
  if (!field || !argument || argument.isIgnoredByDeclare) return;
  const invalid = `invalid arg '${name}' for ${describe("queue", queue)}`;
  if (!isTakenBy(queue.type, argument)) throw refusal(`${invalid} of queue type rabbit_${queue.type}_queue`);
  const fault = argument.kind.faultOf(field, queue.arguments);
  if (fault !== undefined) throw refusal(`${invalid}: ${fault}`);
}

export function checkSameArguments(received: QueueRecord, current: QueueRecord): void {
  const resource = describe("queue", current);
  for (const [name, argument] of QUEUE_ARGUMENTS) {
    if (argument.isIgnoredByDeclare || !isTakenBy(current.type, argument)) continue;
    checkSameArgument(resource, name, received.arguments, current.arguments);
  }
}

/** On how many nodes a declare wants its queue, and whether it leaves the choice of the leader to the cluster. */
export interface Placement {
  readonly size: number;
  readonly isBalanced: boolean;
}

/** A delayed exchange is placed as a quorum queue with its arguments would be. Any other has no place. */
export function exchangePlacementOf(
  request: Pick<DeclareExchange, "type" | "arguments">,
  settings: Settings,
): Placement | undefined {
  if (request.type !== DELAYED_EXCHANGE_TYPE) return undefined;
  const table = new Map(request.arguments).set(QUEUE_TYPE, textField("quorum"));
  return placementOf({ durable: true, autoDelete: false, arguments: table, defaultType: "quorum" }, settings);
}

export function placementOf(request: TypeRequest, settings: Settings): Placement {
  const locator = readArgument(request.arguments, "x-queue-leader-locator") ?? settings.queue_leader_locator;
  const groupSize =
    readArgument(request.arguments, "x-quorum-initial-group-size") ?? settings["quorum_queue.initial_cluster_size"];
  return {
    size: behaviourOf({ type: queueTypeOf(request) }).isReplicated ? groupSize : 1,
    // A transient queue is deleted when the node that declared it restarts, so it must live on that node.
    isBalanced: locator !== "client-local" && request.durable && request.owner === undefined,
  };
}
