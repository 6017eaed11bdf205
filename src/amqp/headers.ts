// The slow path, for the few messages whose headers the broker must read. Offsets come from a `PropertyScan`.

import { copyBytes, startsWith } from "../primitives/bytes.ts";
import { AmqpError } from "./errors.ts";
import type { FieldTable, FieldValue } from "./field-table.ts";
import { encodeBareTable, readField, readTable } from "./field-table-codec.ts";
import { SECTION_SIZE_BYTES, skipField, skipSection, skipShortString } from "./field-walk.ts";
import { SHORT_STRING_MAX_BYTES } from "./frames.ts";
import { losslessText, WireReader } from "./wire-reader.ts";

export function decodeHeaders(bytes: Buffer, headersAt: number): FieldTable {
  return readTable(new WireReader("message headers", bytes, headersAt));
}

/** The value of one header. It decodes no other, for a search that looks at millions of messages. */
export function findHeader(bytes: Buffer, headersAt: number, end: number, name: Buffer): FieldValue | undefined {
  const headersEnd = skipSection(bytes, headersAt, end);
  const fieldAt = fieldAtOf(bytes, headersAt, headersEnd, name);
  return fieldAt === -1 ? undefined : readField(new WireReader("message headers", bytes, fieldAt, headersEnd), 1);
}

/** A copy of the properties with another value for one header, which decodes no other. Undefined if they lack it. */
export function withHeaderValue(
  properties: Buffer,
  headersAt: number,
  name: string,
  value: FieldValue,
): Buffer | undefined {
  const entry = encodeBareTable(new Map<string, FieldValue>().set(name, value));
  const nameEnd = 1 + (entry[0] as number);
  const headersEnd = skipSection(properties, headersAt, properties.length);
  const fieldAt = fieldAtOf(properties, headersAt, headersEnd, entry.subarray(1, nameEnd));
  if (fieldAt === -1) return undefined;
  const fieldEnd = skipField(properties, fieldAt, headersEnd, 1);
  const growth = entry.length - nameEnd - (fieldEnd - fieldAt);
  const copy = Buffer.allocUnsafe(properties.length + growth);
  copyBytes(properties, 0, fieldAt, copy, 0);
  copyBytes(properties, fieldEnd, properties.length, copy, copyBytes(entry, nameEnd, entry.length, copy, fieldAt));
  copy.writeUInt32BE(headersEnd - headersAt - SECTION_SIZE_BYTES + growth, headersAt);
  return copy;
}

/** Where the value of a header begins, or -1. */
function fieldAtOf(bytes: Buffer, headersAt: number, headersEnd: number, name: Buffer): number {
  for (let at = headersAt + SECTION_SIZE_BYTES; at < headersEnd; ) {
    const fieldAt = skipShortString(bytes, at, headersEnd);
    if (bytes[at] === name.length && startsWith(bytes, at + 1, name)) return fieldAt;
    at = skipField(bytes, fieldAt, headersEnd, 1);
  }
  return -1;
}

/** The routing keys that `CC` and `BCC` add. As in RabbitMQ, items that are not strings are passed over. */
export function routingKeysOf(headers: FieldTable): string[] {
  const keys: string[] = [];
  for (const name of ["CC", "BCC"]) {
    const header = headers.get(name);
    if (header === undefined) continue;
    if (header.type !== "array") throw invalidMessage(`{unacceptable_type_in_header,"${name}",${header.type}}`);
    for (const item of header.value) {
      if (item.type !== "longstr") continue;
      if (item.value.length > SHORT_STRING_MAX_BYTES) {
        throw invalidMessage(`a routing key in ${name} is longer than ${SHORT_STRING_MAX_BYTES} bytes`);
      }
      keys.push(losslessText(item.value));
    }
  }
  return keys;
}

/** A copy of the properties between `start` and `end`, less every header called `name` and otherwise the same. */
export function withoutHeader(bytes: Buffer, start: number, end: number, headersAt: number, name: string): Buffer {
  const unwanted = Buffer.from(name);
  const entriesAt = headersAt + SECTION_SIZE_BYTES;
  const headersEnd = skipSection(bytes, headersAt, end);
  const kept = [bytes.subarray(start, entriesAt)];
  let keptEntriesBytes = 0;
  for (let at = entriesAt; at < headersEnd; ) {
    const fieldAt = skipShortString(bytes, at, headersEnd);
    const entryEnd = skipField(bytes, fieldAt, headersEnd, 1);
    if (!unwanted.equals(bytes.subarray(at + 1, fieldAt))) {
      kept.push(bytes.subarray(at, entryEnd));
      keptEntriesBytes += entryEnd - at;
    }
    at = entryEnd;
  }
  const properties = Buffer.concat([...kept, bytes.subarray(headersEnd, end)]);
  properties.writeUInt32BE(keptEntriesBytes, headersAt - start);
  return properties;
}

function invalidMessage(reason: string): AmqpError {
  return new AmqpError("PRECONDITION_FAILED", `invalid message: ${reason}`);
}
