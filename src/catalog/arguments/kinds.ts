// The kinds of value that a queue argument can have. Faults keep RabbitMQ's odd wording, because programs match on it.

import { AmqpError } from "../../amqp/errors.ts";
import {
  asBoolean,
  asInteger,
  asText,
  exactInteger,
  type FieldTable,
  type FieldValue,
} from "../../amqp/field-table.ts";
import { SHORT_STRING_MAX_BYTES } from "../../amqp/frames.ts";

/** A value comes as an AMQP field in a declare, and as JSON in a policy. A kind judges both. */
export interface ValueKind<T = unknown> {
  /** Returns what is wrong with a declared value, if anything. `all` are the queue's other arguments. */
  faultOf(field: FieldValue, all: FieldTable): string | undefined;
  read(field: FieldValue): T | undefined;
  acceptsJson(value: unknown): boolean;
  /** The words that follow "must be" when a policy's value is refused. */
  readonly expected: string;
}

export function wholeNumber(min: 0 | 1, max?: number, tooLarge: string = "value_too_large"): ValueKind<number> {
  return {
    ...integerBetween(min, max ?? Number.MAX_SAFE_INTEGER),
    faultOf(field) {
      const value = exactInteger(field);
      if (value === undefined) return `"expected integer, got ${field.type}"`;
      if (value < 0n) return `{value_negative,${value}}`;
      if (value < min) return "{value_zero,0}";
      return max !== undefined && value > max ? `{${tooLarge},${value}}` : undefined;
    },
  };
}

export const ANY_INTEGER: ValueKind<number> = unchecked(
  integerBetween(Number.MIN_SAFE_INTEGER, Number.MAX_SAFE_INTEGER),
);

export const FLAG: ValueKind<boolean> = {
  faultOf: (field) => (field.type === "bool" ? undefined : unacceptableType(field)),
  read: asBoolean,
  acceptsJson: (value) => typeof value === "boolean",
  expected: "true or false",
};

/** A name or a routing key, which must fit AMQP's short string. */
export const SHORT_TEXT: ValueKind<string> = {
  faultOf: textFault((text) => (isShort(text) ? undefined : `"longer than ${SHORT_STRING_MAX_BYTES} bytes"`)),
  read: asText,
  acceptsJson: (value) => typeof value === "string" && isShort(value),
  expected: `text of at most ${SHORT_STRING_MAX_BYTES} bytes`,
};

export function oneOf<const Word extends string>(
  words: readonly Word[],
  fault: (given: string) => string,
): ValueKind<Word> {
  const find = (given: unknown): Word | undefined => words.find((word) => word === given);
  return {
    faultOf: textFault((text) => (find(text) ? undefined : fault(text))),
    read: (field) => find(asText(field)),
    acceptsJson: (value) => find(value) !== undefined,
    expected: `one of ${words.join(", ")}`,
  };
}

export function oneOfNumbers(numbers: readonly number[], fault: (given: bigint) => string): ValueKind<number> {
  const count = wholeNumber(0);
  return {
    faultOf(field, all) {
      const value = exactInteger(field) ?? 0n;
      return count.faultOf(field, all) ?? (numbers.includes(Number(value)) ? undefined : fault(value));
    },
    read: asInteger,
    acceptsJson: (value) => numbers.includes(value as number),
    expected: `one of ${numbers.join(", ")}`,
  };
}

/** Lets a declare give any value, as RabbitMQ does for some arguments. A policy's value is still checked. */
export function unchecked<T>(kind: Omit<ValueKind<T>, "faultOf">): ValueKind<T> {
  return { ...kind, faultOf: () => undefined };
}

/** Makes it a fault to declare a text without the argument `needed`. */
export function requiring(needed: string, fault: string, kind: ValueKind<string>): ValueKind<string> {
  return {
    ...kind,
    faultOf: (field, all) => (all.has(needed) || asText(field) === undefined ? kind.faultOf(field, all) : fault),
  };
}

/** Checks an argument that names an exchange, which need not exist yet. `resource` is the result of `describe`. */
export function checkNamesExchange(resource: string, name: string, all: FieldTable): void {
  const field = all.get(name);
  if (field !== undefined && field.type !== "longstr") {
    throw new AmqpError("PRECONDITION_FAILED", `invalid type '${field.type}' for arg '${name}' in ${resource}`);
  }
}

function integerBetween(min: number, max: number): Omit<ValueKind<number>, "faultOf"> {
  return {
    read: asInteger,
    acceptsJson: (value) => Number.isInteger(value) && (value as number) >= min && (value as number) <= max,
    expected: `a whole number from ${min} to ${max}`,
  };
}

function textFault(faultOf: (text: string) => string | undefined): ValueKind["faultOf"] {
  return (field) => {
    const text = asText(field);
    return text === undefined ? unacceptableType(field) : faultOf(text);
  };
}

function isShort(text: string): boolean {
  return Buffer.byteLength(text) <= SHORT_STRING_MAX_BYTES;
}

function unacceptableType(field: FieldValue): string {
  return `{unacceptable_type,${field.type}}`;
}
