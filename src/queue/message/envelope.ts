// A shovel speaks AMQP 0-9-1, also to its own node. So that a message of another encoding passes through it unchanged,
// the node and its shovel send it in an *envelope*:
//
//   properties:  00 01  the code of the encoding (1)  the size of the message's own properties (4)
//   body:        the message's own properties, and then its body
//
// Those flags are not valid in AMQP 0-9-1, so no stored message can pass for an envelope, and no other client can send one.
import { readUint16, readUint32, writeUint16, writeUint32 } from "../../primitives/bytes.ts";
import type { MessageEncoding } from "./encodings/encoding.ts";
import { ENCODINGS } from "./encodings/table.ts";

const FLAGS = 0x0001;
const CODE_AT = 2;
const SIZE_AT = 3;
const ENVELOPE_BYTES = 7;

export interface MessageEnvelope {
  readonly encoding: MessageEncoding;
  readonly propertiesBytes: number;
}

export function encodeEnvelope({ encoding, propertiesBytes }: MessageEnvelope): Buffer {
  const bytes = Buffer.allocUnsafe(ENVELOPE_BYTES);
  writeUint16(bytes, 0, FLAGS);
  bytes[CODE_AT] = encoding.code;
  writeUint32(bytes, SIZE_AT, propertiesBytes);
  return bytes;
}

/** Undefined for ordinary properties. What is in an envelope is not checked, so they must come from this process. */
export function decodeEnvelope(bytes: Buffer, start = 0, end: number = bytes.length): MessageEnvelope | undefined {
  if (end - start !== ENVELOPE_BYTES || readUint16(bytes, start) !== FLAGS) return undefined;
  const encoding = ENCODINGS[bytes[start + CODE_AT] as number];
  return encoding && { encoding, propertiesBytes: readUint32(bytes, start + SIZE_AT) };
}
