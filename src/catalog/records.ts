// Records are stored as they are declared here, so a field may be added (as an optional one) but never renamed.

import type { FieldTable } from "../amqp/field-table.ts";
import { QUEUE_TYPES, type QueueType } from "../queue/types.ts";
import type { HashAlgorithm } from "./passwords.ts";

export { QUEUE_TYPES, type QueueType };

export interface QueueRecord {
  /** Counts from 1 and is never reused, so a queue is never mistaken for an earlier one of its name. */
  readonly id: number;
  readonly vhost: string;
  readonly name: string;
  readonly type: QueueType;
  /** Never true of an exclusive queue, whatever was asked for. */
  readonly durable: boolean;
  readonly autoDelete: boolean;
  /** The connection that an exclusive queue belongs to. */
  readonly owner?: string;
  /** As declared, with `x-queue-type` filled in. */
  readonly arguments: FieldTable;
  /** The node of a classic queue, or the nodes that a quorum queue should be on. The first is its first leader. */
  members: readonly string[];
  /** Set until the queue's Raft group has caught up with a change of `members`: the removed nodes that may still be in it. */
  leaving?: readonly string[];
  /** How often `members` has changed. While it never has, they are the group's founders. */
  moves?: number;
  /** Set from the first change of `members` on: the group's first members, and those of them that were never removed. */
  founders?: { readonly all: readonly string[]; readonly remaining: readonly string[] };
  /** Set for the holding queue of a delayed exchange: the name of that exchange. */
  readonly holdsFor?: string;
  /** The boot number of the node that declared it. */
  readonly boot: number;
}

export const DELAYED_EXCHANGE_TYPE = "x-delayed-message";

/** These send each message to one of their bindings. */
export const PICKING_EXCHANGE_TYPES = ["x-consistent-hash", "x-modulus-hash", "x-local-random"] as const;

export const EXCHANGE_TYPES = [
  "direct",
  "fanout",
  "topic",
  "headers",
  ...PICKING_EXCHANGE_TYPES,
  DELAYED_EXCHANGE_TYPE,
] as const;

export type ExchangeType = (typeof EXCHANGE_TYPES)[number];

export const ALTERNATE_EXCHANGE = "alternate-exchange";

export interface ExchangeRecord {
  readonly vhost: string;
  readonly name: string;
  readonly type: ExchangeType;
  readonly durable: boolean;
  readonly autoDelete: boolean;
  readonly internal: boolean;
  readonly arguments: FieldTable;
}

export type BindingDestination = QueueRecord | ExchangeRecord;

export interface Binding {
  readonly source: ExchangeRecord;
  readonly destination: BindingDestination;
  readonly routingKey: string;
  readonly arguments: FieldTable;
}

export interface NodeRecord {
  /** The id of its data directory. */
  readonly member: string;
  readonly name: string;
  /** Where its peers reach it. A node that runs alone has none. */
  readonly address?: { readonly host: string; readonly port: number };
  /** The version and the feature level of the Weir that the node last started with. 0.1.0 recorded neither. */
  readonly version?: string;
  readonly featureLevel?: number;
}

export const USER_LIMITS = ["max-connections", "max-channels"] as const;
export const VHOST_LIMITS = ["max-connections", "max-queues"] as const;

/** A user's or a vhost's limits, which count over the whole cluster. A negative value means no limit. */
export type NamedLimits<Name extends string> = Readonly<Partial<Record<Name, number>>>;

export interface UserRecord {
  readonly name: string;
  readonly tags: readonly string[];
  /** From `hashPassword`. It is empty for a user who logs in only by certificate. */
  readonly passwordHash: string;
  /** Without it, `sha256`. */
  readonly hashAlgorithm?: HashAlgorithm;
  readonly limits?: NamedLimits<(typeof USER_LIMITS)[number]>;
}

export interface VhostRecord {
  readonly name: string;
  readonly description?: string;
  readonly tags?: readonly string[];
  /** Without it, a declare gets the `default_queue_type` of the node that it arrives at. */
  readonly defaultQueueType?: QueueType;
  /** Whether deleting the vhost is refused. */
  readonly isProtected?: boolean;
  readonly limits?: NamedLimits<(typeof VHOST_LIMITS)[number]>;
}

export type TopicAccess = "write" | "read";
export type Access = "configure" | TopicAccess;

/** Lets a user into a vhost. Each access has a pattern for the names of queues and exchanges. */
export interface Permission extends Readonly<Record<Access, string>> {
  readonly vhost: string;
  readonly user: string;
}

/** Each access has a pattern for routing keys. */
export interface TopicPermission extends Readonly<Record<TopicAccess, string>> {
  readonly vhost: string;
  readonly user: string;
  readonly exchange: string;
}

export function topicPermissionKey({ user, exchange }: Pick<TopicPermission, "user" | "exchange">): string {
  return `${user.length} ${user}${exchange}`;
}

export const POLICY_TARGETS = [
  "all",
  "exchanges",
  "queues",
  ...QUEUE_TYPES.map((type) => `${type}_queues` as const),
] as const;

export type PolicyTarget = (typeof POLICY_TARGETS)[number];
export type PolicyDefinition = Readonly<Record<string, string | number | boolean>>;

export interface Policy {
  readonly vhost: string;
  readonly name: string;
  readonly isOperator: boolean;
  readonly pattern: string;
  readonly applyTo: PolicyTarget;
  readonly priority: number;
  readonly definition: PolicyDefinition;
}

/** The global parameter that has the hash of the definitions that were last imported at a start. */
export const IMPORTED_HASH = "imported_definition_hash_value";

export interface GlobalParameter {
  readonly name: string;
  /** Any JSON. */
  readonly value: unknown;
}

/** RabbitMQ's JSON for a shovel, as the user gave it. Its URIs may have passwords. */
export type ShovelValue = Readonly<Record<string, unknown>>;

export interface ShovelRecord {
  readonly vhost: string;
  readonly name: string;
  readonly value: ShovelValue;
  /** The node that is to run it. A new shovel has none until the catalog's leader has chosen one. */
  readonly member?: string;
  /** The catalog's version when it was last put, restarted or moved. A node starts the shovel anew when this changes. */
  readonly run: number;
}

export function isQueue(destination: BindingDestination): destination is QueueRecord {
  return "id" in destination;
}
