// Field tables as the HTTP API and definitions files write them. JSON has fewer types, so widths are lost.
import { AmqpError } from "./errors.ts";
import { booleanField, type FieldTable, type FieldValue, tableField, textField } from "./field-table.ts";
import { FIELD_NESTING_MAX } from "./field-table-codec.ts";
import { SHORT_STRING_MAX_BYTES } from "./frames.ts";

export type JsonTable = Readonly<Record<string, unknown>>;

export function tableToJson(table: FieldTable): JsonTable {
  return Object.fromEntries([...table].map(([name, field]) => [name, fieldToJson(field)]));
}

export function tableFromJson(json: object, depth: number = 1): FieldTable {
  return new Map(
    Object.entries(json).map(([name, value]) => {
      if (Buffer.byteLength(name) > SHORT_STRING_MAX_BYTES || /\p{Surrogate}/u.test(name)) {
        throw unfit(`a field's name must be text of at most ${SHORT_STRING_MAX_BYTES} bytes`);
      }
      return [name, fieldFromJson(value, depth)];
    }),
  );
}

function fieldToJson(field: FieldValue): unknown {
  switch (field.type) {
    case "void":
      return null;
    case "decimal":
      return field.digits / 10 ** field.scale;
    case "long":
    case "timestamp":
      return Number(field.value);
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
  if (typeof value !== "object" || value === null) return { type: "void" };
  if (depth >= FIELD_NESTING_MAX) throw unfit(`fields are nested more than ${FIELD_NESTING_MAX} deep`);
  return Array.isArray(value)
    ? { type: "array", value: value.map((item) => fieldFromJson(item, depth + 1)) }
    : tableField(tableFromJson(value, depth + 1));
}

function numberField(value: number): FieldValue {
  if (Number.isSafeInteger(value)) return { type: "long", value: BigInt(value) };
  if (Number.isInteger(value)) throw unfit(`a whole number must be within 2^53 to be read exactly, unlike ${value}`);
  return { type: "double", value };
}

function unfit(reason: string): AmqpError {
  return new AmqpError("PRECONDITION_FAILED", reason);
}
