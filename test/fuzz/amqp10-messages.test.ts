// Whatever the ingress of either protocol lets in must be fit for every reader, in both protocols.
import rhea from "rhea";
import { expect } from "vitest";
import { AmqpError } from "../../src/amqp/errors.ts";
import { tableField, textField } from "../../src/amqp/field-table.ts";
import { PropertyScan } from "../../src/amqp/properties.ts";
import { PropertyList } from "../../src/amqp/property-list.ts";
import { announcedPayloadBytes, checkPayload } from "../../src/amqp10/message/payload.ts";
import { DecodeError } from "../../src/amqp10/types/decode-error.ts";
import { ValueDecoder } from "../../src/amqp10/types/decoder.ts";
import { mapValue, stringValue } from "../../src/amqp10/types/value.ts";
import { Publication } from "../../src/broker/publish/publication.ts";
import { readPayload } from "../../src/broker/publish/transfer-payload.ts";
import { encodeAnnotations, withDeath } from "../../src/queue/message/annotations.ts";
import { deathsOf } from "../../src/queue/message/deaths.ts";
import { forDelivery } from "../../src/queue/message/delivery-headers.ts";
import { OutgoingPayload } from "../../src/queue/message/outgoing-payload.ts";
import { shownMessageOf } from "../../src/queue/message/shown-message.ts";
import { addedAnnotationsOf, withAddedAnnotations } from "../../src/queue/modifications/modification.ts";
import { bareOf, decode, encode, payloadOf } from "../amqp10/arbitraries.ts";
import { fuzz, mutate, unlessRefused } from "./support.ts";

const { types } = rhea;
const ADDRESS = Buffer.from("\x01x\x02k\xff", "latin1");
/** The codes of types, so that an edit often leaves another valid value. */
const SPLINTERS = "00 ff 40 41 43 44 45 5001 5307 5402 a000 a100 a300 c10100 e0020340 ffffffff"
  .split(" ")
  .map((code) => Buffer.from(code, "hex"));

const METADATA = {
  durable: true,
  ttl: 5000,
  delivery_annotations: { "x-hop": 1 },
  message_annotations: {
    "x-cc": ["a"],
    "x-exchange": "old",
    "x-basic-type": "t",
    "x-opt-deaths": [{ queue: "q", reason: "rejected", count: 2, ttl: 5, "first-time": new Date(9000) }],
  },
  message_id: Buffer.alloc(16, 7),
  correlation_id: 9,
  user_id: "guest",
  reply_to: "/queues/a%20b",
  creation_time: new Date(5000),
  group_id: "g",
  application_properties: { price: types.Decimal32(Buffer.alloc(4, 0x32)), letter: types.wrap_char(65) },
};
const PAYLOADS = [
  { ...METADATA, body: rhea.message.data_section(Buffer.from("m")) },
  { ...METADATA, body: rhea.message.data_sections([Buffer.from("a"), Buffer.from("b")]), footer: { sum: 1 } },
  { body: [1, { a: types.wrap_array([1, 2], 0x71) }] },
  { body: "text" },
].map(payloadOf);
PAYLOADS.push(rhea.message.encode({ footer: { sum: 1 }, body: "after the footer" }));

const basic = new PropertyList();
for (const name of ["contentType", "replyTo", "messageId", "userId", "appId"]) basic.setText(name, "text");
basic.setText("type", "amqp-1.0");
basic.setText("expiration", "9999999999");
basic.setTimestamp(7n);
const death = new Map([
  ["queue", textField("q")],
  ["count", { type: "long", value: 1n }],
  ["original-expiration", textField("5")],
]);
basic.headers = new Map([
  ["name", textField("v")],
  ["price", { type: "decimal", scale: 1, digits: 5 }],
  ["x-death", { type: "array", value: [tableField(death)] }],
  ["x-time", { type: "timestamp", value: 3n }],
]);
const BASIC_PROPERTIES = basic.encode();

const died = (wallSeconds) => ({
  queue: "q",
  death: "rejected",
  count: 1,
  wallSeconds,
  exchange: Buffer.of(0xff),
  routingKeys: [ADDRESS],
});
const DEATHS = encodeAnnotations(withDeath(withDeath({}, died(1)), died(2)));
const ADDED = addedAnnotationsOf(mapValue("symbol", { "x-why": stringValue("busy") }));

/** Returns the payloads that a consumer of AMQP 1.0 would get, at first and after the message has been through much. */
function readInEveryWay(publication) {
  const fresh = publication.toView();
  const { encoding, properties } = fresh;
  publication.annotations = DEATHS;
  publication.properties.set(encoding.withoutTtl(properties).properties);
  const worn = withAddedAnnotations(publication.toView(), ADDED);
  encoding.headers(properties);
  encoding.basicProperties(properties);
  deathsOf(worn);
  shownMessageOf(worn, 1, 5);
  return [fresh, forDelivery(worn, 3, 2)].map((message) => {
    const converted = encoding.basicContent(message.properties, message.body).properties;
    new PropertyScan().scan(converted, 0, converted.length);
    const { bytes } = new OutgoingPayload().set(message, false).detach();
    checkPayload(bytes, 0, bytes.length);
    return bytes;
  });
}

fuzz("a value is refused, or read the same once it is written again", 12_000, (random) => {
  const bytes = mutate(random, random.pick(PAYLOADS).subarray(random.below(8)), SPLINTERS);
  const input = new ValueDecoder(bytes);
  unlessRefused([DecodeError], () => new ValueDecoder(bytes).skip());
  const next = () => unlessRefused([DecodeError], () => input.value());
  for (let value = next(); value; value = next()) {
    expect(encode(decode(encode(value))).equals(encode(value))).toBe(true);
  }
});

fuzz("a payload that is let in can be read in every way, and keeps its bare message", 16_000, (random) => {
  const bytes = mutate(random, random.pick(PAYLOADS), SPLINTERS);
  expect(announcedPayloadBytes(bytes, 0, bytes.length)).toBeGreaterThanOrEqual(bytes.length);
  const publication = Publication.of(ADDRESS, ADDRESS, ADDRESS);
  if (!unlessRefused([DecodeError], () => readPayload(bytes, 0, bytes.length, publication) ?? true)) return;
  publication.scan().userIdIn(publication.properties.bytes);
  const [first, later] = readInEveryWay(publication).map(bareOf);
  const { metadataEnd, bodyAt } = checkPayload(bytes, 0, bytes.length);
  const inOrder = Buffer.concat([
    bytes.subarray(0, metadataEnd),
    bytes.subarray(bodyAt),
    bytes.subarray(metadataEnd, bodyAt),
  ]);
  expect(first.equals(bareOf(inOrder)) && later.equals(first)).toBe(true);
});

fuzz("properties of 0-9-1 that are let in can be read in every way", 8000, (random) => {
  const publication = Publication.of(
    ADDRESS,
    mutate(random, BASIC_PROPERTIES),
    mutate(random, PAYLOADS[3].subarray(random.below(30))),
  );
  const isValid = unlessRefused([AmqpError], () => publication.scan().ttlMsIn(publication.properties.bytes) ?? true);
  if (isValid) expect(readInEveryWay(publication)).toHaveLength(2);
});
