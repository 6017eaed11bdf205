// RabbitMQ's JSON for each kind of object, as definitions and request bodies have it. Its tools write some values in
// several ways, and add fields that mean nothing here.
import { z } from "zod";
import { AmqpError } from "../../amqp/errors.ts";
import { tableFromJson } from "../../amqp/field-json.ts";
import { textField } from "../../amqp/field-table.ts";
import { FIELD_NESTING_MAX } from "../../amqp/field-table-codec.ts";
import type { DeclareExchange, DeclareQueue } from "../../catalog/commands.ts";
import { HASH_ALGORITHMS } from "../../catalog/passwords.ts";
import { POLICY_TARGETS, QUEUE_TYPES } from "../../catalog/records.ts";
import { isDeeperThan } from "./json.ts";

export const HASH_PREFIX = "rabbit_password_hashing_";

export const flag = z.union([z.boolean(), z.stringbool()], "must be true or false");
export const whole = z.union(
  [
    z.int(),
    z
      .string()
      .regex(/^-?\d+$/)
      .transform(Number),
  ],
  "must be a whole number",
);

/** Erlang writes an empty object as `[]`, and sometimes a full one as pairs. */
export function objectOf<T>(schema: z.ZodType<T>): z.ZodType<T> {
  const arePairs = (given: unknown): given is [string, unknown][] =>
    Array.isArray(given) && given.every((pair) => Array.isArray(pair) && typeof pair[0] === "string");
  return z.preprocess((given) => (arePairs(given) ? Object.fromEntries(given) : (given ?? {})), schema);
}

export const table = objectOf(z.record(z.string(), z.unknown())).transform((json, context) => {
  try {
    return tableFromJson(json);
  } catch (error) {
    if (!(error instanceof AmqpError)) throw error;
    context.addIssue(error.explanation);
    return z.NEVER;
  }
});

export const limits = objectOf(z.record(z.string(), whole));

const tags = z
  .union([z.string().transform((list) => list.split(",")), z.array(z.string())], "must be a list of words")
  .transform((words) => words.map((word) => word.trim()).filter((word) => word !== ""));

const queueType = z.preprocess(
  (given) => (!given || given === "undefined" ? undefined : String(given).replace(/^rabbit_(.*)_queue$/, "$1")),
  z.enum(QUEUE_TYPES).optional(),
);

export const userShape = z.object({
  password: z.string().nullish(),
  password_hash: z.string().nullish(),
  hashing_algorithm: z.preprocess(
    (given) => (given ? String(given).replace(HASH_PREFIX, "") : undefined),
    z.enum(HASH_ALGORITHMS).optional(),
  ),
  tags: tags.optional(),
  limits: limits.optional(),
});

const metadata = z.object({
  description: z.string().nullish(),
  tags: tags.optional(),
  default_queue_type: queueType,
  protected_from_deletion: flag.nullish(),
});

export const vhostShape = metadata.extend({ metadata: objectOf(metadata), limits: limits.optional() });

export const permissionShape = z.object({ configure: z.string(), write: z.string(), read: z.string() });

export const topicPermissionShape = z.object({ exchange: z.string(), write: z.string(), read: z.string() });

export const policyShape = z.object({
  pattern: z.string(),
  "apply-to": z.enum(POLICY_TARGETS).default("all"),
  priority: whole.default(0),
  // The catalog checks each key and its value.
  definition: objectOf(z.record(z.string(), z.custom<string | number>())),
});

export const parameterShape = z.object({
  value: z
    .unknown()
    .refine((value) => value !== undefined, "is missing")
    .refine((value) => !isDeeperThan(FIELD_NESTING_MAX, value), `is nested more than ${FIELD_NESTING_MAX} deep`),
});

export const exchangeShape = z.object({
  type: z.string(),
  durable: flag.default(false),
  auto_delete: flag.default(false),
  internal: flag.default(false),
  arguments: table,
});

export const queueShape = z.object({
  type: queueType,
  durable: flag.default(false),
  auto_delete: flag.default(false),
  arguments: table,
});

export const bindingShape = z.object({ routing_key: z.string().default(""), arguments: table });

export function exchangeTraits(json: z.output<typeof exchangeShape>): Omit<DeclareExchange, "kind" | "vhost" | "name"> {
  const { type, durable, auto_delete: autoDelete, internal } = json;
  return { type, durable, autoDelete, internal, arguments: json.arguments };
}

export function queueTraits(
  json: z.output<typeof queueShape>,
): Pick<DeclareQueue, "durable" | "autoDelete" | "arguments"> {
  const { type, durable, auto_delete: autoDelete, arguments: given } = json;
  const typed = new Map(type ? [["x-queue-type", textField(type)], ...given] : given);
  return { durable, autoDelete, arguments: typed };
}
