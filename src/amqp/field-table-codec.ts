import type { FieldTable, FieldValue } from "./field-table.ts";
import { WireReader } from "./wire-reader.ts";
import { WireWriter } from "./wire-writer.ts";

/** How deeply tables and arrays may be nested, counting the outermost. It bounds every recursion over them. */
export const FIELD_NESTING_MAX = 100;

/** The letter before each value. These are RabbitMQ's, which depart from the specification's. */
export const FIELD_TAGS = {
  bool: "t",
  byte: "b",
  unsignedbyte: "B",
  short: "s",
  unsignedshort: "u",
  signedint: "I",
  unsignedint: "i",
  long: "l",
  float: "f",
  double: "d",
  decimal: "D",
  timestamp: "T",
  longstr: "S",
  binary: "x",
  array: "A",
  table: "F",
  void: "V",
} as const satisfies Record<FieldValue["type"], string>;

/** The specification's letter for a long, which RabbitMQ reads and never writes. */
export const LONG_ALIAS_TAG = "L";

/** Decodes entries that have no size in front, as in an AMQPLAIN response. */
export function decodeBareTable(bytes: Buffer): FieldTable {
  return readEntries(new WireReader("field table", bytes), 1);
}

export function encodeBareTable(table: FieldTable): Buffer {
  const writer = new WireWriter();
  writeEntries(writer, table);
  return writer.finish();
}

export function readTable(reader: WireReader): FieldTable {
  return readEntries(reader.section(), 1);
}

export function writeTable(writer: WireWriter, table: FieldTable): void {
  writer.section(() => writeEntries(writer, table));
}

function readEntries(reader: WireReader, depth: number): FieldTable {
  const table: FieldTable = new Map();
  while (!reader.isAtEnd) {
    const name = reader.fieldName();
    const field = readField(reader, depth);
    // If a name occurs twice, the first entry counts, as in RabbitMQ.
    if (!table.has(name)) table.set(name, field);
  }
  return table;
}

function readItems(reader: WireReader, depth: number): FieldValue[] {
  const items: FieldValue[] = [];
  while (!reader.isAtEnd) items.push(readField(reader, depth));
  return items;
}

function nestedSection(reader: WireReader, depth: number): WireReader {
  if (depth === FIELD_NESTING_MAX) throw reader.malformed(`fields are nested more than ${FIELD_NESTING_MAX} deep`);
  return reader.section();
}

export function readField(reader: WireReader, depth: number): FieldValue {
  const tag = reader.uint8();
  switch (String.fromCharCode(tag)) {
    case FIELD_TAGS.bool:
      return { type: "bool", value: reader.uint8() !== 0 };
    case FIELD_TAGS.byte:
      return { type: "byte", value: signed(reader.uint8(), 8) };
    case FIELD_TAGS.unsignedbyte:
      return { type: "unsignedbyte", value: reader.uint8() };
    case FIELD_TAGS.short:
      return { type: "short", value: signed(reader.uint16(), 16) };
    case FIELD_TAGS.unsignedshort:
      return { type: "unsignedshort", value: reader.uint16() };
    case FIELD_TAGS.signedint:
      return { type: "signedint", value: signed(reader.uint32(), 32) };
    case FIELD_TAGS.unsignedint:
      return { type: "unsignedint", value: reader.uint32() };
    case FIELD_TAGS.long:
    case LONG_ALIAS_TAG:
      return { type: "long", value: BigInt.asIntN(64, reader.uint64()) };
    case FIELD_TAGS.float:
      return { type: "float", value: reader.float() };
    case FIELD_TAGS.double:
      return { type: "double", value: reader.double() };
    case FIELD_TAGS.decimal:
      return { type: "decimal", scale: reader.uint8(), digits: reader.uint32() };
    case FIELD_TAGS.timestamp:
      return { type: "timestamp", value: reader.uint64() };
    case FIELD_TAGS.longstr:
      return { type: "longstr", value: reader.longString() };
    case FIELD_TAGS.binary:
      return { type: "binary", value: reader.longString() };
    case FIELD_TAGS.array:
      return { type: "array", value: readItems(nestedSection(reader, depth), depth + 1) };
    case FIELD_TAGS.table:
      return { type: "table", value: readEntries(nestedSection(reader, depth), depth + 1) };
    case FIELD_TAGS.void:
      return { type: "void" };
    default:
      throw reader.malformed(`unknown field type 0x${tag.toString(16)}`);
  }
}

function signed(twosComplement: number, widthBits: number): number {
  return (twosComplement << (32 - widthBits)) >> (32 - widthBits);
}

function writeEntries(writer: WireWriter, table: FieldTable): void {
  for (const [name, field] of table) {
    writer.fieldName(name);
    writeField(writer, field);
  }
}

function writeField(writer: WireWriter, field: FieldValue): void {
  writer.uint8(FIELD_TAGS[field.type].charCodeAt(0));
  switch (field.type) {
    case "bool":
      writer.uint8(Number(field.value));
      break;
    case "byte":
    case "unsignedbyte":
      writer.uint8(field.value & 0xff);
      break;
    case "short":
    case "unsignedshort":
      writer.uint16(field.value & 0xffff);
      break;
    case "signedint":
    case "unsignedint":
      writer.uint32(field.value >>> 0);
      break;
    case "long":
    case "timestamp":
      writer.uint64(BigInt.asUintN(64, field.value));
      break;
    case "float":
      writer.float(field.value);
      break;
    case "double":
      writer.double(field.value);
      break;
    case "decimal":
      writer.uint8(field.scale);
      writer.uint32(field.digits);
      break;
    case "longstr":
    case "binary":
      writer.longString(field.value);
      break;
    case "array":
      writer.section(() => {
        for (const item of field.value) writeField(writer, item);
      });
      break;
    case "table":
      writeTable(writer, field.value);
      break;
    case "void":
      break;
  }
}
