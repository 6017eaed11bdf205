// A redeclare must ask for what exists. `resource` is the result of `describe`.

import { AmqpError } from "../../amqp/errors.ts";
import { type FieldTable, type FieldValue, fieldsEqual } from "../../amqp/field-table.ts";

export function checkSameProperty<Value>(resource: string, name: string, received: Value, current: Value): void {
  if (received !== current) throw inequivalent(resource, name, `'${received}'`, `'${current}'`);
}

export function checkSameArgument(resource: string, name: string, received: FieldTable, current: FieldTable): void {
  const [theirs, ours] = [received.get(name), current.get(name)];
  if (fieldsEqual(theirs, ours)) return;
  if (theirs !== undefined && ours !== undefined) {
    throw inequivalent(resource, name, `'${fieldText(theirs)}'`, `'${fieldText(ours)}'`);
  }
  throw inequivalent(resource, name, typedText(theirs), typedText(ours));
}

/** A value as reply texts show it. */
export function fieldText(field: FieldValue): string {
  switch (field.type) {
    case "void":
      return "undefined";
    case "decimal":
      return `{${field.scale},${field.digits}}`;
    case "array":
    case "table":
      return "[...]";
    default:
      return field.value.toString();
  }
}

function typedText(field: FieldValue | undefined): string {
  return field === undefined ? "none" : `the value '${fieldText(field)}' of type '${field.type}'`;
}

function inequivalent(resource: string, name: string, received: string, current: string): AmqpError {
  return new AmqpError(
    "PRECONDITION_FAILED",
    `inequivalent arg '${name}' for ${resource}: received ${received} but current is ${current}`,
  );
}
