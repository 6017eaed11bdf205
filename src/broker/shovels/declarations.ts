// What a shovel declares at its two ends, each time that it connects.
import { createHash } from "node:crypto";
import type { AmqpClient } from "../../amqp/client/client.ts";
import { NOT_FOUND, replyCode } from "../../amqp/client/errors.ts";
import { declareQueue } from "../../amqp/client/queues.ts";
import { type FieldTable, type FieldValue, textField } from "../../amqp/field-table.ts";
import { DEFAULT_EXCHANGE } from "../../catalog/names.ts";
import type { ShovelRecord } from "../../catalog/records.ts";
import type { ShovelParameters } from "./parameters.ts";

const WEEK_MS = 7 * 24 * 60 * 60 * 1000;
const NO_ARGUMENTS: FieldTable = new Map();
/** Replicated, so that it outlives a node. It expires in case the shovel is deleted while it cannot reach its source. */
const OWN_QUEUE_ARGUMENTS: readonly [string, FieldValue][] = [
  ["x-queue-type", textField("quorum")],
  ["x-expires", { type: "long", value: BigInt(WEEK_MS) }],
];

/**
 * The queue that a shovel binds to its `src-exchange`, if it has one. It is durable and its name is the same on every
 * node, so that it collects messages while the shovel is away, and the next run finds them.
 */
export function ownQueueOf(clusterId: string, { vhost, name, value }: ShovelRecord): string | undefined {
  if (value["src-exchange"] === undefined) return undefined;
  const identity = JSON.stringify([clusterId, vhost, name, value["src-exchange"], value["src-exchange-key"] ?? ""]);
  const readable = name.replace(/[^\w.-]/g, "_").slice(0, 100);
  return `shovel.${readable}.${createHash("sha256").update(identity).digest("hex").slice(0, 12)}`;
}

/** Returns how many messages are ready in `queue`. */
export async function declareSource(client: AmqpClient, parameters: ShovelParameters, queue: string): Promise<number> {
  const { "src-exchange": exchange, "src-exchange-key": routingKey = "", "src-queue-args": given } = parameters;
  if (exchange === undefined) return ensureQueue(client, queue, parameters["src-predeclared"] ? undefined : given);
  await requireExchange(client, exchange);
  const readyCount = await ensureQueue(client, queue, new Map([...OWN_QUEUE_ARGUMENTS, ...given]));
  const binding = { queue, exchange, routingKey, arguments: NO_ARGUMENTS };
  await client.call({ name: "queue.bind", ...binding, noWait: false }, "queue.bind-ok");
  return readyCount;
}

export async function declareDestination(client: AmqpClient, parameters: ShovelParameters): Promise<void> {
  const { "dest-queue": queue, "dest-exchange": exchange, "dest-queue-args": given } = parameters;
  if (queue !== undefined) await ensureQueue(client, queue, parameters["dest-predeclared"] ? undefined : given);
  if (exchange !== undefined) await requireExchange(client, exchange);
}

/** Looks before it declares, because a declare fails on a queue that exists with other arguments. */
async function ensureQueue(client: AmqpClient, queue: string, argumentsIfMissing?: FieldTable): Promise<number> {
  try {
    return (await declareQueue(client, queue)).messageCount;
  } catch (error) {
    if (replyCode(error) !== NOT_FOUND || !argumentsIfMissing) throw error;
    await client.openChannel();
    return (await declareQueue(client, queue, argumentsIfMissing)).messageCount;
  }
}

async function requireExchange(client: AmqpClient, exchange: string): Promise<void> {
  if (exchange === DEFAULT_EXCHANGE) return;
  const flags = { passive: true, durable: false, autoDelete: false, internal: false, noWait: false };
  await client.call(
    { name: "exchange.declare", exchange, type: "direct", ...flags, arguments: NO_ARGUMENTS },
    "exchange.declare-ok",
  );
}
