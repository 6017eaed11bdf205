import { losslessText } from "./wire-reader.ts";

export type FieldTable = Map<string, FieldValue>;

type SmallIntegerType = "byte" | "unsignedbyte" | "short" | "unsignedshort" | "signedint" | "unsignedint";

/** A value with its wire type. The types go by RabbitMQ's names, which appear in reply texts. */
export type FieldValue =
  | { readonly type: "bool"; readonly value: boolean }
  | { readonly type: SmallIntegerType | "float" | "double"; readonly value: number }
  | { readonly type: "long" | "timestamp"; readonly value: bigint }
  | { readonly type: "decimal"; readonly scale: number; readonly digits: number }
  | { readonly type: "longstr" | "binary"; readonly value: Buffer }
  | { readonly type: "array"; readonly value: FieldValue[] }
  | { readonly type: "table"; readonly value: FieldTable }
  | { readonly type: "void" };

export function textField(text: string): FieldValue {
  return { type: "longstr", value: Buffer.from(text) };
}

export function booleanField(value: boolean): FieldValue {
  return { type: "bool", value };
}

export function tableField(value: FieldTable): FieldValue {
  return { type: "table", value };
}

export function asText(field: FieldValue | undefined): string | undefined {
  return field?.type === "longstr" ? losslessText(field.value) : undefined;
}

export function asBoolean(field: FieldValue | undefined): boolean | undefined {
  return field?.type === "bool" ? field.value : undefined;
}

export function asTable(field: FieldValue | undefined): FieldTable | undefined {
  return field?.type === "table" ? field.value : undefined;
}

/** An integer of any width. Beyond 2^53 it is rounded. */
export function asInteger(field: FieldValue | undefined): number | undefined {
  const integer = exactInteger(field);
  return integer === undefined ? undefined : Number(integer);
}

/** An integer of any width, or a float. */
export function asNumber(field: FieldValue | undefined): number | undefined {
  return field?.type === "float" || field?.type === "double" ? field.value : asInteger(field);
}

export function exactInteger(field: FieldValue | undefined): bigint | undefined {
  switch (field?.type) {
    case "byte":
    case "unsignedbyte":
    case "short":
    case "unsignedshort":
    case "signedint":
    case "unsignedint":
    case "long":
      return BigInt(field.value);
    default:
      return undefined;
  }
}

/**
 * Whether two values mean the same. The width of a number is ignored, since each client library picks its own, and so
 * is the order of a table's entries.
 */
export function fieldsEqual(a: FieldValue | undefined, b: FieldValue | undefined): boolean {
  if (a === undefined || b === undefined) return a === b;
  switch (a.type) {
    case "void":
      return b.type === "void";
    case "bool":
    case "timestamp":
      return b.type === a.type && a.value === b.value;
    case "float":
    case "double":
      return (b.type === "float" || b.type === "double") && (a.value === b.value || Object.is(a.value, b.value));
    case "decimal":
      return b.type === "decimal" && a.scale === b.scale && a.digits === b.digits;
    case "longstr":
    case "binary":
      return b.type === a.type && a.value.equals(b.value);
    case "array":
      return b.type === "array" && arraysEqual(a.value, b.value);
    case "table":
      return b.type === "table" && tablesEqual(a.value, b.value);
    default:
      return exactInteger(a) === exactInteger(b);
  }
}

function arraysEqual(a: FieldValue[], b: FieldValue[]): boolean {
  return a.length === b.length && a.every((field, index) => fieldsEqual(field, b[index]));
}

function tablesEqual(a: FieldTable, b: FieldTable): boolean {
  return a.size === b.size && [...a].every(([name, field]) => fieldsEqual(field, b.get(name)));
}
