// Field tables and message properties as the HTTP API, definitions files and the commands write them. JSON has fewer
// types than AMQP, so the widths of numbers are lost.
import { AmqpError } from "./errors.ts";
import { ExactInteger } from "./exact-json.ts";
import { booleanField, type FieldTable, type FieldValue, tableField, textField } from "./field-table.ts";
import { FIELD_NESTING_MAX } from "./field-table-codec.ts";
import { SHORT_STRING_MAX_BYTES } from "./frames.ts";
import { PropertyList } from "./property-list.ts";
import { losslessText } from "./wire-reader.ts";

export type JsonTable = Readonly<Record<string, unknown>>;

/** The properties that are text, and those that are one byte, by their names in JSON. */
export const TEXT_PROPERTIES = {
  content_type: "contentType",
  content_encoding: "contentEncoding",
  correlation_id: "correlationId",
  reply_to: "replyTo",
  expiration: "expiration",
  message_id: "messageId",
  type: "type",
  user_id: "userId",
  app_id: "appId",
  cluster_id: "clusterId",
} as const;
export const OCTET_PROPERTIES = { delivery_mode: "deliveryMode", priority: "priority" } as const;

/** Properties under their names in JSON, with values that have been checked for their types. */
export type NamedProperties = Partial<
  Record<keyof typeof TEXT_PROPERTIES, string> &
    Record<keyof typeof OCTET_PROPERTIES, number> & { timestamp: bigint; headers: FieldTable }
>;

/** An absent property is undefined. */
export function propertiesToJson(list: PropertyList): JsonTable {
  const { values } = list;
  const timestamp = values.get("timestamp");
  return {
    ...Object.fromEntries(entriesOf(TEXT_PROPERTIES).map(([name, key]) => [name, list.text(key)?.toString()])),
    ...Object.fromEntries(entriesOf(OCTET_PROPERTIES).map(([name, key]) => [name, values.get(key)?.[0]])),
    timestamp: timestamp && ExactInteger.of(timestamp.readBigUInt64BE()),
    headers: values.has("headers") ? tableToJson(list.headers) : undefined,
  };
}

export function propertiesFromJson(given: NamedProperties): PropertyList {
  const list = new PropertyList();
  for (const [name, key] of entriesOf(TEXT_PROPERTIES)) {
    const text = given[name];
    if (text === undefined) continue;
    if (Buffer.byteLength(text) > SHORT_STRING_MAX_BYTES) {
      throw unfit(`${name} is longer than ${SHORT_STRING_MAX_BYTES} bytes: '${text}'`);
    }
    list.setText(key, text);
  }
  for (const [name, key] of entriesOf(OCTET_PROPERTIES)) {
    if (given[name] !== undefined) list.values.set(key, Buffer.of(given[name]));
  }
  if (given.timestamp !== undefined) list.setTimestamp(given.timestamp);
  if (given.headers) list.headers = given.headers;
  return list;
}

function entriesOf<Table extends object>(names: Table): [keyof Table & string, Table[keyof Table]][] {
  return Object.entries(names) as [keyof Table & string, Table[keyof Table]][];
}

export function tableToJson(table: FieldTable): JsonTable {
  return Object.fromEntries([...table].map(([name, field]) => [name, fieldToJson(field)]));
}

export function tableFromJson(json: object, depth: number = 1): FieldTable {
  return new Map(
    Object.entries(json).map(([name, value]) => {
      if (!isFieldName(name)) {
        throw unfit(`a field's name must be text of at most ${SHORT_STRING_MAX_BYTES} bytes`);
      }
      return [name, fieldFromJson(value, depth)];
    }),
  );
}

/** A name may hold lone surrogates only where they stand for bytes that are not UTF-8: see `losslessText`. */
function isFieldName(name: string): boolean {
  const bytes = Buffer.from(name, /\p{Surrogate}/u.test(name) ? "latin1" : "utf8");
  return bytes.length <= SHORT_STRING_MAX_BYTES && losslessText(bytes) === name;
}

function fieldToJson(field: FieldValue): unknown {
  switch (field.type) {
    case "void":
      return null;
    case "decimal":
      return field.digits / 10 ** field.scale;
    case "long":
    case "timestamp":
      return ExactInteger.of(field.value);
    case "longstr":
    case "binary":
      return field.value.toString();
    case "array":
      return field.value.map(fieldToJson);
    case "table":
      return tableToJson(field.value);
    default:
      return field.value;
  }
}

function fieldFromJson(value: unknown, depth: number): FieldValue {
  if (typeof value === "string") return textField(value);
  if (typeof value === "boolean") return booleanField(value);
  if (typeof value === "number") return numberField(value);
  if (value instanceof ExactInteger) return longField(value.value);
  if (typeof value !== "object" || value === null) return { type: "void" };
  if (depth >= FIELD_NESTING_MAX) throw unfit(`fields are nested more than ${FIELD_NESTING_MAX} deep`);
  return Array.isArray(value)
    ? { type: "array", value: value.map((item) => fieldFromJson(item, depth + 1)) }
    : tableField(tableFromJson(value, depth + 1));
}

/** Integers from 2^63 up become timestamps, since that is the only unsigned type of 64 bits in a field table. */
function longField(value: bigint): FieldValue {
  return { type: value < 2n ** 63n ? "long" : "timestamp", value };
}

function numberField(value: number): FieldValue {
  return Number.isSafeInteger(value) ? { type: "long", value: BigInt(value) } : { type: "double", value };
}

function unfit(reason: string): AmqpError {
  return new AmqpError("PRECONDITION_FAILED", reason);
}
