// Field tables as the HTTP API and definitions files write them. JSON has fewer types, so widths are lost.
import { AmqpError } from "./errors.ts";
import { ExactInteger } from "./exact-json.ts";
import { booleanField, type FieldTable, type FieldValue, tableField, textField } from "./field-table.ts";
import { FIELD_NESTING_MAX } from "./field-table-codec.ts";
import { SHORT_STRING_MAX_BYTES } from "./frames.ts";
import { losslessText } from "./wire-reader.ts";

export type JsonTable = Readonly<Record<string, unknown>>;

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

/** Lone surrogates pass only as they stand for the bytes of a name that is not UTF-8. */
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

/** Only a timestamp has room for the upper half of the unsigned integers. */
function longField(value: bigint): FieldValue {
  return { type: value < 2n ** 63n ? "long" : "timestamp", value };
}

function numberField(value: number): FieldValue {
  return Number.isSafeInteger(value) ? { type: "long", value: BigInt(value) } : { type: "double", value };
}

function unfit(reason: string): AmqpError {
  return new AmqpError("PRECONDITION_FAILED", reason);
}
