// The slow path, for the few messages whose headers the broker must read. Offsets come from a `PropertyScan`.

import { startsWith } from "../primitives/bytes.ts";
import { AmqpError } from "./errors.ts";
import type { FieldTable, FieldValue } from "./field-table.ts";
import { readField, readTable } from "./field-table-codec.ts";
import { SECTION_SIZE_BYTES, skipField, skipSection, skipShortString } from "./field-walk.ts";
import { SHORT_STRING_MAX_BYTES } from "./frames.ts";
import { losslessText, WireReader } from "./wire-reader.ts";

export function decodeHeaders(bytes: Buffer, headersAt: number): FieldTable {
  return readTable(new WireReader("message headers", bytes, headersAt));
}

/** The value of one header. It decodes no other, for a search that looks at millions of messages. */
export function findHeader(bytes: Buffer, headersAt: number, end: number, name: Buffer): FieldValue | undefined {
  const headersEnd = skipSection(bytes, headersAt, end);
  for (let at = headersAt + SECTION_SIZE_BYTES; at < headersEnd; ) {
    const fieldAt = skipShortString(bytes, at, headersEnd);
    if (bytes[at] === name.length && startsWith(bytes, at + 1, name)) {
      return readField(new WireReader("message headers", bytes, fieldAt, headersEnd), 1);
    }
    at = skipField(bytes, fieldAt, headersEnd, 1);
  }
  return undefined;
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
