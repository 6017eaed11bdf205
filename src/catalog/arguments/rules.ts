import { asBoolean, asInteger, asText, type FieldTable } from "../../amqp/field-table.ts";
import type { QueueRules } from "../../queue/rules.ts";
import { QUORUM_MAX_PRIORITY } from "../../queue/state/priorities.ts";
import type { QueueType } from "../records.ts";
import { OVERFLOWS } from "./declare.ts";

const UNLIMITED = Number.POSITIVE_INFINITY;
/** RabbitMQ's default. Here it holds only where a message that reaches it has somewhere to go. */
const DEFAULT_DELIVERY_LIMIT = 20;

/** `given` are a queue's arguments, with its policies merged in. */
export function rulesOf(type: QueueType, given: FieldTable): QueueRules {
  const integer = (name: string): number | undefined => asInteger(given.get(name));
  const text = (name: string): string | undefined => asText(given.get(name));
  const exchange = text("x-dead-letter-exchange");
  const deliveryLimit = integer("x-delivery-limit") ?? (exchange === undefined ? UNLIMITED : DEFAULT_DELIVERY_LIMIT);
  const consumerTimeoutMs = integer("x-consumer-timeout") ?? 0;
  return {
    limit: {
      maxMessages: integer("x-max-length") ?? UNLIMITED,
      maxBytes: integer("x-max-length-bytes") ?? UNLIMITED,
      overflow: OVERFLOWS.find((known) => known === text("x-overflow")) ?? "drop-head",
    },
    messageTtlMs: integer("x-message-ttl") ?? UNLIMITED,
    expiresMs: integer("x-expires") ?? UNLIMITED,
    deadLetter:
      exchange === undefined
        ? undefined
        : {
            exchange,
            routingKey: text("x-dead-letter-routing-key"),
            waitsForRoute: text("x-dead-letter-strategy") === "at-least-once",
          },
    deliveryLimit: type === "classic" ? undefined : deliveryLimit < 0 ? UNLIMITED : deliveryLimit,
    maxPriority: type === "classic" ? (integer("x-max-priority") ?? 0) : QUORUM_MAX_PRIORITY,
    isSingleActive: asBoolean(given.get("x-single-active-consumer")) ?? false,
    consumerTimeoutMs: consumerTimeoutMs > 0 ? consumerTimeoutMs : undefined,
  };
}
