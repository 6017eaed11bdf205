// A shovel's `value` in RabbitMQ's JSON: what it may say, and how it is shown without its passwords.
import { z } from "zod";
import { refusal } from "../../amqp/errors.ts";
import { TTL_MAX_MS } from "../../amqp/expiration.ts";
import { SHORT_STRING_MAX_BYTES } from "../../amqp/frames.ts";
import type { ShovelValue } from "../../catalog/records.ts";
import { conform } from "../definitions/json.ts";
import { flag, objectOf, table, whole } from "../definitions/shapes.ts";
import { hasHiddenPassword, hidePassword, parseUri, type ShovelUri } from "./uri.ts";

const MAX_URIS = 16;
const MAX_URI_LENGTH = 4096;
const URI_KEYS = ["src-uri", "dest-uri"] as const;
/** The keys that say where messages come from and go to, within the two brokers. */
export const ADDRESS_KEYS = [
  "src-queue",
  "src-exchange",
  "src-exchange-key",
  "dest-queue",
  "dest-exchange",
  "dest-exchange-key",
] as const;

/** The names that RabbitMQ had before 3.7, which it still accepts and exports. */
const OLD_KEYS: ReadonlyMap<string, string> = new Map([
  ["prefetch-count", "src-prefetch-count"],
  ["delete-after", "src-delete-after"],
  ["add-forward-headers", "dest-add-forward-headers"],
  ["add-timestamp-header", "dest-add-timestamp-header"],
  ["publish-properties", "dest-publish-properties"],
]);

const name = z
  .string()
  .refine((text) => Buffer.byteLength(text) <= SHORT_STRING_MAX_BYTES, `has more than ${SHORT_STRING_MAX_BYTES} bytes`);
const queueName = name.refine((text) => text !== "", "is empty");
const between = (min: number, max: number): z.ZodType<number> => whole.pipe(z.int().min(min).max(max));
const uris = z.preprocess(
  (given) => (typeof given === "string" ? [given] : given),
  z.array(z.string().max(MAX_URI_LENGTH), "must be a URI or a list of them").min(1).max(MAX_URIS),
);
/** `local` is RabbitMQ's faster way to its own queues, and means no more than `amqp091` with a URI without a host. */
const protocol = z.enum(["amqp091", "local"], "must be amqp091, the one protocol of Weir's shovels").optional();

const propertiesShape = z
  .strictObject({
    content_type: name,
    content_encoding: name,
    delivery_mode: between(1, 2),
    priority: between(0, 255),
    correlation_id: name,
    reply_to: name,
    expiration: name.refine((ms) => /^\d+$/.test(ms) && Number(ms) <= TTL_MAX_MS, "must be milliseconds, as text"),
    message_id: name,
    timestamp: between(0, Number.MAX_SAFE_INTEGER),
    type: name,
    user_id: name,
    app_id: name,
    cluster_id: name,
  })
  .partial();

const valueShape = z.strictObject({
  "src-protocol": protocol,
  "src-uri": uris,
  "src-queue": queueName.optional(),
  "src-queue-args": table,
  "src-predeclared": flag.default(false),
  "src-exchange": name.optional(),
  "src-exchange-key": name.optional(),
  "src-consumer-args": table,
  "src-consumer-name": name.default(""),
  "src-prefetch-count": between(0, 65_535).default(1000),
  "src-delete-after": z
    .union([z.enum(["never", "queue-length"]), whole.pipe(z.int().min(0))], "must be never, queue-length or a count")
    .default("never"),
  "dest-protocol": protocol,
  "dest-uri": uris,
  "dest-queue": queueName.optional(),
  "dest-queue-args": table,
  "dest-predeclared": flag.default(false),
  "dest-exchange": name.optional(),
  "dest-exchange-key": name.optional(),
  "dest-add-forward-headers": flag.default(false),
  "dest-add-timestamp-header": flag.default(false),
  "dest-publish-properties": objectOf(propertiesShape),
  "ack-mode": z.enum(["on-confirm", "on-publish", "no-ack"]).default("on-confirm"),
  "reconnect-delay": z
    .union([z.number(), whole], "must be a number of seconds")
    .pipe(z.number().min(0).max(86_400))
    .default(5),
});

export type PublishProperties = z.output<typeof propertiesShape>;
export type ShovelParameters = Omit<z.output<typeof valueShape>, (typeof URI_KEYS)[number]> &
  Record<(typeof URI_KEYS)[number], readonly ShovelUri[]>;

/** Throws a refusal, which repeats no URI. */
export function readParameters(value: ShovelValue): ShovelParameters {
  const renamed = Object.entries(value).flatMap(([key, given]) => {
    const newKey = OLD_KEYS.get(key);
    return newKey && newKey in value ? [] : [[newKey ?? key, given]];
  });
  const given = conform(valueShape, Object.fromEntries(renamed), "the shovel");
  const parameters = {
    ...given,
    "src-uri": given["src-uri"].map((uri) => parseUri(uri, "src-uri")),
    "dest-uri": given["dest-uri"].map((uri) => parseUri(uri, "dest-uri")),
  };
  const { "src-queue": source, "dest-queue": destination } = given;
  if ((source === undefined) === (given["src-exchange"] === undefined)) {
    throw refusal("a shovel needs either src-queue or src-exchange, and not both");
  }
  if (destination !== undefined && given["dest-exchange"] !== undefined) {
    throw refusal("a shovel cannot have both dest-queue and dest-exchange");
  }
  const placeOf = ({ address, vhost }: ShovelUri): string => JSON.stringify([address, vhost]);
  const sourcePlaces = parameters["src-uri"].map(placeOf);
  if (source && source === destination && parameters["dest-uri"].some((uri) => sourcePlaces.includes(placeOf(uri)))) {
    throw refusal("the shovel's source and destination are the same queue");
  }
  return parameters;
}

/** Checks a value from a user. A URI whose password is hidden gets it back, if it is otherwise one of `current`'s. */
export function acceptValue(given: unknown, current: ShovelValue | undefined): ShovelValue {
  const value = conform(objectOf(z.record(z.string(), z.unknown(), "must be an object")), given, "the shovel");
  readParameters(value);
  const stored = current ? urisIn(current) : [];
  return mapUris(value, (uri, key) => {
    if (!current || !hasHiddenPassword(uri)) return uri;
    return [...urisIn(current, [key]), ...stored].find((other) => hidePassword(other) === uri.trim()) ?? uri;
  });
}

export function withoutPasswords(value: ShovelValue): ShovelValue {
  return mapUris(value, hidePassword);
}

/** Returns why the shovel cannot run if a URI has `****` for a password, as it does when it comes from an export. */
export function missingPasswordIn(value: ShovelValue): string | undefined {
  const key = URI_KEYS.find((each) => urisIn(value, [each]).some(hasHiddenPassword));
  return key && `the password in ${key} is hidden, as in an export: put the shovel again with the real one`;
}

function urisIn(value: ShovelValue, keys: readonly string[] = URI_KEYS): string[] {
  return keys.flatMap((key) => value[key] as string | string[]);
}

function mapUris(value: ShovelValue, change: (uri: string, key: string) => string): ShovelValue {
  const changed = URI_KEYS.map((key) => {
    const given = value[key] as string | string[];
    return [key, typeof given === "string" ? change(given, key) : given.map((uri) => change(uri, key))];
  });
  return { ...value, ...Object.fromEntries(changed) };
}
