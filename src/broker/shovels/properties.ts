// What a shovel changes in a message's properties. All the rest keeps its bytes.
import { type FieldValue, tableField, textField } from "../../amqp/field-table.ts";
import { withoutHeader } from "../../amqp/headers.ts";
import { PropertyScan } from "../../amqp/properties.ts";
import { PropertyList, type TextProperty } from "../../amqp/property-list.ts";
import type { PublishProperties } from "./parameters.ts";

const FORWARD_HEADER = "x-shovelled";
const TIMESTAMP_HEADER = "x-shovelled-timestamp";
const scan = new PropertyScan();

export interface PropertyChanges {
  /** Whether the message goes to one queue by name. A `CC` header would then send copies to other queues. */
  readonly isForOneQueue: boolean;
  /** Describes this hop. It is put first in the list in `x-shovelled`. */
  readonly hop?: Readonly<Record<string, string | undefined>>;
  readonly timestampSeconds?: number;
  readonly overrides?: PublishProperties;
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

function addHeaders(list: PropertyList, { hop, timestampSeconds }: PropertyChanges): void {
  const { headers } = list;
  if (hop) {
    const fields = Object.entries(hop).flatMap(([name, text]): [string, FieldValue][] =>
      text === undefined ? [] : [[name, textField(text)]],
    );
    const earlier = headers.get(FORWARD_HEADER);
    const hops = [tableField(new Map(fields)), ...(earlier?.type === "array" ? earlier.value : [])];
    headers.set(FORWARD_HEADER, { type: "array", value: hops });
  }
  if (timestampSeconds !== undefined) headers.set(TIMESTAMP_HEADER, { type: "long", value: BigInt(timestampSeconds) });
  list.headers = headers;
}

function override(list: PropertyList, { delivery_mode: mode, priority, timestamp, ...texts }: PublishProperties): void {
  if (mode !== undefined) list.values.set("deliveryMode", Buffer.of(mode));
  if (priority !== undefined) list.values.set("priority", Buffer.of(priority));
  if (timestamp !== undefined) list.setTimestamp(BigInt(timestamp));
  for (const [name, text] of Object.entries(texts)) {
    list.setText(name.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase()) as TextProperty, text);
  }
}
