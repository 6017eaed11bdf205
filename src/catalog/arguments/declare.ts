import { AmqpError } from "../../amqp/errors.ts";
import { TTL_MAX_MS } from "../../amqp/expiration.ts";
import { asInteger, asText, type FieldTable, type FieldValue, textField } from "../../amqp/field-table.ts";
import { SHORT_STRING_MAX_BYTES } from "../../amqp/frames.ts";
import type { Settings } from "../../settings/schema.ts";
import type { DeclareQueue } from "../commands.ts";
import { describe } from "../names.ts";
import type { QueueRecord, QueueType } from "../records.ts";
import { type ArgumentCheck, anything, boolean, checkNamesExchange, count, oneOf, text } from "./checks.ts";
import { checkSameArgument } from "./equivalence.ts";

const QUEUE_TYPE = "x-queue-type";
const DEAD_LETTER_EXCHANGE = "x-dead-letter-exchange";
const PRIORITY_MAX = 255;
export const OVERFLOWS = ["drop-head", "reject-publish", "reject-publish-dlx"] as const;
export const LEADER_LOCATORS = ["client-local", "balanced", "random", "least-leaders"] as const;

interface Rule {
  /** The queue types that take the argument. The others refuse it when new, and ignore it in a redeclare. */
  readonly types: readonly QueueType[];
  readonly check: ArgumentCheck;
}

const BOTH: readonly QueueType[] = ["classic", "quorum"];
const CLASSIC: readonly QueueType[] = ["classic"];
const QUORUM: readonly QueueType[] = ["quorum"];
const STREAMS_ONLY: Rule = { types: [], check: anything };

const zeroFault = (value: bigint): string | undefined => (value === 0n ? "{value_zero,0}" : undefined);
const ttlFault = (ttlMs: bigint): string | undefined => (ttlMs > TTL_MAX_MS ? `{value_too_large,${ttlMs}}` : undefined);
const keyFault = (key: string): string | undefined =>
  Buffer.byteLength(key) > SHORT_STRING_MAX_BYTES ? `"longer than ${SHORT_STRING_MAX_BYTES} bytes"` : undefined;

const checkQueueType = oneOf(BOTH, (type) => `"unsupported queue type '${type}'"`);

/** In the order in which RabbitMQ finds faults. An argument that is not listed is stored and never looked at. */
const RULES: ReadonlyMap<string, Rule> = new Map(
  Object.entries<Rule>({
    "x-expires": { types: BOTH, check: count((ms) => zeroFault(ms) ?? ttlFault(ms)) },
    "x-message-ttl": { types: BOTH, check: count(ttlFault) },
    [DEAD_LETTER_EXCHANGE]: { types: BOTH, check: anything },
    "x-dead-letter-routing-key": {
      types: BOTH,
      check: text((key, all) => (all.has(DEAD_LETTER_EXCHANGE) ? keyFault(key) : "routing_key_but_no_dlx_defined")),
    },
    "x-dead-letter-strategy": {
      types: QUORUM,
      check: oneOf(["at-most-once", "at-least-once"], () => "invalid_dlx_strategy"),
    },
    "x-max-length": { types: BOTH, check: count() },
    "x-max-length-bytes": { types: BOTH, check: count() },
    "x-max-in-memory-length": { types: QUORUM, check: count() },
    "x-max-in-memory-bytes": { types: QUORUM, check: count() },
    "x-max-priority": {
      types: CLASSIC,
      check: count((priority) => (priority > PRIORITY_MAX ? `{max_value_exceeded,${priority}}` : undefined)),
    },
    "x-overflow": { types: BOTH, check: oneOf(OVERFLOWS, () => "invalid_overflow") },
    "x-queue-mode": {
      types: CLASSIC,
      check: oneOf(["default", "lazy"], (mode) => `"unsupported queue mode '${mode}'"`),
    },
    "x-queue-version": {
      types: CLASSIC,
      check: count((version) => ([1n, 2n].includes(version) ? undefined : `"unsupported queue version '${version}'"`)),
    },
    "x-single-active-consumer": { types: BOTH, check: boolean },
    [QUEUE_TYPE]: { types: BOTH, check: checkQueueType },
    "x-quorum-initial-group-size": { types: QUORUM, check: count(zeroFault) },
    // A negative limit means none.
    "x-delivery-limit": { types: QUORUM, check: anything },
    "x-queue-master-locator": { types: CLASSIC, check: anything },
    "x-queue-leader-locator": {
      types: BOTH,
      check: oneOf(LEADER_LOCATORS, () => "invalid_queue_locator_arg"),
    },
    "x-max-age": STREAMS_ONLY,
    "x-stream-max-segment-size-bytes": STREAMS_ONLY,
    "x-initial-cluster-size": STREAMS_ONLY,
  }),
);

