import type { FieldTable } from "../field-table.ts";
import type { MethodOf } from "../methods.ts";
import type { AmqpClient } from "./client.ts";

/** Declares a durable queue with these arguments. Without any it only looks, and a missing queue closes the channel. */
export function declareQueue(
  caller: Pick<AmqpClient, "call">,
  queue: string,
  queueArguments?: FieldTable,
): Promise<MethodOf<"queue.declare-ok">> {
  const flags = { passive: !queueArguments, durable: true, exclusive: false, autoDelete: false, noWait: false };
  const method = { name: "queue.declare", queue, ...flags, arguments: queueArguments ?? new Map() } as const;
  return caller.call(method, "queue.declare-ok");
}
