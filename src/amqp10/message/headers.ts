// Which annotation stands for which header of AMQP 0-9-1. The broker's features are written in terms of headers.
import { isUtf8 } from "node:buffer";
import {
  asInteger,
  asText,
  exactInteger,
  type FieldTable,
  type FieldValue,
  textField,
} from "../../amqp/field-table.ts";
import { SHORT_STRING_MAX_BYTES } from "../../amqp/frames.ts";
import { fieldOfValue, valueOfField } from "../types/fields.ts";
import { type AmqpValue, arrayValue, mapValue, stringValue, symbolValue } from "../types/value.ts";
import { UINT_MAX } from "./rewriting.ts";
import { entriesAt, findEntry, type SectionScan } from "./sections.ts";

export const CC_ANNOTATION = "x-cc";
export const DEATHS_ANNOTATION = "x-opt-deaths";
export const TYPE_ANNOTATION = "x-basic-type";
/** It is in milliseconds in both protocols, whatever its type. */
const DELIVERY_TIME = "x-opt-delivery-time";

const RENAMED = [
  { header: "CC", annotation: CC_ANNOTATION },
  { header: "x-death", annotation: DEATHS_ANNOTATION },
] as const;

/** Undefined for a header that is an application property, or for `BCC`. */
export function annotationKeyOf(header: string): string | undefined {
  return RENAMED.find((one) => one.header === header)?.annotation ?? (header.startsWith("x-") ? header : undefined);
}

export function annotationOfHeader(header: string, field: FieldValue): AmqpValue {
  if (header === "x-death" && field.type === "array") {
    return arrayValue(
      "map",
      field.value.flatMap((entry) => (entry.type === "table" ? [deathValueOf(entry.value)] : [])),
    );
  }
  return valueOfField(header === DELIVERY_TIME ? asLong(field) : field, "symbol");
}

/** The header that an annotation becomes, if any. */
export function headerOfAnnotation(key: string, value: AmqpValue): [name: string, field: FieldValue] | undefined {
  if (!key.startsWith("x-") || key === TYPE_ANNOTATION || !fitsName(key)) return undefined;
  const name = RENAMED.find((one) => one.annotation === key)?.header ?? key;
  return [name, annotationField(key, value)];
}

/** The annotations with `x-` and the application properties. Where both have a name, the annotation counts. */
export function headersOf(bytes: Buffer, scan: SectionScan): FieldTable {
  const headers: FieldTable = new Map();
  for (const [key, value] of textEntriesAt(bytes, scan.annotationsAt)) {
    const header = headerOfAnnotation(key, value);
    // An annotation that is renamed counts before one that has its new name already.
    if (header && (header[0] !== key || !headers.has(key))) headers.set(...header);
  }
  for (const [name, value] of textEntriesAt(bytes, scan.applicationPropertiesAt)) {
    if (!headers.has(name) && fitsName(name) && !isRoutingHeader(name)) headers.set(name, fieldOfValue(value));
  }
  return headers;
}

/** One of `headersOf`, for the broker's own use: a timestamp keeps its milliseconds. It decodes no other. */
export function headerOf(bytes: Buffer, scan: SectionScan, nameBytes: Buffer): FieldValue | undefined {
  const name = nameBytes.toString();
  const key = annotationKeyOf(name);
  const annotation = key && findEntry(bytes, scan.annotationsAt, key === name ? nameBytes : Buffer.from(key));
  if (annotation) {
    const value = annotation.checkedValue();
    return key === DEATHS_ANNOTATION ? annotationField(key, value) : exactField(value);
  }
  const property = isRoutingHeader(name) ? undefined : findEntry(bytes, scan.applicationPropertiesAt, nameBytes);
  return property && exactField(property.checkedValue());
}

/** The entries of the map at `mapAt` whose keys are text. */
export function* textEntriesAt(bytes: Buffer, mapAt: number): Generator<[string, AmqpValue]> {
  for (const input = entriesAt(bytes, mapAt); !input.isAtEnd; ) {
    const [key, value] = [input.checkedValue(), input.checkedValue()];
    if (key.type === "string" || key.type === "symbol") yield [key.value, value];
  }
}

/** An application property adds no routing keys, and must not do so when a consumer publishes the message again. */
function isRoutingHeader(name: string): boolean {
  return name === "CC" || name === "BCC";
}

function fitsName(name: string): boolean {
  return Buffer.byteLength(name) <= SHORT_STRING_MAX_BYTES;
}

function annotationField(key: string, value: AmqpValue): FieldValue {
  const field = key === DELIVERY_TIME ? exactField(value) : fieldOfValue(value);
  if (key !== DEATHS_ANNOTATION || field.type !== "array") return field;
  return { type: "array", value: field.value.map(deathFieldOf) };
}

function exactField(value: AmqpValue): FieldValue {
  return value.type === "timestamp" ? { type: "long", value: value.value } : fieldOfValue(value);
}

function asLong(field: FieldValue): FieldValue {
  return field.type === "timestamp" ? { type: "long", value: BigInt.asIntN(64, field.value) } : field;
}

/** Turns an entry of `x-opt-deaths`, whose values are converted already, into one of `x-death`. */
function deathFieldOf(entry: FieldValue): FieldValue {
  if (entry.type !== "table") return entry;
  const table: FieldTable = new Map();
  for (const [name, field] of entry.value) {
    if (name === "ttl") table.set("original-expiration", textField(String(asInteger(field) ?? 0)));
    else if (name !== "last-time") table.set(name === "first-time" ? "time" : name, field);
  }
  return { type: "table", value: table };
}

/** Its publisher may have written an entry of `x-death`, so whatever is missing or of another type is left out. */
function deathValueOf(entry: FieldTable): AmqpValue {
  const text = (field: FieldValue | undefined): string | undefined =>
    field?.type === "longstr" && isUtf8(field.value) ? field.value.toString() : undefined;
  const some = <T>(given: T | undefined, make: (given: T) => AmqpValue): AmqpValue | undefined =>
    given === undefined ? undefined : make(given);
  const [time, keys] = [entry.get("time"), entry.get("routing-keys")];
  const firstTime = time?.type === "timestamp" ? valueOfField(time, "symbol") : undefined;
  const ttlMs = Number(asText(entry.get("original-expiration")));
  return mapValue("symbol", {
    queue: some(text(entry.get("queue")), stringValue),
    reason: some(text(entry.get("reason")), symbolValue),
    count: some(exactInteger(entry.get("count")), (count) => ({ type: "ulong", value: BigInt.asUintN(64, count) })),
    "first-time": firstTime,
    "last-time": firstTime,
    exchange: some(text(entry.get("exchange")), stringValue),
    "routing-keys": some(keys?.type === "array" ? keys.value : undefined, (all) =>
      arrayValue("string", all.flatMap((key) => text(key) ?? []).map(stringValue)),
    ),
    ttl: Number.isInteger(ttlMs) && ttlMs >= 0 ? { type: "uint", value: Math.min(ttlMs, UINT_MAX) } : undefined,
  });
}
