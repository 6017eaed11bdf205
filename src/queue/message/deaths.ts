// Where a message has died, for operators. It is what a consumer would read in `x-death`.
import { asInteger, asTable, asText, type FieldTable, type FieldValue } from "../../amqp/field-table.ts";
import { decodeAnnotations } from "./annotations.ts";
import { addDeaths, X_DEATH } from "./delivery-headers.ts";
import type { MessageView } from "./layout.ts";

/** One entry of `x-death`. Its publisher may have written it, so only its queue is sure to be there. */
export interface DeathEntry {
  readonly queue: string;
  readonly death: string | undefined;
  readonly count: number | undefined;
  readonly wallSeconds: number | undefined;
  readonly exchange: Buffer | undefined;
  readonly routingKeys: readonly Buffer[];
}

/**
 * The latest first. The annotations have the deaths since the message was last published or moved, and its stored
 * `x-death` header has those before.
 */
export function deathsOf(message: MessageView): readonly DeathEntry[] {
  const { deaths } = message.isAnnotated ? decodeAnnotations(message.annotations) : {};
  const stored = message.header(X_DEATH);
  if (!stored) return deaths?.records ?? [];
  const merged = deaths ? addDeaths(new Map([["x-death", stored]]), deaths).get("x-death") : stored;
  return itemsOf(merged).flatMap((item) => entryOf(asTable(item)) ?? []);
}

function entryOf(table: FieldTable | undefined): DeathEntry | undefined {
  const queue = asText(table?.get("queue"));
  if (!table || queue === undefined) return undefined;
  const time = table.get("time");
  return {
    queue,
    death: asText(table.get("reason")),
    count: asInteger(table.get("count")),
    wallSeconds: time?.type === "timestamp" ? Number(time.value) : asInteger(time),
    exchange: bytesOf(table.get("exchange")),
    routingKeys: itemsOf(table.get("routing-keys")).flatMap((key) => bytesOf(key) ?? []),
  };
}

function itemsOf(field: FieldValue | undefined): readonly FieldValue[] {
  return field?.type === "array" ? field.value : [];
}

function bytesOf(field: FieldValue | undefined): Buffer | undefined {
  return field?.type === "longstr" ? field.value : undefined;
}
