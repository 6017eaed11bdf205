// How `weir consume` writes a message, and what `weir publish` makes of its flags.
import { isUtf8 } from "node:buffer";
import type { ReceivedMessage } from "../../amqp/client/message-channel.ts";
import { AmqpError } from "../../amqp/errors.ts";
import { stringifyExactly } from "../../amqp/exact-json.ts";
import {
  type JsonTable,
  type NamedProperties,
  OCTET_PROPERTIES,
  propertiesFromJson,
  propertiesToJson,
  TEXT_PROPERTIES,
  tableFromJson,
} from "../../amqp/field-json.ts";
import { PropertyList } from "../../amqp/property-list.ts";
import { anyOf, readInteger, UsageError } from "../command-line/flags.ts";
import { escapeControls } from "../terminal.ts";

const PERSISTENT = 2;

export const PROPERTY_NAMES: readonly string[] = [
  ...Object.keys(TEXT_PROPERTIES),
  ...Object.keys(OCTET_PROPERTIES),
  "timestamp",
];

/** Returns a message's line, without the newline. */
export type MessageFormat = (message: ReceivedMessage) => Buffer;

export const rawBody: MessageFormat = ({ body }) => body;

export const escapedBody: MessageFormat = ({ body }) => Buffer.from(escapeControls(body.toString()));

/** It has the fields of a message in the HTTP API. */
export const jsonLine: MessageFormat = ({ exchange, routingKey, redelivered, properties, body }) => {
  const isText = isUtf8(body);
  const json = {
    exchange,
    routing_key: routingKey,
    redelivered,
    properties: propertiesToJson(PropertyList.decode(properties)),
    payload: body.toString(isText ? "utf8" : "base64"),
    payload_bytes: body.length,
    payload_encoding: isText ? "string" : "base64",
  };
  return Buffer.from(escapeControls(stringifyExactly(json)));
};

/** Encodes the values of `--property` and `--header`. A message is persistent unless they say otherwise. */
export function encodeProperties(texts: Readonly<Record<string, string>>, headers: JsonTable): Buffer {
  const given: NamedProperties = Object.fromEntries(
    Object.entries(texts).map(([name, text]) => [name, readProperty(name, text)]),
  );
  try {
    const table = Object.keys(headers).length > 0 ? tableFromJson(headers) : undefined;
    return propertiesFromJson({ delivery_mode: PERSISTENT, ...given, headers: table }).encode();
  } catch (error) {
    throw error instanceof AmqpError ? new UsageError(error.explanation) : error;
  }
}

function readProperty(name: string, text: string): string | number | bigint {
  const where = `--property ${name}`;
  if (!PROPERTY_NAMES.includes(name)) throw new UsageError(`there is no ${where}; it takes ${anyOf(PROPERTY_NAMES)}`);
  if (name === "timestamp") return BigInt(readInteger(text, where, 0, Number.MAX_SAFE_INTEGER));
  if (name === "delivery_mode") return readInteger(text, where, 1, PERSISTENT);
  return name in OCTET_PROPERTIES ? readInteger(text, where, 0, 255) : text;
}
