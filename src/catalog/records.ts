// Records are stored as they are declared here, so a field may be added (as an optional one) but never renamed.

import type { FieldTable } from "../amqp/field-table.ts";

export type QueueType = "classic" | "quorum";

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
  /** A classic queue's home, or where a quorum queue is to be. Its first leader comes first. */
  members: readonly string[];
  /** Set while the queue's Raft group is catching up with `members`: those who may still be in it. */
  leaving?: readonly string[];
  /** How often `members` has changed. While it never has, they are the group's founders. */
  moves?: number;
  /** The boot number of the node that declared it. */
  readonly boot: number;
}

export const EXCHANGE_TYPES = ["direct", "fanout", "topic", "headers"] as const;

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

export type Destination = QueueRecord | ExchangeRecord;

export interface Binding {
  readonly source: ExchangeRecord;
  readonly destination: Destination;
  readonly routingKey: string;
  readonly arguments: FieldTable;
}

export interface NodeRecord {
  /** The id of its data directory. */
  readonly member: string;
  readonly name: string;
  /** Where its peers reach it. A node that runs alone has none. */
  readonly address?: { readonly host: string; readonly port: number };
}

export interface UserRecord {
  readonly name: string;
  readonly tags: readonly string[];
  /** From `hashPassword`. */
  readonly passwordHash: string;
}

export function isQueue(destination: Destination): destination is QueueRecord {
  return "id" in destination;
}
