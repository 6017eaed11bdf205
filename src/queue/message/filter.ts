// Picks messages out of a queue, for an operator who searches it.
import type { FieldValue } from "../../amqp/field-table.ts";
import type { Death } from "../rules.ts";
import { deathsOf } from "./deaths.ts";
import { forDelivery, isAddedHeader } from "./delivery-headers.ts";
import type { MessageView } from "./layout.ts";

/** One that is `delayed` waits for a time. A `dead_letter` has died in this queue, and stays until the next queue has it. */
export const MESSAGE_STATES = ["ready", "unacknowledged", "delayed", "dead_letter"] as const;
export type MessageState = (typeof MESSAGE_STATES)[number];

/** Without a value, it is enough that the message has the header. */
export interface HeaderFilter {
  readonly name: string;
  readonly value?: string;
}

/** A message must pass all that is set. A filter crosses links as JSON. */
export interface MessageFilter {
  /** Text in the body. */
  readonly contains?: string;
  readonly headers?: readonly HeaderFilter[];
  /** Its key now, or in a queue in which it died. */
  readonly routingKey?: string;
  /** Why and where it last died. */
  readonly reason?: Death;
  readonly origin?: string;
  /** It entered the queue at or after `sinceMs`, and before `untilMs`. */
  readonly sinceMs?: number;
  readonly untilMs?: number;
  readonly state?: MessageState;
}

/** `failedCount` is how many deliveries of the message have failed. */
export type ContentTest = (message: MessageView, failedCount: number) => boolean;

export function passesTime({ sinceMs = -Infinity, untilMs = Infinity }: MessageFilter, enqueuedAtMs: number): boolean {
  return sinceMs <= enqueuedAtMs && enqueuedAtMs < untilMs;
}

/** Makes the test for the parts of a filter that need a message's bytes. It runs the cheapest of them first. */
export function contentTestOf({ contains, headers = [], routingKey, reason, origin }: MessageFilter): ContentTest {
  const tests: ContentTest[] = [];
  if (contains !== undefined) {
    const text = Buffer.from(contains);
    tests.push(({ body }) => body.includes(text));
  }
  tests.push(...headers.map(headerTest));
  if (routingKey !== undefined) tests.push(routingKeyTest(Buffer.from(routingKey)));
  if (reason !== undefined || origin !== undefined) {
    tests.push((message) => {
      const [last] = deathsOf(message);
      return last !== undefined && (reason ?? last.death) === last.death && (origin ?? last.queue) === last.queue;
    });
  }
  return (message, failedCount) => tests.every((test) => test(message, failedCount));
}

function headerTest({ name, value }: HeaderFilter): ContentTest {
  const nameBytes = Buffer.from(name);
  const isAdded = isAddedHeader(nameBytes);
  return (message, failedCount) => {
    const view = isAdded ? forDelivery(message, failedCount) : message;
    const { encoding } = view;
    const own = view.header(nameBytes);
    // For the broker's own use a timestamp of AMQP 1.0 is a long of milliseconds, but an operator sees seconds.
    const field = own?.type === "long" && !encoding.isBasic ? encoding.headers(view.properties).get(name) : own;
    return field !== undefined && (value === undefined || textOf(field) === value);
  };
}

function routingKeyTest(key: Buffer): ContentTest {
  return (message) =>
    key.equals(message.routingKey) ||
    deathsOf(message).some(({ routingKeys }) => routingKeys.some((earlier) => key.equals(earlier)));
}

/** As the HTTP API shows the value. A table, a list and a void equal no text. */
function textOf(field: FieldValue): string | undefined {
  if (field.type === "decimal") return String(field.digits / 10 ** field.scale);
  return field.type === "table" || field.type === "array" || field.type === "void" ? undefined : field.value.toString();
}
