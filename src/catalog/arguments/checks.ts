// The parts that argument rules are made of. Faults keep RabbitMQ's odd wording, because programs match on it.

import { AmqpError } from "../../amqp/errors.ts";
import { asText, exactInteger, type FieldTable, type FieldValue } from "../../amqp/field-table.ts";

/** Returns what is wrong with a value, if anything. */
export type ArgumentCheck = (field: FieldValue, all: FieldTable) => string | undefined;

export const anything: ArgumentCheck = () => undefined;

export const boolean: ArgumentCheck = (field) => (field.type === "bool" ? undefined : unacceptableType(field));

/** A whole number that is not negative, and in which `faultOf` finds nothing. */
export function count(faultOf?: (value: bigint) => string | undefined): ArgumentCheck {
  return (field) => {
    const value = exactInteger(field);
    if (value === undefined) return `"expected integer, got ${field.type}"`;
    return value < 0n ? `{value_negative,${value}}` : faultOf?.(value);
  };
}

export function text(faultOf: (value: string, all: FieldTable) => string | undefined): ArgumentCheck {
  return (field, all) => {
    const value = asText(field);
    return value === undefined ? unacceptableType(field) : faultOf(value, all);
  };
}

export function oneOf(choices: readonly string[], fault: (value: string) => string): ArgumentCheck {
  return text((value) => (choices.includes(value) ? undefined : fault(value)));
}

/** An argument that names an exchange, which need not exist yet. `resource` is the result of `describe`. */
export function checkNamesExchange(resource: string, name: string, all: FieldTable): void {
  const field = all.get(name);
  if (field !== undefined && field.type !== "longstr") {
    throw new AmqpError("PRECONDITION_FAILED", `invalid type '${field.type}' for arg '${name}' in ${resource}`);
  }
}

function unacceptableType(field: FieldValue): string {
  return `{unacceptable_type,${field.type}}`;
}
