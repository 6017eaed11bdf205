// Converts between the values of AMQP 1.0 and the fields of AMQP 0-9-1. Each has a counterpart in the other.
import { isUtf8 } from "node:buffer";
import { type FieldTable, type FieldValue, textField } from "../../amqp/field-table.ts";
import { SHORT_STRING_MAX_BYTES } from "../../amqp/frames.ts";
import { decimalField, decimalValue } from "./decimal.ts";
import { urnOfUuid } from "./uuid.ts";
import { type AmqpValue, type MapEntry, NULL_VALUE, textOfValue } from "./value.ts";

/** The type of the keys of a map that is made from a table: symbols in annotations, and strings elsewhere. */
export type KeyType = "string" | "symbol";

const FIELD_TYPES = {
  byte: "byte",
  ubyte: "unsignedbyte",
  short: "short",
  ushort: "unsignedshort",
  int: "signedint",
  uint: "unsignedint",
  float: "float",
  double: "double",
} as const;

const VALUE_TYPES = Object.fromEntries(Object.entries(FIELD_TYPES).map(([value, field]) => [field, value])) as {
  readonly [Type in keyof typeof FIELD_TYPES as (typeof FIELD_TYPES)[Type]]: Type;
};

const LONG_MAX = 2n ** 63n - 1n;
const MS_PER_SECOND = 1000n;
const LONE_SURROGATE = /\p{Surrogate}/u;

export function fieldOfValue(value: AmqpValue): FieldValue {
  switch (value.type) {
    case "null":
      return { type: "void" };
    case "boolean":
      return { type: "bool", value: value.value };
    case "long":
    case "ulong":
      return value.value > LONG_MAX ? textField(String(value.value)) : { type: "long", value: value.value };
    case "timestamp":
      // A timestamp of AMQP 0-9-1 cannot be before 1970.
      return { type: value.value < 0n ? "long" : "timestamp", value: value.value / MS_PER_SECOND };
    case "decimal32":
    case "decimal64":
    case "decimal128":
      return decimalField(value.value);
    case "char":
      return textField(String.fromCodePoint(value.value));
    case "uuid":
      return textField(urnOfUuid(value.value));
    case "binary":
      return { type: "binary", value: value.value };
    case "string":
    case "symbol":
      return textField(value.value);
    case "list":
    case "array":
      return { type: "array", value: value.value.map(fieldOfValue) };
    case "map":
      return { type: "table", value: tableOfEntries(value.value) };
    case "described":
      return fieldOfValue(value.value);
    default:
      return { type: FIELD_TYPES[value.type], value: value.value };
  }
}

/** An entry is left out if its key is not text that fits a field's name. Of two with the same key, the first counts. */
export function tableOfEntries(entries: readonly MapEntry[]): FieldTable {
  const table: FieldTable = new Map();
  for (const [key, value] of entries) {
    const name = textOfValue(key);
    if (name === undefined || Buffer.byteLength(name) > SHORT_STRING_MAX_BYTES || table.has(name)) continue;
    table.set(name, fieldOfValue(value));
  }
  return table;
}

export function valueOfField(field: FieldValue, keyType: KeyType): AmqpValue {
  switch (field.type) {
    case "void":
      return NULL_VALUE;
    case "bool":
      return { type: "boolean", value: field.value };
    case "long":
      return { type: "long", value: field.value };
    case "timestamp": {
      const ms = field.value * MS_PER_SECOND;
      return ms > LONG_MAX ? { type: "ulong", value: field.value } : { type: "timestamp", value: ms };
    }
    case "decimal":
      return decimalValue(field.scale, field.digits);
    case "longstr":
    case "binary":
      return field.type === "longstr" && isUtf8(field.value)
        ? { type: "string", value: field.value.toString() }
        : { type: "binary", value: field.value };
    case "array":
      return { type: "list", value: field.value.map((item) => valueOfField(item, keyType)) };
    case "table":
      return { type: "map", value: entriesOfTable(field.value, keyType) };
    default:
      return { type: VALUE_TYPES[field.type], value: field.value };
  }
}

/** A field whose name is not UTF-8 is left out. */
export function entriesOfTable(table: FieldTable, keyType: KeyType): MapEntry[] {
  return [...table]
    .filter(([name]) => !LONE_SURROGATE.test(name))
    .map(([name, field]) => [{ type: keyType, value: name }, valueOfField(field, keyType)]);
}
