// Messages as the HTTP API takes and gives them.
import { z } from "zod";
import { ExactInteger } from "../../../amqp/exact-json.ts";
import { OCTET_PROPERTIES, propertiesFromJson, propertiesToJson, TEXT_PROPERTIES } from "../../../amqp/field-json.ts";
import { PropertyList, shortString } from "../../../amqp/property-list.ts";
import { objectOf, table, whole } from "../../../broker/definitions/shapes.ts";
import { Publication } from "../../../broker/publish/publication.ts";
import { checkFitsShortString } from "../../../catalog/names.ts";
import type { MessageView } from "../../../queue/message/layout.ts";
import { HttpError, parse } from "../errors.ts";

/** Properties travel in one frame, which a consumer must be able to take. */
const MAX_PROPERTIES_BYTES = 64 * 1024;
/** The standard alphabet or the one for URLs. */
const BASE64 = /^[\w+/-]*(?<padding>={0,2})$/;

const text = z.union([z.string(), z.int().transform(String)], "must be text").optional();
const octet = whole.pipe(z.int().min(0).max(255)).optional();
const unsigned64 = z
  .union(
    [
      whole.transform(BigInt),
      z.custom<ExactInteger>((given) => given instanceof ExactInteger).transform(({ value }) => value),
    ],
    "must be a whole number",
  )
  .pipe(z.uint64());
const each = <Name extends string, Shape>(names: Record<Name, string>, shape: Shape): Record<Name, Shape> =>
  Object.fromEntries(Object.keys(names).map((name) => [name, shape])) as Record<Name, Shape>;

const publishShape = z.object({
  routing_key: z.string().default(""),
  payload: z.string(),
  payload_encoding: z.enum(["string", "base64"]).default("string"),
  properties: objectOf(
    z.object({
      ...each(TEXT_PROPERTIES, text),
      ...each(OCTET_PROPERTIES, octet),
      timestamp: unsigned64.optional(),
      headers: table.optional(),
    }),
  ),
});

export function publicationOf(exchange: string, body: unknown, maxBodyBytes: number): Publication {
  const { routing_key: key, payload, payload_encoding: encoding, properties } = parse(publishShape, body);
  checkFitsShortString("exchange name", exchange);
  checkFitsShortString("routing key", key);
  const bytes = encoding === "base64" ? decodeBase64(payload) : Buffer.from(payload);
  if (bytes.length > maxBodyBytes) {
    throw new HttpError(413, `message size ${bytes.length} is larger than configured max size ${maxBodyBytes}`);
  }
  const address = Buffer.concat([exchange, key].map((name) => shortString(Buffer.from(name))));
  return Publication.of(address, encodeProperties(properties), bytes);
}

/** Node would skip what it cannot read, and stop at the first `=`. White space and missing padding do no harm. */
function decodeBase64(payload: string): Buffer {
  const text = payload.replace(/\s+/g, "");
  const padding = BASE64.exec(text)?.groups?.padding;
  const isWhole = padding ? text.length % 4 === 0 : text.length % 4 !== 1;
  if (padding === undefined || !isWhole) throw new HttpError(400, "payload: it is not base64");
  return Buffer.from(text, "base64");
}

export interface Presentation {
  readonly encoding: "auto" | "base64";
  readonly truncate?: number;
}

/** `wholeBodyBytes` is the size of the whole body, for a message that has been cut short already. */
export function messageJson(
  message: MessageView,
  { encoding, truncate }: Presentation,
  wholeBodyBytes?: number,
): object {
  const { address } = message;
  const { properties, body } = message.encoding.basicContent(message.properties, message.body);
  const bodyBytes = wholeBodyBytes ?? body.length;
  const keyAt = 1 + address.readUInt8();
  const shown = body.subarray(0, truncate);
  const text = encoding === "auto" ? textOf(shown, shown.length < bodyBytes) : undefined;
  return {
    exchange: address.toString("utf8", 1, keyAt),
    routing_key: address.toString("utf8", keyAt + 1),
    properties: propertiesJson(PropertyList.decode(properties)),
    payload: text ?? shown.toString("base64"),
    payload_bytes: bodyBytes,
    payload_encoding: text === undefined ? "base64" : "string",
  };
}

/** Undefined unless the bytes are UTF-8. A body that was cut may end within a character, which is then left out. */
function textOf(bytes: Buffer, isCut: boolean): string | undefined {
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes, { stream: isCut });
  } catch {
    return undefined;
  }
}

function encodeProperties(given: z.output<typeof publishShape>["properties"]): Buffer {
  const bytes = propertiesFromJson(given).encode();
  if (bytes.length > MAX_PROPERTIES_BYTES) {
    throw new HttpError(413, `properties: they take more than ${MAX_PROPERTIES_BYTES} bytes`);
  }
  return bytes;
}

/** For a message without properties this is an empty list, and not an object, as in RabbitMQ. */
function propertiesJson(list: PropertyList): object {
  return list.values.size === 0 ? [] : propertiesToJson(list);
}
