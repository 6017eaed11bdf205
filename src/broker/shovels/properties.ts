// What a shovel changes in a message's properties. All the rest keeps its bytes.
import { type FieldTable, type FieldValue, tableField, textField } from "../../amqp/field-table.ts";
import { withoutHeader } from "../../amqp/headers.ts";
import { PropertyScan } from "../../amqp/properties.ts";
import { PropertyList, type TextProperty } from "../../amqp/property-list.ts";
import type { BasicContent } from "../../amqp10/message/to-basic.ts";
import { decodeEnvelope, encodeEnvelope } from "../../queue/message/envelope.ts";
import type { PublishProperties } from "./parameters.ts";

const FORWARD_HEADER = "x-shovelled";
const TIMESTAMP_HEADER = "x-shovelled-timestamp";
/** What a frame of the usual 128 KiB has room for, with the shovel's own headers. */
const CONVERTED_PROPERTIES_MAX_BYTES: number = 120 * 1024;
const scan = new PropertyScan();

export interface PropertyChanges {
  /** Whether the message goes to one queue by name. A `CC` header would then send copies to other queues. */
  readonly isForOneQueue: boolean;
  /** Describes this hop. It is put first in the list in `x-shovelled`. */
  readonly hop?: Readonly<Record<string, string | undefined>>;
  readonly timestampSeconds?: number;
  readonly overrides?: PublishProperties;
}

/** Which ends of a shovel are this node, reached without a login. Only those send and take envelopes. */
export interface OwnEnds {
  readonly source: boolean;
  readonly destination: boolean;
}

/** A message in an envelope stays in it if it can, and is converted otherwise. Throws as `forwardedProperties` does. */
export function forwardedContent(content: BasicContent, changes: PropertyChanges, own: OwnEnds): BasicContent {
  const envelope = own.source ? decodeEnvelope(content.properties) : undefined;
  if (!envelope) return { properties: forwardedProperties(content.properties, changes), body: content.body };
  const { encoding, propertiesBytes } = envelope;
  const [properties, body] = [content.body.subarray(0, propertiesBytes), content.body.subarray(propertiesBytes)];
  if (!own.destination || changes.overrides) {
    const basic = encoding.basicContent(properties, body, CONVERTED_PROPERTIES_MAX_BYTES);
    return { properties: forwardedProperties(basic.properties, changes), body: basic.body };
  }
  const header = (name: string): FieldValue | undefined =>
    encoding.header(properties, 0, properties.length, Buffer.from(name));
  const headers = new Map<string, FieldValue | undefined>(addedHeaders(header(FORWARD_HEADER), changes));
  if (changes.isForOneQueue && header("CC")) headers.set("CC", undefined);
  if (headers.size === 0) return content;
  const changed = encoding.withHeaders(properties, headers);
  return {
    properties: encodeEnvelope({ encoding, propertiesBytes: changed.length }),
    body: Buffer.concat([changed, body]),
  };
}

/**
 * `user_id` is always removed: the destination would refuse one that is not the shovel's own user. Throws an `AmqpError`
 * if the properties are malformed.
 */
export function forwardedProperties(bytes: Buffer, changes: PropertyChanges): Buffer {
  const { isForOneQueue, hop, timestampSeconds, overrides } = changes;
  const addsHeaders = hop !== undefined || timestampSeconds !== undefined;
  scan.scan(bytes, 0, bytes.length);
  if (scan.userIdAt === -1 && !scan.hasRoutingHeaders && !addsHeaders && !overrides) return bytes;

  const list = PropertyList.decode(bytes);
  const headers = list.values.get("headers");
  if (headers && isForOneQueue) list.values.set("headers", withoutHeader(headers, 0, headers.length, 0, "CC"));
  list.values.delete("userId");
  if (addsHeaders) addHeaders(list, changes);
  if (overrides) override(list, overrides);
  return list.encode();
}

function addHeaders(list: PropertyList, changes: PropertyChanges): void {
  const { headers } = list;
  list.headers = new Map([...headers, ...addedHeaders(headers.get(FORWARD_HEADER), changes)]);
}

function addedHeaders(earlierHops: FieldValue | undefined, { hop, timestampSeconds }: PropertyChanges): FieldTable {
  const headers: FieldTable = new Map();
  if (hop) {
    const fields = Object.entries(hop).flatMap(([name, text]): [string, FieldValue][] =>
      text === undefined ? [] : [[name, textField(text)]],
    );
    const hops = [tableField(new Map(fields)), ...(earlierHops?.type === "array" ? earlierHops.value : [])];
    headers.set(FORWARD_HEADER, { type: "array", value: hops });
  }
  if (timestampSeconds !== undefined) headers.set(TIMESTAMP_HEADER, { type: "long", value: BigInt(timestampSeconds) });
  return headers;
}

function override(list: PropertyList, { delivery_mode: mode, priority, timestamp, ...texts }: PublishProperties): void {
  if (mode !== undefined) list.values.set("deliveryMode", Buffer.of(mode));
  if (priority !== undefined) list.values.set("priority", Buffer.of(priority));
  if (timestamp !== undefined) list.setTimestamp(BigInt(timestamp));
  for (const [name, text] of Object.entries(texts)) {
    list.setText(name.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase()) as TextProperty, text);
  }
}
