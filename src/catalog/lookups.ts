import { AmqpError } from "../amqp/errors.ts";
import { limitOf } from "./limits.ts";
import { describe, type ResourceKind } from "./names.ts";
import type { ExchangeRecord, QueueRecord } from "./records.ts";
import type { Vhost } from "./topology.ts";

export function requireQueue(vhost: Vhost, name: string): QueueRecord {
  const queue = vhost.queues.get(name);
  if (queue === undefined) throw notFound("queue", vhost, name);
  return queue;
}

export function requireExchange(vhost: Vhost, name: string): ExchangeRecord {
  const exchange = vhost.exchanges.get(name);
  if (exchange === undefined) throw notFound("exchange", vhost, name);
  return exchange;
}

/** Keeps everyone but its owner away from an exclusive queue. */
export function checkOwner(queue: QueueRecord, connectionId: string | undefined): void {
  if (queue.owner !== undefined && queue.owner !== connectionId) throw locked(queue);
}

export function locked(queue: QueueRecord): AmqpError {
  return new AmqpError(
    "RESOURCE_LOCKED",
    `cannot obtain exclusive access to locked ${describe("queue", queue)}. It could be originally declared on ` +
      "another connection or the exclusive property value does not match that of the original declaration.",
  );
}

function notFound(kind: ResourceKind, vhost: Vhost, name: string): AmqpError {
  return new AmqpError("NOT_FOUND", `no ${describe(kind, { vhost: vhost.name, name })}`);
}

export function hasAllItsQueues(vhost: Vhost): boolean {
  return vhost.queues.size >= limitOf(vhost.record, "max-queues");
}
