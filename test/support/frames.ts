import { FRAME_BODY, FRAME_CONTENT_HEADER, FRAME_END } from "../../src/amqp/frames.ts";
import { encodeMethodFrame } from "../../src/amqp/method-codec.ts";
import { METHODS } from "../../src/amqp/methods.ts";

const BLANK = { bit: false, shortstr: "", longstr: Buffer.alloc(0), table: new Map() };
const NO_PROPERTIES = Buffer.of(0, 0);
const PERSISTENT = Buffer.of(0x10, 0, 2);

export function frame(type, channel, payload) {
  const header = Buffer.alloc(7);
  header.writeUInt8(type, 0);
  header.writeUInt16BE(channel, 1);
  header.writeUInt32BE(payload.length, 3);
  return Buffer.concat([header, payload, Buffer.of(FRAME_END)]);
}

/** Arguments that are left out are false, zero or empty. */
export function methodFrame(channel, name, fields = {}) {
  const blanks = Object.entries(METHODS[name][2]).map(([key, type]) => [key, BLANK[type] ?? 0]);
  return encodeMethodFrame(channel, { ...Object.fromEntries(blanks), ...fields, name });
}

export function headerFrame(channel, bodyBytes, properties = NO_PROPERTIES, classId = 60) {
  const prefix = Buffer.alloc(12);
  prefix.writeUInt16BE(classId, 0);
  prefix.writeBigUInt64BE(BigInt(bodyBytes), 4);
  return frame(FRAME_CONTENT_HEADER, channel, Buffer.concat([prefix, properties]));
}

export function bodyFrame(channel, body) {
  return frame(FRAME_BODY, channel, Buffer.from(body));
}

/** A whole publish, with its body in one frame. */
export function messageFrames(routingKey, body, { channel = 1, persistent = true, properties, ...fields } = {}) {
  return Buffer.concat([
    methodFrame(channel, "basic.publish", { routingKey, ...fields }),
    headerFrame(channel, Buffer.byteLength(body), properties ?? (persistent ? PERSISTENT : NO_PROPERTIES)),
    bodyFrame(channel, body),
  ]);
}
