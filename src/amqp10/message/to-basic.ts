// A message of AMQP 1.0 as a consumer of AMQP 0-9-1 gets it.
import type { FieldTable, FieldValue } from "../../amqp/field-table.ts";
import { encodeBareTable } from "../../amqp/field-table-codec.ts";
import { SECTION_SIZE_BYTES } from "../../amqp/field-walk.ts";
import { SHORT_STRING_MAX_BYTES } from "../../amqp/frames.ts";
import { DELIVERY_MODE_PERSISTENT } from "../../amqp/properties.ts";
import { PropertyList, type TextProperty } from "../../amqp/property-list.ts";
import { ValueDecoder } from "../types/decoder.ts";
import { DESCRIPTORS } from "../types/descriptors.ts";
import { fieldOfValue } from "../types/fields.ts";
import { headersOf, TYPE_ANNOTATION } from "./headers.ts";
import { queueNameOfAddress } from "./queue-address.ts";
import { findEntry, SectionScan } from "./sections.ts";

/** The `type` of a message whose body is sections of AMQP 1.0. */
export const ENCODED_BODY_TYPE: Buffer = Buffer.from("amqp-1.0");
/** Where an id goes that is binary, or too long for its property. */
export const ID_HEADERS = { messageId: "x-message-id", correlationId: "x-correlation-id" } as const;
/** Says how many headers were left out, because they did not fit the consumer's frame. */
const OMITTED_HEADER = "x-omitted-headers";

const PERSISTENT: Buffer = Buffer.of(DELIVERY_MODE_PERSISTENT);
const TYPE_KEY: Buffer = Buffer.from(TYPE_ANNOTATION);
const TEXT_PROPERTIES = [
  ["userId", "userId"],
  ["replyTo", "replyTo"],
  ["contentType", "contentType"],
  ["contentEncoding", "contentEncoding"],
  ["groupId", "appId"],
] as const;

export interface BasicContent {
  readonly properties: Buffer;
  readonly body: Buffer;
}

const scan = new SectionScan();

/** `storedBody` may be empty, for a caller that needs only the properties. The result may share its memory. */
export function toBasic(metadata: Buffer, storedBody: Buffer, maxPropertiesBytes: number): BasicContent {
  scan.locate(metadata, 0, metadata.length);
  const list = new PropertyList();
  const hasMaps = scan.annotationsAt !== -1 || scan.applicationPropertiesAt !== -1;
  const headers: FieldTable = hasMaps ? headersOf(metadata, scan) : new Map();
  if (scan.persistent) list.values.set("deliveryMode", PERSISTENT);
  if (scan.priority !== undefined) list.values.set("priority", Buffer.of(scan.priority));
  if (scan.ttlMs !== undefined) list.setText("expiration", String(scan.ttlMs));
  if (scan.propertiesAt !== -1) addProperties(metadata, list, headers);

  const { body, isEncoded } = scan.isBodyPlain ? { body: storedBody, isEncoded: false } : bodyOfSections(storedBody);
  const type = findEntry(metadata, scan.annotationsAt, TYPE_KEY);
  if (isEncoded) list.setText("type", ENCODED_BODY_TYPE);
  else if (type) setIfFits(list, "type", metadata.subarray(type.contentAt(), type.at));

  if (headers.size > 0) list.headers = headers;
  const properties = list.encode();
  if (properties.length <= maxPropertiesBytes) return { properties, body };
  list.values.delete("headers");
  list.headers = headersWithin(headers, maxPropertiesBytes - list.encode().length - SECTION_SIZE_BYTES);
  return { properties: list.encode(), body };
}

function addProperties(metadata: Buffer, list: PropertyList, headers: FieldTable): void {
  for (const name of ["messageId", "correlationId"] as const) {
    const id = scan.property(metadata, name)?.checkedValue();
    if (!id) continue;
    const field = fieldOfValue(id.type === "ulong" ? { type: "string", value: String(id.value) } : id);
    if (field.type !== "longstr" || !setIfFits(list, name, field.value)) headers.set(ID_HEADERS[name], field);
  }
  for (const [name, basicName] of TEXT_PROPERTIES) {
    const input = scan.property(metadata, name);
    const text = input && metadata.subarray(input.contentAt(), input.at);
    if (text) setIfFits(list, basicName, name === "replyTo" ? queueNameOfAddress(text) : text);
  }
  const time = scan.property(metadata, "creationTime")?.checkedValue();
  const seconds = time && fieldOfValue(time);
  if (seconds?.type === "timestamp") list.setTimestamp(seconds.value);
}

function setIfFits(list: PropertyList, name: TextProperty, text: Buffer): boolean {
  const fits = text.length > 0 && text.length <= SHORT_STRING_MAX_BYTES;
  if (fits) list.setText(name, text);
  return fits || text.length === 0;
}

/** The data of all data sections, or else the sections as they are. The footer is no part of either. */
function bodyOfSections(sections: Buffer): { readonly body: Buffer; readonly isEncoded: boolean } {
  const input = new ValueDecoder(sections);
  let data: Buffer | undefined;
  let [dataBytes, end] = [0, 0];
  for (; !input.isAtEnd; end = input.at) {
    const section = input.descriptor();
    if (section === DESCRIPTORS.footer) break;
    if (section === DESCRIPTORS.data) {
      data ??= Buffer.allocUnsafe(sections.length);
      dataBytes += sections.copy(data, dataBytes, input.binaryAt(), input.at);
    } else input.skip();
  }
  return data
    ? { body: data.subarray(0, dataBytes), isEncoded: false }
    : { body: sections.subarray(0, end), isEncoded: end > 0 };
}

/** A client closes its connection over a frame that is too large, and would so never get past the message. */
function headersWithin(headers: FieldTable, roomBytes: number): FieldTable {
  const countField = (count: number): FieldValue => ({ type: "signedint", value: count });
  const sizeOf = (entry: [string, FieldValue]): number => encodeBareTable(new Map([entry])).length;
  const smallestFirst = [...headers].map((entry) => ({ entry, size: sizeOf(entry) })).sort((a, b) => a.size - b.size);
  let leftBytes = roomBytes - sizeOf([OMITTED_HEADER, countField(0)]);
  const kept: FieldTable = new Map();
  for (const { entry, size } of smallestFirst) {
    leftBytes -= size;
    if (leftBytes >= 0) kept.set(...entry);
  }
  return kept.set(OMITTED_HEADER, countField(headers.size - kept.size));
}
