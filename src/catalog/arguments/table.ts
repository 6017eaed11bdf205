// Every queue argument that Weir knows. Declares, redeclares, policies and feature levels all read this one table.

import { TTL_MAX_MS } from "../../amqp/expiration.ts";
import type { FieldTable } from "../../amqp/field-table.ts";
import { QUEUE_TYPES, type QueueType } from "../../queue/types.ts";
import { DELIVERY_CONTROL_LEVEL } from "../features/delivery-control.ts";
import { CACHE_SIZE, CACHE_TTL } from "./deduplication.ts";
import {
  ANY_INTEGER,
  FLAG,
  oneOf,
  oneOfNumbers,
  requiring,
  SHORT_TEXT,
  unchecked,
  type ValueKind,
  wholeNumber,
} from "./kinds.ts";
import { GROUP_HEADER, GROUP_LIMIT, withoutGroups } from "./message-groups.ts";
import { RETRY_MAX, RETRY_MIN, RETRY_MULTIPLIER, RETRY_TYPE } from "./retry.ts";

export interface QueueArgument {
  readonly kind: ValueKind;
  /**
   * The queue types that take it; without this, all do. The others refuse it in a new queue and ignore it in a
   * redeclare, and a policy that has its key does not apply to them at all.
   */
  readonly onlyFor?: readonly QueueType[];
  /** A declare may give it, but it is neither checked there nor compared in a redeclare. */
  readonly isIgnoredByDeclare?: boolean;
  /** Present if a policy can set it, under its name without the `x-`. */
  readonly policy?: PolicyRule;
  /** The feature level that brought it, if that is above the first. */
  readonly level?: number;
}

export interface PolicyRule {
  /** Whether an operator policy may set it too. */
  readonly isForOperators?: boolean;
  /** Of two numbers, the one that counts. Without it, an argument beats a policy, and an operator's policy a user's. */
  readonly stricter?: (a: number, b: number) => number;
  /** The queue types in which the policy beats the argument instead. */
  readonly beatsArgumentIn?: readonly QueueType[];
  /** The policy applies also to the queue types that do not take the argument. */
  readonly fitsEveryType?: boolean;
}

const LOWER_WINS: PolicyRule = { isForOperators: true, stricter: Math.min };
const STREAMS_ONLY: QueueArgument = { kind: ANY_INTEGER, onlyFor: [] };

