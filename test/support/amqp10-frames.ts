// Frames and messages of AMQP 1.0 as plain objects. It knows the fields from the standard, and not from the broker's code.
import { ValueDecoder } from "../../src/amqp10/types/decoder.ts";
import { DESCRIPTORS } from "../../src/amqp10/types/descriptors.ts";
import { ValueEncoder } from "../../src/amqp10/types/encoder.ts";

const TERMINUS = "address:string durable:uint expiryPolicy:symbol timeout:uint dynamic:boolean nodeProperties";

/** A field without a type takes a composite, such as `{ kind: "accepted" }`, or a value of the broker's own codec. */
const FIELDS = Object.entries({
  saslMechanisms: "mechanisms:symbols",
  saslInit: "mechanism:symbol response:binary",
  saslChallenge: "challenge:binary",
  saslResponse: "response:binary",
  saslOutcome: "code:ubyte",
  open: `containerId:string hostname:string maxFrameSize:uint channelMax:ushort idleTimeOut:uint outgoingLocales
    incomingLocales offered:symbols desired:symbols properties`,
  begin: "remoteChannel:ushort nextOutgoingId:uint incomingWindow:uint outgoingWindow:uint handleMax:uint",
  attach: `name:string handle:uint role:boolean sndSettleMode:ubyte rcvSettleMode:ubyte source target unsettled
    incomplete:boolean initialDeliveryCount:uint maxMessageSize:ulong offered:symbols desired:symbols properties`,
  flow: `nextIncomingId:uint incomingWindow:uint nextOutgoingId:uint outgoingWindow:uint handle:uint deliveryCount:uint
    linkCredit:uint available:uint drain:boolean echo:boolean`,
  transfer: `handle:uint deliveryId:uint deliveryTag:binary messageFormat:uint settled:boolean more:boolean
    rcvSettleMode:ubyte state resume:boolean aborted:boolean`,
  disposition: "role:boolean first:uint last:uint settled:boolean state",
  detach: "handle:uint closed:boolean error",
  end: "error",
  close: "error",
  error: "condition:symbol description:string",
  source: `${TERMINUS} distributionMode:symbol filter defaultOutcome outcomes:symbols capabilities:symbols`,
  target: `${TERMINUS} capabilities:symbols`,
  coordinator: "capabilities:symbols",
  received: "section:uint offset:ulong",
  accepted: "",
  released: "",
  rejected: "error",
  modified: "deliveryFailed:boolean undeliverableHere:boolean annotations",
  header: "durable:boolean priority:ubyte ttl:uint firstAcquirer:boolean deliveryCount:uint",
  properties: "messageId:string userId:binary to:string subject:string replyTo:string correlationId:string",
}).map(([kind, fields]) => ({ kind, fields: (fields.match(/\S+/g) ?? []).map((field) => field.split(":")) }));

export const SASL_HEADER = Buffer.from("AMQP\x03\x01\x00\x00", "latin1");
export const AMQP_HEADER = Buffer.from("AMQP\x00\x01\x00\x00", "latin1");

function writeComposite(out, composite) {
  const { fields } = FIELDS.find(({ kind }) => kind === composite.kind);
  const mark = out.descriptor(DESCRIPTORS[composite.kind]).beginList();
  for (const [name, type] of fields) {
    const value = composite[name];
    if (value === undefined) out.null();
    else if (type) out[type](type === "binary" ? Buffer.from(value) : value);
    else if (value.kind) writeComposite(out, value);
    else out.value(value);
  }
  return out.endList(mark, fields.length);
}

function plain({ type, value, descriptor }) {
  if (type === "list" || type === "array") return value.map(plain);
  if (type === "map") return Object.fromEntries(value.map((entry) => entry.map(plain)));
  if (type !== "described") return typeof value === "bigint" ? Number(value) : value;
  const [kind] = Object.entries(DESCRIPTORS).find(([, code]) => code === plain(descriptor)) ?? [plain(descriptor)];
  const fields = FIELDS.find((composite) => composite.kind === kind)?.fields;
  if (!fields) return { kind, value: plain(value) };
  const given = plain(value).flatMap((item, i) => (item === undefined || !fields[i] ? [] : [[fields[i][0], item]]));
  return { kind, ...Object.fromEntries(given) };
}

export function rawFrame(channel, body, type = 0) {
  const head = Buffer.of(0, 0, 0, 0, 2, type, channel >> 8, channel);
  head.writeUInt32BE(head.length + body.length);
  return Buffer.concat([head, body]);
}

export function frame(channel, kind, fields = {}, payload = Buffer.alloc(0)) {
  const body = writeComposite(new ValueEncoder(), { kind, ...fields }).finish();
  return rawFrame(channel, Buffer.concat([body, payload]), kind.startsWith("sasl") ? 1 : 0);
}

/** A message with one data section. The two maps are values of the broker's own codec. */
export function message(body, { header = { durable: true }, annotations, properties, applicationProperties } = {}) {
  const out = writeComposite(new ValueEncoder(), { kind: "header", ...header });
  if (annotations) out.descriptor(DESCRIPTORS.messageAnnotations).value(annotations);
  if (properties) writeComposite(out, { kind: "properties", ...properties });
  if (applicationProperties) out.descriptor(DESCRIPTORS.applicationProperties).value(applicationProperties);
  return out.descriptor(DESCRIPTORS.data).binary(Buffer.from(body)).finish();
}

/** Its sections by kind, and the `body` of its data section. */
export function decodeMessage(payload) {
  const sections = {};
  for (const input = new ValueDecoder(payload); !input.isAtEnd; ) {
    const section = plain(input.value());
    sections[section.kind] = section.value ?? section;
  }
  return { ...sections, body: sections.data };
}

/** Returns a function that takes what a broker sends. A frame has its `kind`, `channel`, `sizeBytes` and `payload`. */
export function frameParser(take) {
  let bytes = Buffer.alloc(0);
  return (chunk) => {
    bytes = Buffer.concat([bytes, chunk]);
    while (bytes.length >= 8) {
      const isHeader = bytes.toString("latin1", 0, 4) === "AMQP";
      const sizeBytes = isHeader ? 8 : bytes.readUInt32BE(0);
      if (bytes.length < sizeBytes) return;
      const whole = bytes.subarray(0, sizeBytes);
      bytes = bytes.subarray(sizeBytes);
      take(isHeader ? { kind: "protocol", header: whole } : decodeFrame(whole));
    }
  };
}

function decodeFrame(bytes) {
  const input = new ValueDecoder(bytes, 4 * bytes[4]);
  const performative = input.isAtEnd ? { kind: "empty" } : plain(input.value());
  return {
    ...performative,
    channel: bytes.readUInt16BE(6),
    sizeBytes: bytes.length,
    payload: bytes.subarray(input.at),
  };
}
