// Tells a consumer what the broker knows of a message, in the headers that RabbitMQ writes.
import { asText, exactInteger, type FieldTable, type FieldValue, tableField } from "../amqp/field-table.ts";
import { PropertyList } from "../amqp/property-list.ts";
import { type DeathRecord, type Deaths, decodeAnnotations, MAX_DEATHS } from "./annotations.ts";
import { MessageView } from "./message-layout.ts";

/** The message as a consumer gets it, after so many failed deliveries. */
export function forDelivery(message: MessageView, returns: number): MessageView {
  if (returns === 0 && !message.isAnnotated) return message;
  const properties = PropertyList.decode(message.properties);
  const { headers } = properties;
  const { deaths } = decodeAnnotations(message.annotations);
  if (deaths) addDeaths(headers, deaths);
  if (returns > 0) headers.set("x-delivery-count", { type: "long", value: BigInt(returns) });
  properties.headers = headers;
  return MessageView.of(message.address, properties.encode(), message.body);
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