/** In the order in which RabbitMQ finds faults. An argument that is not listed is stored and never looked at. */
const TABLE = {
  "x-expires": { kind: wholeNumber(1, TTL_MAX_MS), policy: LOWER_WINS },
  "x-message-ttl": { kind: wholeNumber(0, TTL_MAX_MS), policy: LOWER_WINS },
  "x-dead-letter-exchange": { kind: unchecked(SHORT_TEXT), policy: {} },
  "x-dead-letter-routing-key": {
    kind: requiring("x-dead-letter-exchange", "routing_key_but_no_dlx_defined", SHORT_TEXT),
    policy: {},
  },
  "x-dead-letter-strategy": {
    kind: oneOf(["at-most-once", "at-least-once"], () => "invalid_dlx_strategy"),
    onlyFor: ["quorum"],
    policy: {},
  },
  "x-max-length": { kind: wholeNumber(0), policy: LOWER_WINS },
  "x-max-length-bytes": { kind: wholeNumber(0), policy: LOWER_WINS },
  "x-max-in-memory-length": { kind: wholeNumber(0), onlyFor: ["quorum"], policy: LOWER_WINS },
  "x-max-in-memory-bytes": { kind: wholeNumber(0), onlyFor: ["quorum"], policy: LOWER_WINS },
  "x-max-priority": { kind: withoutGroups(wholeNumber(0, 255, "max_value_exceeded")), onlyFor: ["classic"] },
  "x-overflow": {
    kind: oneOf(["drop-head", "reject-publish", "reject-publish-dlx"], () => "invalid_overflow"),
    policy: { isForOperators: true, beatsArgumentIn: ["quorum"] },
  },
  "x-queue-mode": {
    kind: oneOf(["default", "lazy"], (mode) => `"unsupported queue mode '${mode}'"`),
    onlyFor: ["classic"],
    policy: {},
  },
  "x-queue-version": {
    kind: oneOfNumbers([1, 2], (version) => `"unsupported queue version '${version}'"`),
    onlyFor: ["classic"],
    policy: { isForOperators: true, fitsEveryType: true },
  },
  "x-single-active-consumer": { kind: FLAG },
  "x-queue-type": { kind: oneOf(QUEUE_TYPES, (type) => `"unsupported queue type '${type}'"`) },
  "x-quorum-initial-group-size": { kind: wholeNumber(1), onlyFor: ["quorum"] },
  "x-delivery-limit": {
    kind: ANY_INTEGER,
    onlyFor: ["quorum"],
    // A negative limit means none, so any other is stricter.
    policy: { isForOperators: true, stricter: (a, b) => (a < 0 || b < 0 ? Math.max(a, b) : Math.min(a, b)) },
  },
  "x-delayed-retry-min": { kind: RETRY_MIN, policy: {}, level: DELIVERY_CONTROL_LEVEL },
  "x-delayed-retry-max": { kind: RETRY_MAX, policy: {}, level: DELIVERY_CONTROL_LEVEL },
  "x-delayed-retry-type": { kind: RETRY_TYPE, policy: {}, level: DELIVERY_CONTROL_LEVEL },
  "x-delayed-retry-multiplier": { kind: RETRY_MULTIPLIER, policy: {}, level: DELIVERY_CONTROL_LEVEL },
  "x-queue-master-locator": {
    kind: unchecked(oneOf(["client-local", "balanced", "random", "min-masters"], () => "invalid_queue_locator_arg")),
    onlyFor: ["classic"],
    policy: { isForOperators: true },
  },
  "x-queue-leader-locator": {
    kind: oneOf(["client-local", "balanced", "random", "least-leaders"], () => "invalid_queue_locator_arg"),
    policy: {},
  },
  "x-consumer-timeout": { kind: wholeNumber(1), isIgnoredByDeclare: true, policy: { stricter: Math.min } },
  "x-target-group-size": {
    kind: wholeNumber(1),
    onlyFor: ["quorum"],
    isIgnoredByDeclare: true,
    policy: { isForOperators: true, stricter: Math.max },
  },
  "x-delivery-rate": { kind: wholeNumber(0), policy: LOWER_WINS, level: DELIVERY_CONTROL_LEVEL },
  "x-group-header": { kind: GROUP_HEADER, policy: {}, level: DELIVERY_CONTROL_LEVEL },
  "x-group-limit": { kind: GROUP_LIMIT, policy: LOWER_WINS, level: DELIVERY_CONTROL_LEVEL },
  "x-message-deduplication": { kind: FLAG, policy: {}, level: DELIVERY_CONTROL_LEVEL },
  "x-cache-size": { kind: CACHE_SIZE, policy: {}, level: DELIVERY_CONTROL_LEVEL },
  "x-cache-ttl": { kind: CACHE_TTL, policy: {}, level: DELIVERY_CONTROL_LEVEL },
  "x-max-age": STREAMS_ONLY,
  "x-stream-max-segment-size-bytes": STREAMS_ONLY,
  "x-initial-cluster-size": STREAMS_ONLY,
} as const satisfies Record<`x-${string}`, QueueArgument>;

export type ArgumentName = keyof typeof TABLE;
type ValueOf<Name extends ArgumentName> = ReturnType<(typeof TABLE)[Name]["kind"]["read"]>;

export const QUEUE_ARGUMENTS: ReadonlyMap<string, QueueArgument> = new Map(Object.entries(TABLE));

export function isTakenBy(type: QueueType, { onlyFor }: QueueArgument): boolean {
  return onlyFor?.includes(type) ?? true;
}

/**
 * Returns undefined if the argument is absent, or has a value that a declare would be refused for. A queue can hold such
 * a value from a release that did not know the argument yet.
 */
export function readArgument<Name extends ArgumentName>(all: FieldTable, name: Name): ValueOf<Name> | undefined {
  const field = all.get(name);
  const { kind }: QueueArgument = TABLE[name];
  return field && kind.faultOf(field, all) === undefined ? (kind.read(field) as ValueOf<Name>) : undefined;
}
