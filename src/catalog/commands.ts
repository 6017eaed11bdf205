// Commands are stored in the log as they are declared here, so a field may be added (as an optional one) but never
// renamed. Whatever differs between nodes, such as a setting or a random name, is decided by the proposer.

import type { FieldTable } from "../amqp/field-table.ts";
import type { ResourceKind } from "./names.ts";
import type {
  GlobalParameter,
  NodeRecord,
  Permission,
  Policy,
  QueueType,
  ShovelRecord,
  TopicPermission,
  UserRecord,
  VhostRecord,
} from "./records.ts";
import { decodeStored, encodeStored } from "./stored-json.ts";

export interface AddVhost {
  readonly kind: "add-vhost";
  readonly name: string;
}

/** Replaces the fields that it has, and keeps the others. */
export interface UpdateVhost extends VhostRecord {
  readonly kind: "update-vhost";
}

/** Deletes the vhost with all that is in it. */
export interface DeleteVhost {
  readonly kind: "delete-vhost";
  readonly name: string;
}

export interface PutUser extends UserRecord {
  readonly kind: "put-user";
}

/** Replaces the fields that it has, and keeps the others. */
export interface UpdateUser extends Pick<UserRecord, "name" | "limits"> {
  readonly kind: "update-user";
  readonly tags?: UserRecord["tags"];
  readonly secret?: Pick<UserRecord, "passwordHash" | "hashAlgorithm">;
  /** The proposer knew no such user. Without this, the command is refused for one who has been deleted meanwhile. */
  readonly mayCreate: boolean;
}

/** Keeps the other limits of the vhost or user. */
export interface SetLimit {
  readonly kind: "set-vhost-limit" | "set-user-limit";
  readonly name: string;
  readonly limit: string;
  /** Without it, the limit is removed. */
  readonly value?: number;
}

/** Deletes the user and its permissions. */
export interface DeleteUser {
  readonly kind: "delete-user";
  readonly name: string;
}

export interface PutPermission extends Permission {
  readonly kind: "put-permission";
}

export interface PutTopicPermission extends TopicPermission {
  readonly kind: "put-topic-permission";
}

export interface DeletePermission {
  readonly kind: "delete-permission" | "delete-topic-permission";
  readonly vhost: string;
  readonly user: string;
  /** The exchange of a topic permission. Without it, the user's topic permissions for all exchanges are removed. */
  readonly exchange?: string;
}

export interface PutPolicy extends Policy {
  readonly kind: "put-policy";
}

export interface DeletePolicy extends Pick<Policy, "vhost" | "name" | "isOperator"> {
  readonly kind: "delete-policy";
}

export interface PutParameter extends GlobalParameter {
  readonly kind: "put-parameter";
}

export interface DeleteParameter {
  readonly kind: "delete-parameter";
  readonly name: string;
}

export interface PutShovel extends Pick<ShovelRecord, "vhost" | "name" | "value"> {
  readonly kind: "put-shovel";
}

/** Begins a new run of the shovel. */
export interface StartShovel extends Pick<ShovelRecord, "vhost" | "name"> {
  readonly kind: "start-shovel";
  /** Without it, the shovel stays on its node. */
  readonly member?: string;
  /** The run that the proposer knows. If the shovel has another by now, the command does nothing. */
  readonly run?: number;
}

export interface DeleteShovel extends Pick<StartShovel, "vhost" | "name" | "run"> {
  readonly kind: "delete-shovel";
}

export interface DeclareExchange {
  readonly kind: "declare-exchange";
  readonly vhost: string;
  readonly name: string;
  readonly type: string;
  readonly durable: boolean;
  readonly autoDelete: boolean;
  readonly internal: boolean;
  readonly arguments: FieldTable;
  /** Only for a delayed exchange: the nodes of its holding queue. */
  readonly members?: readonly string[] | undefined;
}

export interface DeleteExchange {
  readonly kind: "delete-exchange";
  readonly vhost: string;
  readonly name: string;
  readonly ifUnused: boolean;
}

export interface DeclareQueue {
  readonly kind: "declare-queue";
  readonly vhost: string;
  readonly name: string;
  /** The proposer made the name up, so it may start with `amq.`. */
  readonly serverNamed: boolean;
  readonly durable: boolean;
  readonly autoDelete: boolean;
  /** The declaring connection, if the queue is to be exclusive. */
  readonly owner?: string;
  readonly arguments: FieldTable;
  readonly defaultType: QueueType;
  readonly members: readonly string[];
  readonly boot: number;
}

