// What a policy may say, to which queues, and who wins when two sources set the same key.

import { type AmqpError, refusal } from "../../amqp/errors.ts";
import { asBoolean, asNumber, asText, type FieldTable, type FieldValue, textField } from "../../amqp/field-table.ts";
import type { QueueType } from "../../queue/types.ts";
import { SHORT_TEXT } from "../arguments/kinds.ts";
import { retryFaultOf } from "../arguments/retry.ts";
import { isTakenBy, QUEUE_ARGUMENTS, type QueueArgument } from "../arguments/table.ts";
import { ALTERNATE_EXCHANGE, type Policy, type PolicyDefinition, type QueueRecord } from "../records.ts";

type PolicyValue = PolicyDefinition[string];

/** The one key that is for exchanges. Every other is the name of a queue argument without its `x-`. */
const EXCHANGE_KEY: QueueArgument = { kind: SHORT_TEXT, policy: {} };

function argumentOf(key: string): QueueArgument | undefined {
  return key === ALTERNATE_EXCHANGE ? EXCHANGE_KEY : QUEUE_ARGUMENTS.get(`x-${key}`);
}

export function checkDefinition({ name, definition, isOperator }: Policy): void {
  const refuse = (problem: string): AmqpError =>
    refusal(`invalid ${isOperator ? "operator " : ""}policy '${name}': ${problem}`);
  if (Object.keys(definition).length === 0) throw refuse("its definition is empty");
  for (const [key, value] of Object.entries(definition)) {
    const argument = argumentOf(key);
    if (key.startsWith("ha-")) throw refuse(`'${key}' is for mirrored queues, which quorum queues replace`);
    if (!argument?.policy || (isOperator && !argument.policy.isForOperators)) {
      throw refuse(`'${key}' is not a recognised setting`);
    }
    const { kind } = argument;
    if (!kind.acceptsJson(value)) throw refuse(`'${key}' must be ${kind.expected}, not ${JSON.stringify(value)}`);
  }
  const fault = retryFaultOf(definition);
  if (fault !== undefined) throw refuse(fault);
}

/** The keys that a queue of this type does not take. A single one keeps the whole policy from applying to it. */
export function keysUnfitFor(type: QueueType, { definition }: Policy): string[] {
  return Object.keys(definition).filter((key) => {
    const argument = argumentOf(key);
    return argument && !argument.policy?.fitsEveryType && !isTakenBy(type, argument);
  });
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
    const isBeaten = argumentOf(key)?.policy?.beatsArgumentIn?.includes(queue.type);
    const own = isBeaten ? undefined : (asNumber(field) ?? asText(field) ?? asBoolean(field));
    const winner = stricterOf(key, value, own) ?? own ?? value;
    if (winner !== own) merged.set(`x-${key}`, fieldOf(winner));
  }
  return merged;
}

function stricterOf(key: string, a: PolicyValue, b: PolicyValue | undefined): number | undefined {
  return typeof a === "number" && typeof b === "number" ? argumentOf(key)?.policy?.stricter?.(a, b) : undefined;
}

function fieldOf(value: PolicyValue): FieldValue {
  if (typeof value === "boolean") return { type: "bool", value };
  if (typeof value === "string") return textField(value);
  return Number.isInteger(value) ? { type: "long", value: BigInt(value) } : { type: "double", value };
}
