// What a policy may say, to which queues, and who wins when two sources set the same key.

import { AmqpError } from "../../amqp/errors.ts";
import { TTL_MAX_MS } from "../../amqp/expiration.ts";
import { asInteger, asText, type FieldTable, type FieldValue, textField } from "../../amqp/field-table.ts";
import { SHORT_STRING_MAX_BYTES } from "../../amqp/frames.ts";
import { LEADER_LOCATORS, OVERFLOWS } from "../arguments/declare.ts";
import {
  ALTERNATE_EXCHANGE,
  type Policy,
  type PolicyDefinition,
  type QueueRecord,
  type QueueType,
} from "../records.ts";

type Value = PolicyDefinition[string];

interface Kind {
  /** The words that follow "must be". */
  readonly expected: string;
  readonly accepts: (value: unknown) => boolean;
}

interface Key extends Kind {
  /** A policy with this key passes over queues of the other type, as a whole. */
  readonly onlyFor?: QueueType;
  readonly isForOperators?: boolean;
  /** Of two numbers, the one that counts. Without it, an argument beats a policy and an operator's beats a user's. */
  readonly stricter?: (a: number, b: number) => number;
}

const whole = (min: number, max: number = Number.MAX_SAFE_INTEGER): Kind => ({
  expected: `a whole number from ${min} to ${max}`,
  accepts: (value) => Number.isInteger(value) && (value as number) >= min && (value as number) <= max,
});
const oneOf = (...choices: Value[]): Kind => ({
  expected: `one of ${choices.join(", ")}`,
  accepts: (value) => choices.includes(value as Value),
});
const NAME: Kind = {
  expected: `text of at most ${SHORT_STRING_MAX_BYTES} bytes`,
  accepts: (value) => typeof value === "string" && Buffer.byteLength(value) <= SHORT_STRING_MAX_BYTES,
};
const LIMIT = { isForOperators: true, stricter: Math.min };

const KEYS: ReadonlyMap<string, Key> = new Map(
  Object.entries<Key>({
    [ALTERNATE_EXCHANGE]: NAME,
    "dead-letter-exchange": NAME,
    "dead-letter-routing-key": NAME,
    "dead-letter-strategy": { ...oneOf("at-most-once", "at-least-once"), onlyFor: "quorum" },
    "message-ttl": { ...whole(0, Number(TTL_MAX_MS)), ...LIMIT },
    expires: { ...whole(1, Number(TTL_MAX_MS)), ...LIMIT },
    "max-length": { ...whole(0), ...LIMIT },
    "max-length-bytes": { ...whole(0), ...LIMIT },
    "max-in-memory-length": { ...whole(0), ...LIMIT, onlyFor: "quorum" },
    "max-in-memory-bytes": { ...whole(0), ...LIMIT, onlyFor: "quorum" },
    overflow: { ...oneOf(...OVERFLOWS), isForOperators: true },
    "delivery-limit": {
      ...whole(Number.MIN_SAFE_INTEGER),
      onlyFor: "quorum",
      isForOperators: true,
      // A negative limit means none.
      stricter: (a, b) => (a < 0 || b < 0 ? Math.max(a, b) : Math.min(a, b)),
    },
    "consumer-timeout": { ...whole(1), stricter: Math.min },
    "queue-mode": { ...oneOf("default", "lazy"), onlyFor: "classic" },
    "queue-version": { ...oneOf(1, 2), isForOperators: true },
    "queue-leader-locator": oneOf(...LEADER_LOCATORS),
    "queue-master-locator": {
      ...oneOf("client-local", "balanced", "random", "min-masters"),
      onlyFor: "classic",
      isForOperators: true,
    },
    "target-group-size": { ...whole(1), onlyFor: "quorum", isForOperators: true, stricter: Math.max },
  }),
);

export function checkDefinition({ name, definition, isOperator }: Policy): void {
  const refuse = (problem: string): AmqpError =>
    new AmqpError("PRECONDITION_FAILED", `invalid ${isOperator ? "operator " : ""}policy '${name}': ${problem}`);
  if (Object.keys(definition).length === 0) throw refuse("its definition is empty");
  for (const [key, value] of Object.entries(definition)) {
    const rule = KEYS.get(key);
    if (key.startsWith("ha-")) throw refuse(`'${key}' is for mirrored queues, which quorum queues replace`);
    if (!rule || (isOperator && !rule.isForOperators)) throw refuse(`'${key}' is not a recognised setting`);
    if (!rule.accepts(value)) throw refuse(`'${key}' must be ${rule.expected}, not ${JSON.stringify(value)}`);
  }
}

/** The keys that make the policy pass over a queue of this type. */
export function keysUnfitFor(type: QueueType, { definition }: Policy): string[] {
  return Object.keys(definition).filter((key) => (KEYS.get(key)?.onlyFor ?? type) !== type);
}

/** What a policy and an operator policy say together. */
export function mergeDefinitions(
  policy: PolicyDefinition = {},
  operatorPolicy: PolicyDefinition = {},
): PolicyDefinition {
  const merged = { ...policy };
  for (const [key, value] of Object.entries(operatorPolicy)) merged[key] = stricterOf(key, value, policy[key]) ?? value;
  return merged;
}

export function mergeIntoArguments(queue: QueueRecord, definition: PolicyDefinition): FieldTable {
  const merged = new Map(queue.arguments);
  for (const [key, value] of Object.entries(definition)) {
    if (key === ALTERNATE_EXCHANGE) continue;
    const field = queue.arguments.get(`x-${key}`);
    // RabbitMQ's one exception.
    const own = key === "overflow" && queue.type === "quorum" ? undefined : (asInteger(field) ?? asText(field));
    const winner = stricterOf(key, value, own) ?? own ?? value;
    if (winner !== own) merged.set(`x-${key}`, fieldOf(winner));
  }
  return merged;
}

function stricterOf(key: string, a: Value, b: Value | undefined): number | undefined {
  return typeof a === "number" && typeof b === "number" ? KEYS.get(key)?.stricter?.(a, b) : undefined;
}

function fieldOf(value: Value): FieldValue {
  return typeof value === "string" ? textField(value) : { type: "long", value: BigInt(value) };
}
