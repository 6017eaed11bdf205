// A stored message for people to read. The lines are escaped when they are printed.
import { counted, whole } from "../../../admin/diagnosis/figures.ts";
import { stringifyExactly } from "../../../amqp/exact-json.ts";

/** The broker's own headers about deaths, which the lines for `deaths` say more briefly. */
const DEATH_HEADER = /^x-(death|(first|last)-death-(queue|reason|exchange))$/;
const LABEL_WIDTH = 18;

/** A message as the HTTP API shows it. */
export interface PeekedMessage {
  readonly id: string;
  readonly state: string;
  readonly enqueued_at: string | null;
  readonly due_at?: string | null;
  readonly delivery_count: number;
  readonly exchange: string;
  readonly routing_key: string;
  readonly properties: { readonly headers?: object };
  readonly amqp10?: object;
  readonly payload: string;
  readonly payload_bytes: number;
  readonly payload_encoding: "string" | "base64";
  readonly deaths: readonly {
    readonly queue: string;
    readonly reason: string | null;
    readonly count: number | null;
    readonly time: string | null;
  }[];
}

export function describeMessage(message: PeekedMessage): string[] {
  const { id, state, enqueued_at: enqueuedAt, delivery_count: failures, deaths, payload } = message;
  const { headers = {}, ...properties } = message.properties;
  const isText = message.payload_encoding === "string";
  const shownBytes = Buffer.byteLength(payload, isText ? "utf8" : "base64");
  const body = [
    counted(message.payload_bytes, "byte"),
    ...(shownBytes < message.payload_bytes ? [`cut to ${whole(shownBytes)} (see --truncate)`] : []),
    ...(isText ? [] : ["in base64"]),
  ];
  return [
    `Message ${id}: ${state}${enqueuedAt ? `, in the queue since ${enqueuedAt}` : ""}`,
    ...(message.due_at ? [field("due", message.due_at)] : []),
    field("exchange", message.exchange || "(default)"),
    field("routing_key", message.routing_key),
    ...Object.entries(properties).map(([name, value]) => field(name, textOf(value))),
    ...Object.entries(message.amqp10 ?? {}).map(([name, value]) => field("AMQP 1.0", `${name} = ${textOf(value)}`)),
    ...Object.entries(headers)
      .filter(([name]) => deaths.length === 0 || !DEATH_HEADER.test(name))
      .map(([name, value]) => field("header", `${name} = ${stringifyExactly(value)}`)),
    ...(failures > 0 ? [field("failed deliveries", whole(failures))] : []),
    ...deaths.map(({ queue, reason, count, time }) =>
      field("died", `in ${queue} as ${reason ?? "unknown"}, ${counted(count ?? 1, "time")}${time ? ` (${time})` : ""}`),
    ),
    field("body", body.join(", ")),
    // The bar keeps a line of the body from passing for a field, or for the start of another message.
    ...(payload === "" ? [] : payload.replace(/\n$/, "").split("\n")).map((line) => `  | ${line}`),
  ];
}

function field(label: string, text: string): string {
  return `  ${label.padEnd(LABEL_WIDTH)}${text}`.trimEnd();
}

function textOf(value: unknown): string {
  return typeof value === "string" ? value : stringifyExactly(value);
}
