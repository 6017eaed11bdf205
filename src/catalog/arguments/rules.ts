import type { FieldTable } from "../../amqp/field-table.ts";
import { MAX_KEYS } from "../../queue/deduplication/keys.ts";
import { MAX_DELAY_MS } from "../../queue/delays/headers.ts";
import type { RetryRule } from "../../queue/delays/retry.ts";
import type { DeadLetterRoute, DeduplicationRule, GroupRule, QueueRules } from "../../queue/rules.ts";
import { QUORUM_MAX_PRIORITY } from "../../queue/state/priorities.ts";
import { behaviourOf, type QueueType } from "../../queue/types.ts";
import { readArgument } from "./table.ts";

const UNLIMITED = Number.POSITIVE_INFINITY;
/** RabbitMQ's default. Here it holds only in a queue with a dead-letter exchange, so that no default drops a message. */
const DEFAULT_DELIVERY_LIMIT = 20;

/** Turns a queue's arguments, with its policies merged in, into the rules that the queue runs by. */
export function rulesOf(type: QueueType, given: FieldTable, delayedExchange?: string): QueueRules {
  const { countsFailedDeliveries, priorities } = behaviourOf({ type });
  const deadLetter = deadLetterRouteOf(given);
  const deliveryLimit = readArgument(given, "x-delivery-limit") ?? (deadLetter ? DEFAULT_DELIVERY_LIMIT : UNLIMITED);
  return {
    limit: {
      maxMessages: readArgument(given, "x-max-length") ?? UNLIMITED,
      maxBytes: readArgument(given, "x-max-length-bytes") ?? UNLIMITED,
      overflow: readArgument(given, "x-overflow") ?? "drop-head",
    },
    messageTtlMs: readArgument(given, "x-message-ttl") ?? UNLIMITED,
    expiresMs: readArgument(given, "x-expires") ?? UNLIMITED,
    deadLetter:
      delayedExchange === undefined
        ? deadLetter
        : { exchange: delayedExchange, routingKey: undefined, waitsForRoute: false },
    retry: retryRuleOf(given),
    delayedExchange,
    deliveryLimit: countsFailedDeliveries ? (deliveryLimit < 0 ? UNLIMITED : deliveryLimit) : undefined,
    deliveryRate: readArgument(given, "x-delivery-rate"),
    groups: groupRuleOf(given),
    deduplication: deduplicationRuleOf(given),
    maxPriority: priorities === "fixed" ? QUORUM_MAX_PRIORITY : (readArgument(given, "x-max-priority") ?? 0),
    isSingleActive: readArgument(given, "x-single-active-consumer") ?? false,
    consumerTimeoutMs: readArgument(given, "x-consumer-timeout"),
  };
}

function retryRuleOf(given: FieldTable): RetryRule | undefined {
  const minMs = readArgument(given, "x-delayed-retry-min");
  const type = readArgument(given, "x-delayed-retry-type") ?? "all";
  if (minMs === undefined || type === "disabled") return undefined;
  const multiplier = readArgument(given, "x-delayed-retry-multiplier");
  // A maximum below the minimum, which an argument and a policy can come to together, counts as the minimum.
  const isOpenEnded = multiplier !== undefined && !given.has("x-delayed-retry-max");
  const maxMs = readArgument(given, "x-delayed-retry-max") ?? (isOpenEnded ? MAX_DELAY_MS : minMs);
  return { type, minMs, maxMs, multiplier };
}

function groupRuleOf(given: FieldTable): GroupRule | undefined {
  const header = readArgument(given, "x-group-header");
  if (header === undefined) return undefined;
  return { header: Buffer.from(header), limit: readArgument(given, "x-group-limit") ?? UNLIMITED };
}

function deduplicationRuleOf(given: FieldTable): DeduplicationRule | undefined {
  if (!readArgument(given, "x-message-deduplication")) return undefined;
  const [ttlMs, maxKeys] = [readArgument(given, "x-cache-ttl"), readArgument(given, "x-cache-size")];
  const isWhileQueued = ttlMs === undefined && maxKeys === undefined;
  return { isWhileQueued, ttlMs: ttlMs ?? UNLIMITED, maxKeys: maxKeys ?? MAX_KEYS };
}

function deadLetterRouteOf(given: FieldTable): DeadLetterRoute | undefined {
  const exchange = readArgument(given, "x-dead-letter-exchange");
  if (exchange === undefined) return undefined;
  return {
    exchange,
    routingKey: readArgument(given, "x-dead-letter-routing-key"),
    waitsForRoute: readArgument(given, "x-dead-letter-strategy") === "at-least-once",
  };
}
