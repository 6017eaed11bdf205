// The keys that the forms suggest. Any other may be typed, and the broker says whether it takes it.
import type { KnownKeys } from "./table-field.tsx";

/** A queue takes these from a policy, and as arguments with "x-" before them. */
const QUEUE_RULES: KnownKeys = {
  "message-ttl": "number",
  expires: "number",
  "max-length": "number",
  "max-length-bytes": "number",
  overflow: "text",
  "dead-letter-exchange": "text",
  "dead-letter-routing-key": "text",
  "dead-letter-strategy": "text",
  "delivery-limit": "number",
  "delayed-retry-type": "text",
  "delayed-retry-min": "number",
  "delayed-retry-max": "number",
  "delayed-retry-multiplier": "number",
  "delivery-rate": "number",
  "group-header": "text",
  "group-limit": "number",
  "message-deduplication": "boolean",
  "cache-ttl": "number",
  "cache-size": "number",
  "consumer-timeout": "number",
};

const EXCHANGE_RULES: KnownKeys = { "alternate-exchange": "text" };

export const EXCHANGE_ARGUMENTS: KnownKeys = {
  ...EXCHANGE_RULES,
  "x-delayed-type": "text",
  "hash-header": "text",
  "hash-property": "text",
};
export const POLICY_KEYS: KnownKeys = { ...QUEUE_RULES, ...EXCHANGE_RULES };
export const QUEUE_ARGUMENTS: KnownKeys = {
  ...Object.fromEntries(Object.entries(QUEUE_RULES).map(([key, type]) => [`x-${key}`, type])),
  "x-max-priority": "number",
  "x-single-active-consumer": "boolean",
  "x-quorum-initial-group-size": "number",
};

export const MESSAGE_PROPERTIES: KnownKeys = {
  content_type: "text",
  content_encoding: "text",
  priority: "number",
  correlation_id: "text",
  reply_to: "text",
  expiration: "text",
  message_id: "text",
  timestamp: "number",
  type: "text",
  app_id: "text",
};