type TypeRequest = Pick<DeclareQueue, "durable" | "autoDelete" | "owner" | "arguments" | "defaultType">;

/** The type that a declare gives its queue, unless it is refused. The proposer chooses the members by it. */
export function queueTypeOf(request: TypeRequest): QueueType {
  return asText(requestedType(request)) === "quorum" ? "quorum" : "classic";
}

export function argumentsWithType(request: TypeRequest): FieldTable {
  return new Map(request.arguments).set(QUEUE_TYPE, requestedType(request));
}

function requestedType(request: TypeRequest): FieldValue {
  const explicit = request.arguments.get(QUEUE_TYPE);
  // Some versions of RabbitMQ exported a missing type as "undefined".
  if (explicit !== undefined && asText(explicit) !== "undefined") return explicit;
  const couldBeQuorum = request.durable && !request.autoDelete && request.owner === undefined;
  return textField(couldBeQuorum ? request.defaultType : "classic");
}

export function checkArguments(queue: QueueRecord): void {
  const resource = describe("queue", queue);
  // First, or a stream would be refused for its other arguments, as if it were a classic queue.
  checkArgument(queue, QUEUE_TYPE, { types: BOTH, check: checkQueueType });
  checkNamesExchange(resource, DEAD_LETTER_EXCHANGE, queue.arguments);
  for (const [name, rule] of RULES) checkArgument(queue, name, rule);
}

function checkArgument(queue: QueueRecord, name: string, rule: Rule): void {
  const field = queue.arguments.get(name);
  if (field === undefined) return;
  const invalid = `invalid arg '${name}' for ${describe("queue", queue)}`;
  if (!rule.types.includes(queue.type)) {
    throw new AmqpError("PRECONDITION_FAILED", `${invalid} of queue type rabbit_${queue.type}_queue`);
  }
  const fault = rule.check(field, queue.arguments);
  if (fault !== undefined) throw new AmqpError("PRECONDITION_FAILED", `${invalid}: ${fault}`);
}

export function checkSameArguments(received: QueueRecord, current: QueueRecord): void {
  const resource = describe("queue", current);
  for (const [name, rule] of RULES) {
    if (rule.types.includes(current.type)) checkSameArgument(resource, name, received.arguments, current.arguments);
  }
}

/** On how many nodes a declare wants its queue, and whether it leaves the choice of the leader to the cluster. */
export interface Placement {
  readonly size: number;
  readonly isBalanced: boolean;
}

export function placementOf(request: TypeRequest, settings: Settings): Placement {
  const locator = asText(request.arguments.get("x-queue-leader-locator")) ?? settings.queue_leader_locator;
  const groupSize =
    asInteger(request.arguments.get("x-quorum-initial-group-size")) ?? settings["quorum_queue.initial_cluster_size"];
  return {
    size: queueTypeOf(request) === "quorum" ? Math.max(1, groupSize) : 1,
    // A transient queue ends with the run of the node that declared it, so that is where it lives.
    isBalanced: locator !== "client-local" && request.durable && request.owner === undefined,
  };
}
