// Steps over the encoded fields of a headers table, checking their structure and allocating nothing. It accepts
// exactly what field-table-codec.ts can decode. Each function returns the offset after what it stepped over.

import { AmqpError } from "./errors.ts";
import { FIELD_NESTING_MAX, FIELD_TAGS, LONG_ALIAS_TAG } from "./field-table-codec.ts";

export const SECTION_SIZE_BYTES = 4;

const UNKNOWN = -1;
const STRING = -2;
const ARRAY = -3;
const TABLE = -4;

const SHAPES: Record<keyof typeof FIELD_TAGS, number> = {
  void: 0,
  bool: 1,
  byte: 1,
  unsignedbyte: 1,
  short: 2,
  unsignedshort: 2,
  signedint: 4,
  unsignedint: 4,
  float: 4,
  decimal: 5,
  long: 8,
  double: 8,
  timestamp: 8,
  longstr: STRING,
  binary: STRING,
  array: ARRAY,
  table: TABLE,
};

/** For each type tag, the size of its values in bytes. A type whose size varies has one of the negative markers. */
const SHAPES_BY_TAG = new Int8Array(256).fill(UNKNOWN);
for (const type of Object.keys(SHAPES) as (keyof typeof SHAPES)[]) {
  SHAPES_BY_TAG[FIELD_TAGS[type].charCodeAt(0)] = SHAPES[type];
}
SHAPES_BY_TAG[LONG_ALIAS_TAG.charCodeAt(0)] = SHAPES.long;

export function malformedProperties(reason: string): AmqpError {
  return new AmqpError("FRAME_ERROR", `cannot decode message properties: ${reason}`);
}

export function skipBytes(at: number, sizeBytes: number, end: number): number {
  if (sizeBytes > end - at) throw malformedProperties("they end in the middle of a value");
  return at + sizeBytes;
}

export function skipShortString(bytes: Buffer, at: number, end: number): number {
  return skipBytes(at, 1 + (bytes[at] ?? 0), end);
}

/** Steps over a long string, table or array without looking inside. */
export function skipSection(bytes: Buffer, at: number, end: number): number {
  const contentAt = skipBytes(at, SECTION_SIZE_BYTES, end);
  return skipBytes(contentAt, bytes.readUInt32BE(at), end);
}

/** Steps over a tag and its value. `depth` is 1 for a field of the outermost table. */
export function skipField(bytes: Buffer, at: number, end: number, depth: number): number {
  const valueAt = skipBytes(at, 1, end);
  const tag = bytes[at] ?? 0;
  const shape = SHAPES_BY_TAG[tag] ?? UNKNOWN;
  if (shape >= 0) return skipBytes(valueAt, shape, end);
  if (shape === UNKNOWN) throw malformedProperties(`unknown field type 0x${tag.toString(16)}`);

  const valueEnd = skipSection(bytes, valueAt, end);
  if (shape === STRING) return valueEnd;
  if (depth === FIELD_NESTING_MAX) throw malformedProperties(`fields are nested more than ${FIELD_NESTING_MAX} deep`);
  let innerAt = valueAt + SECTION_SIZE_BYTES;
  while (innerAt < valueEnd) {
    if (shape === TABLE) innerAt = skipShortString(bytes, innerAt, valueEnd);
    innerAt = skipField(bytes, innerAt, valueEnd, depth + 1);
  }
  return valueEnd;
}
