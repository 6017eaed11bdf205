// Tells a consumer what the broker knows of a message, in the headers that RabbitMQ writes.

import { asText, exactInteger, type FieldTable, type FieldValue, tableField } from "../../amqp/field-table.ts";
import { encodeBareTable } from "../../amqp/field-table-codec.ts";
import { SECTION_SIZE_BYTES } from "../../amqp/field-walk.ts";
import { copyWithHeaders, hasHeaderLike } from "../../amqp/properties.ts";
import { PropertyList } from "../../amqp/property-list.ts";
import { copyBytes, startsWith } from "../../primitives/bytes.ts";
import { type DeathRecord, type Deaths, decodeAnnotations, MAX_DEATHS } from "./annotations.ts";
import { MessageView, messageHeadBytes, writeMessageHead } from "./layout.ts";

/** The name of every header that the broker adds begins with one of these. */
const PREFIXES = ["x-death", "x-first-death", "x-last-death", "x-delivery-count"].map((name) => Buffer.from(name));

/** The headers that were added to the last message. Messages that died together get the same, which is encoded once. */
let latest = { annotations: Buffer.alloc(0), returns: 0, entries: Buffer.alloc(0) as Buffer };

/** Whether the broker may add or change a header of this name in a delivery. */
export function isAddedHeader(name: Buffer): boolean {
  return PREFIXES.some((prefix) => startsWith(name, 0, prefix));
}

/** The message as a consumer gets it, after so many failed deliveries. */
export function forDelivery(message: MessageView, returns: number): MessageView {
  if (returns === 0 && !message.isAnnotated) return message;
  const { bytes, addressAt, propertiesAt, bodyAt, end, annotations } = message;
  if (hasHeaderLike(bytes, propertiesAt, bodyAt, PREFIXES)) {
    const properties = PropertyList.decode(message.properties);
    properties.headers = addHistory(properties.headers, annotations, returns);
    return MessageView.of(message.address, properties.encode(), message.body);
  }
  if (returns !== latest.returns || !annotations.equals(latest.annotations)) {
    const entries = encodeBareTable(addHistory(new Map(), annotations, returns));
    latest = { annotations: Buffer.from(annotations), returns, entries };
  }
  const headBytes = messageHeadBytes(undefined);
  const copy = Buffer.allocUnsafe(headBytes + end - addressAt + SECTION_SIZE_BYTES + latest.entries.length);
  const newPropertiesAt = copyBytes(bytes, addressAt, propertiesAt, copy, headBytes);
  const newBodyAt = copyWithHeaders(bytes, propertiesAt, bodyAt, latest.entries, copy, newPropertiesAt);
  copyBytes(bytes, bodyAt, end, copy, newBodyAt);
  writeMessageHead(copy, 0, newBodyAt - newPropertiesAt, end - bodyAt, undefined);
  return new MessageView().moveTo(copy, 0);
}

function addHistory(headers: FieldTable, annotations: Buffer, returns: number): FieldTable {
  const { deaths } = decodeAnnotations(annotations);
  if (deaths) addDeaths(headers, deaths);
  return returns > 0 ? headers.set("x-delivery-count", { type: "long", value: BigInt(returns) }) : headers;
}

/** A worker that publishes a job again with the `x-death` that it got sees the counts go on from there. */
export function addDeaths(headers: FieldTable, { first, last, records }: Deaths): FieldTable {
  const field = headers.get("x-death");
  const published = new Set(
    field?.type === "array" ? field.value.flatMap((entry) => (entry.type === "table" ? [entry.value] : [])) : [],
  );
  const entries = records.map((record) => {
    const same = [...published].find(
      (entry) => asText(entry.get("queue")) === record.queue && asText(entry.get("reason")) === record.death,
    );
    if (same) published.delete(same);
    const count = (exactInteger(same?.get("count")) ?? 0n) + BigInt(record.count);
    return (same ?? entryFor(record)).set("count", { type: "long", value: BigInt.asIntN(64, count) });
  });
  headers.set("x-death", { type: "array", value: [...entries, ...published].slice(0, MAX_DEATHS).map(tableField) });
  for (const [end, { queue, death, exchange }] of Object.entries(
    headers.has("x-first-death-queue") ? { last } : { first, last },
  )) {
    headers.set(`x-${end}-death-queue`, text(queue));
    headers.set(`x-${end}-death-reason`, text(death));
    headers.set(`x-${end}-death-exchange`, text(exchange));
  }
  return headers;
}

function entryFor({ queue, death, wallSeconds, exchange, routingKeys, expiration }: DeathRecord): FieldTable {
  const entry: FieldTable = new Map([
    ["reason", text(death)],
    ["queue", text(queue)],
    ["time", { type: "timestamp", value: BigInt(wallSeconds) }],
    ["exchange", text(exchange)],
    ["routing-keys", { type: "array", value: routingKeys.map(text) }],
  ]);
  return expiration ? entry.set("original-expiration", text(expiration)) : entry;
}

function text(value: string | Buffer): FieldValue {
  return { type: "longstr", value: Buffer.from(value) };
}
