// Tells a consumer what the broker knows of a message, in the headers that RabbitMQ writes.

import { asText, exactInteger, type FieldTable, type FieldValue, tableField } from "../../amqp/field-table.ts";
import { encodeBareTable } from "../../amqp/field-table-codec.ts";
import { SECTION_SIZE_BYTES } from "../../amqp/field-walk.ts";
import { copyWithHeaders } from "../../amqp/properties.ts";
import { copyBytes, startsWith } from "../../primitives/bytes.ts";
import {
  type Annotations,
  type DeathRecord,
  type Deaths,
  decodeAnnotations,
  encodeAnnotations,
  MAX_DEATHS,
} from "./annotations.ts";
import { MessageView, messageHeadBytes, writeMessageHead } from "./layout.ts";

/** The name of every header that the broker adds begins with one of these. */
const PREFIXES = ["x-death", "x-first-death", "x-last-death", "x-delivery-count"].map((name) => Buffer.from(name));

export const X_DEATH: Buffer = Buffer.from("x-death");
/** The stored headers that `addDeaths` goes by. */
const EARLIER_DEATHS = [X_DEATH, Buffer.from("x-first-death-queue")];

/** What was added to the last message. Messages that died together get the same, which is encoded once. */
let latest = {
  annotations: Buffer.alloc(0),
  returns: 0,
  entries: Buffer.alloc(0) as Buffer,
  passedOn: undefined as Buffer | undefined,
};

/** Whether the broker may add or change a header of this name in a delivery. */
export function isAddedHeader(name: Buffer): boolean {
  return PREFIXES.some((prefix) => startsWith(name, 0, prefix));
}

/**
 * The message as a consumer gets it, after so many `returns`, in its own encoding. What no header can tell stays in its
 * annotations, for a consumer of AMQP 1.0.
 */
export function forDelivery(message: MessageView, returns: number, failedCount = 0): MessageView {
  if (returns === 0 && failedCount === 0 && !message.isAnnotated) return message;
  const { bytes, addressAt, propertiesAt, bodyAt, end, annotations, encoding } = message;
  // The rest is a quicker way to do the same, for headers that need only be appended.
  if (failedCount > 0 || !encoding.canAppendHeaders(bytes, propertiesAt, bodyAt, PREFIXES)) {
    return withHistory(message, returns, failedCount);
  }
  if (returns !== latest.returns || !annotations.equals(latest.annotations)) {
    const { deaths, lastDeathSeconds } = decodeAnnotations(annotations);
    const entries = encodeBareTable(addHistory(new Map(), deaths, returns));
    const passedOn = lastDeathSeconds && encodeAnnotations({ lastDeathSeconds });
    latest = { annotations: Buffer.from(annotations), returns, entries, passedOn };
  }
  const headBytes = messageHeadBytes(latest.passedOn);
  const copy = Buffer.allocUnsafe(headBytes + end - addressAt + SECTION_SIZE_BYTES + latest.entries.length);
  const newPropertiesAt = copyBytes(bytes, addressAt, propertiesAt, copy, headBytes);
  const newBodyAt = copyWithHeaders(bytes, propertiesAt, bodyAt, latest.entries, copy, newPropertiesAt);
  copyBytes(bytes, bodyAt, end, copy, newBodyAt);
  writeMessageHead(copy, 0, newBodyAt - newPropertiesAt, end - bodyAt, latest.passedOn, encoding);
  return new MessageView().moveTo(copy, 0);
}

function withHistory(message: MessageView, returns: number, failedCount: number): MessageView {
  const { encoding } = message;
  const known = decodeAnnotations(message.annotations);
  const { deaths } = known;
  const earlier: FieldTable = new Map();
  for (const name of deaths ? EARLIER_DEATHS : []) {
    const field = message.header(name);
    if (field) earlier.set(name.toString(), field);
  }
  const lastDeathSeconds = lastDeathSecondsOf(known, earlier.get("x-death"));
  const properties = encoding.withHeaders(message.properties, addHistory(earlier, deaths, returns));
  const passedOn = lastDeathSeconds || failedCount ? encodeAnnotations({ lastDeathSeconds, failedCount }) : undefined;
  return MessageView.of(message.address, properties, message.body, encoding, passedOn);
}

/** In the order of the entries that `addDeaths` makes. It may leave out the last, whose first times then count. */
function lastDeathSecondsOf(known: Annotations, stored: FieldValue | undefined): readonly number[] | undefined {
  const { deaths, lastDeathSeconds, earlierDeathSeconds = [] } = known;
  if (!deaths) return known.earlierDeathSeconds;
  if (!stored) return lastDeathSeconds;
  const entries = entriesOf(stored);
  const unchanged = earlierDeathSeconds.filter((_, i) => !deaths.records.some((record) => isAbout(entries[i], record)));
  // An entry that the message came with keeps its own first time, so the time of its record is always needed.
  return [...(lastDeathSeconds ?? deaths.records.map(({ wallSeconds }) => wallSeconds)), ...unchanged].slice(
    0,
    MAX_DEATHS,
  );
}

function entriesOf(xDeath: FieldValue | undefined): FieldTable[] {
  return xDeath?.type === "array" ? xDeath.value.flatMap((entry) => (entry.type === "table" ? [entry.value] : [])) : [];
}

function isAbout(entry: FieldTable | undefined, { queue, death }: DeathRecord): boolean {
  return asText(entry?.get("queue")) === queue && asText(entry?.get("reason")) === death;
}

function addHistory(headers: FieldTable, deaths: Deaths | undefined, returns: number): FieldTable {
  if (deaths) addDeaths(headers, deaths);
  return returns > 0 ? headers.set("x-delivery-count", { type: "long", value: BigInt(returns) }) : headers;
}

/** A worker that publishes a job again with the `x-death` that it got sees the counts go on from there. */
export function addDeaths(headers: FieldTable, { first, last, records }: Deaths): FieldTable {
  const published = new Set(entriesOf(headers.get("x-death")));
  const entries = records.map((record) => {
    const same = [...published].find((entry) => isAbout(entry, record));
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