export interface DeleteQueue {
  readonly kind: "delete-queue";
  readonly id: number;
}

export interface ChangeBinding {
  readonly kind: "bind" | "unbind";
  readonly vhost: string;
  readonly source: string;
  readonly destinationKind: ResourceKind;
  readonly destination: string;
  readonly routingKey: string;
  readonly arguments: FieldTable;
  /** Who asks, which matters if the destination is an exclusive queue. */
  readonly connectionId?: string;
}

/**
 * Deletes the transient queues from the node's runs before `boot`. A node proposes it when it starts, and its peers
 * propose it for a node that has been down for long.
 */
export interface NodeStarted {
  readonly kind: "node-started";
  readonly member: string;
  readonly boot: number;
  /** No other node kept running meanwhile, so nothing transient has survived. */
  readonly alone: boolean;
}

/** The first command of a cluster. Every node proposes it, and only the first counts. */
export interface Found {
  readonly kind: "found";
  readonly nodes: readonly NodeRecord[];
  readonly vhost: string;
  readonly user?: UserRecord;
}

/** Adds a node, or notes its new address or release. */
export interface PutNode {
  readonly kind: "put-node";
  readonly node: NodeRecord;
}

export interface ForgetNode {
  readonly kind: "forget-node";
  readonly member: string;
  /** A new node that takes the member's place in the cluster and in its quorum queues. */
  readonly successor?: NodeRecord;
  /** Without this, the command is refused if a durable queue cannot live on without the node. */
  readonly deletesQueues: boolean;
  /** The present voters of each queue that is changing its members, by queue id. In any other queue all members vote. */
  readonly voters?: Readonly<Record<number, readonly string[]>>;
}

export interface MoveQueue {
  readonly kind: "move-queue";
  readonly id: number;
  readonly change: "grow" | "shrink";
  readonly member: string;
}

/** Reports that the queue's Raft group has carried out the first `moves` changes of its members. */
export interface QueueMoved {
  readonly kind: "queue-moved";
  readonly id: number;
  readonly moves: number;
}

/** The commands that definitions are made of. */
export type Declaration =
  | AddVhost
  | UpdateVhost
  | PutUser
  | UpdateUser
  | PutPermission
  | PutTopicPermission
  | PutPolicy
  | PutParameter
  | PutShovel
  | DeclareExchange
  | DeclareQueue
  | (ChangeBinding & { readonly kind: "bind" });

/** Applies its commands in order, or none of them if one is refused. */
export interface DeclarationBatch {
  readonly kind: "batch";
  readonly commands: readonly Declaration[];
}

export type Command =
  | Declaration
  | DeclarationBatch
  | ChangeBinding
  | SetLimit
  | DeleteVhost
  | DeleteUser
  | DeletePermission
  | DeletePolicy
  | DeleteParameter
  | StartShovel
  | DeleteShovel
  | DeleteExchange
  | DeleteQueue
  | NodeStarted
  | Found
  | PutNode
  | ForgetNode
  | MoveQueue
  | QueueMoved;

const COMMAND_KINDS: Record<Command["kind"], true> = {
  "add-vhost": true,
  "update-vhost": true,
  "delete-vhost": true,
  "set-vhost-limit": true,
  "put-user": true,
  "update-user": true,
  "set-user-limit": true,
  "delete-user": true,
  "put-permission": true,
  "delete-permission": true,
  "put-topic-permission": true,
  "delete-topic-permission": true,
  "put-policy": true,
  "delete-policy": true,
  "put-parameter": true,
  "delete-parameter": true,
  "put-shovel": true,
  "start-shovel": true,
  "delete-shovel": true,
  batch: true,
  "declare-exchange": true,
  "delete-exchange": true,
  "declare-queue": true,
  "delete-queue": true,
  bind: true,
  unbind: true,
  "node-started": true,
  found: true,
  "put-node": true,
  "forget-node": true,
  "move-queue": true,
  "queue-moved": true,
};

/** A batch is a line of its own, and then one for each of its commands. */
export function encodeCommand(command: Command): Buffer {
  const lines = command.kind === "batch" ? [{ kind: command.kind }, ...command.commands] : [command];
  return Buffer.from(lines.map(encodeStored).join("\n"));
}

export function decodeCommand(bytes: Buffer): Command {
  const lines = bytes.toString().split("\n");
  const [first, ...commands] = lines.map((line) => decodeStored<Command>(line, COMMAND_KINDS));
  return (first?.kind === "batch" ? { ...first, commands } : first) as Command;
}
