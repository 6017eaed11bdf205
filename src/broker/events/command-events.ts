// Which event each command of the catalog is. Fields are picked one by one, so that a secret in a command stays there.
import type { Catalog } from "../../catalog/catalog.ts";
import type { Command, PutUser, UpdateUser } from "../../catalog/commands.ts";
import { stripLineBreaks } from "../../catalog/names.ts";
import { IMPORTED_HASH } from "../../catalog/records.ts";
import type { EventFacts } from "./event.ts";
import type { EventType } from "./event-types.ts";

export interface CommandEvent extends Omit<EventFacts, "by"> {
  readonly type: EventType;
}

/**
 * Returns the event of a command, or undefined if the command is not worth recording. The catalog must not have applied
 * it yet, since it has the names of what the command deletes.
 */
export function eventOf(catalog: Catalog, command: Command): CommandEvent | undefined {
  switch (command.kind) {
    case "put-user":
      return userEvent(catalog, command, command);
    case "update-user":
      return userEvent(catalog, command, command.secret);
    case "delete-user":
      return { type: "user.deleted", subject: command.name };
    case "set-user-limit": {
      const { name: subject, limit, value } = command;
      return {
        type: value === undefined ? "user_limit.cleared" : "user_limit.set",
        subject,
        details: { limit, value },
      };
    }
    case "put-permission": {
      const { vhost, user: subject, configure, write, read } = command;
      return { type: "permission.set", vhost, subject, details: { configure, write, read } };
    }
    case "delete-permission":
      return { type: "permission.cleared", vhost: command.vhost, subject: command.user };
    case "put-topic-permission": {
      const { vhost, user: subject, exchange, write, read } = command;
      return { type: "topic_permission.set", vhost, subject, details: { exchange, write, read } };
    }
    case "delete-topic-permission": {
      const { vhost, user: subject, exchange } = command;
      return { type: "topic_permission.cleared", vhost, subject, details: { exchange } };
    }
    case "add-vhost":
      return { type: "vhost.created", vhost: command.name, subject: command.name };
    case "update-vhost": {
      const { name, description, tags, defaultQueueType, isProtected, limits } = command;
      const details = { description, tags, default_queue_type: defaultQueueType, protected: isProtected, limits };
      const changesNothing = Object.values(details).every((value) => value === undefined);
      return changesNothing ? undefined : { type: "vhost.changed", vhost: name, subject: name, details };
    }
    case "delete-vhost": {
      const details = { queues: catalog.vhost(command.name)?.queues.size };
      return { type: "vhost.deleted", vhost: command.name, subject: command.name, details };
    }
    case "set-vhost-limit": {
      const { name, limit, value } = command;
      const type = value === undefined ? "vhost_limit.cleared" : "vhost_limit.set";
      return { type, vhost: name, subject: name, details: { limit, value } };
    }
    case "put-policy": {
      const { vhost, name: subject, isOperator, pattern, applyTo, priority, definition } = command;
      const details = { pattern, apply_to: applyTo, priority, definition };
      return { type: isOperator ? "operator_policy.set" : "policy.set", vhost, subject, details };
    }
    case "delete-policy": {
      const { vhost, name: subject, isOperator } = command;
      return { type: isOperator ? "operator_policy.cleared" : "policy.cleared", vhost, subject };
    }
    // The value of a parameter may be anything, so it is treated as a secret.
    case "put-parameter":
      return command.name === IMPORTED_HASH ? undefined : { type: "parameter.set", subject: command.name };
    case "delete-parameter":
      return { type: "parameter.cleared", subject: command.name };
    // A shovel's value has passwords in its URIs.
    case "put-shovel":
      return { type: "shovel.set", vhost: command.vhost, subject: command.name };
    case "start-shovel":
      return { type: "shovel.restarted", vhost: command.vhost, subject: command.name };
    case "delete-shovel":
      return { type: "shovel.deleted", vhost: command.vhost, subject: command.name };
    case "delete-exchange": {
      const exchange = catalog.vhost(command.vhost)?.exchanges.get(stripLineBreaks(command.name));
      const isRoutine = exchange && (exchange.autoDelete || !exchange.durable);
      return exchange && { type: "exchange.deleted", vhost: exchange.vhost, subject: exchange.name, isRoutine };
    }
    // A user sends this only to force a deletion. Otherwise the queue's leader does, when it has agreed to go.
    case "delete-queue": {
      const queue = catalog.queueById(command.id);
      return queue && { type: "queue.force_deleted", vhost: queue.vhost, subject: queue.name };
    }
    case "move-queue": {
      const queue = catalog.queueById(command.id);
      const type = command.change === "grow" ? "queue.member_added" : "queue.member_removed";
      const details = { member: catalog.nodes.get(command.member)?.name };
      return queue && { type, vhost: queue.vhost, subject: queue.name, details };
    }
    case "put-node":
      return { type: "node.added", subject: command.node.name };
    case "forget-node":
      return {
        type: command.successor ? "node.replaced" : "node.forgotten",
        subject: catalog.nodes.get(command.member)?.name,
      };
    // Applications declare and bind all day. The parts of a batch have their own events, and the rest is internal.
    case "declare-exchange":
    case "declare-queue":
    case "bind":
    case "unbind":
    case "batch":
    case "node-started":
    case "found":
    case "queue-moved":
      return undefined;
  }
}

function userEvent(
  catalog: Catalog,
  { name, tags, limits }: PutUser | UpdateUser,
  secret: UpdateUser["secret"],
): CommandEvent {
  const before = catalog.user(name);
  const isPasswordNew = secret !== undefined && secret.passwordHash !== (before?.passwordHash ?? "");
  const details = { tags, limits, password_changed: isPasswordNew };
  return { type: before ? "user.changed" : "user.created", subject: name, details };
}
