// How commands and records are stored: as JSON, with `arguments` as base64 of its wire bytes, which keeps every type.

import { stringifyExactly, withExactIntegers } from "../amqp/exact-json.ts";
import type { FieldTable } from "../amqp/field-table.ts";
import { decodeBareTable, encodeBareTable } from "../amqp/field-table-codec.ts";
import { OperatorError } from "../platform/operator-error.ts";

/** These hold any JSON that a user gave, which may have integers of 64 bits. */
const EXACT_KINDS: readonly string[] = ["put-parameter", "parameter", "put-shovel", "shovel"];

export function encodeStored(value: { kind: string; arguments?: FieldTable }): string {
  if (EXACT_KINDS.includes(value.kind)) return stringifyExactly(value);
  return JSON.stringify({
    ...value,
    arguments: value.arguments && encodeArguments(value.arguments),
  });
}

/**
 * The log's checksums vouch for the shape of a value, so only its kind is checked. A change that older versions cannot
 * ignore takes a new kind: they then stop here, where going on would make them differ from their peers.
 */
export function decodeStored<Value extends { kind: string }>(json: string, kinds: Record<Value["kind"], true>): Value {
  const value = JSON.parse(json);
  if (!Object.hasOwn(kinds, value.kind)) {
    throw new OperatorError(
      `the catalog holds a '${value.kind}', which a newer version of Weir wrote: upgrade this node`,
    );
  }
  if (EXACT_KINDS.includes(value.kind)) return withExactIntegers(value, json) as Value;
  if (value.arguments !== undefined) value.arguments = decodeArguments(value.arguments);
  return value;
}

export function encodeArguments(table: FieldTable): string {
  return table.size === 0 ? "" : encodeBareTable(table).toString("base64");
}

export function decodeArguments(text: string): FieldTable {
  return text === "" ? new Map() : decodeBareTable(Buffer.from(text, "base64"));
}
