// A batch's body is its messages one after another. Each is:
//
//   body size (4)  flags and properties size (4)  [annotations size (4)  annotations]  address  properties  body
//
// The address (the exchange and the routing key) and the properties are the bytes that came in, and that go out. The top
// bit of the flags says whether there are annotations, and the next three which protocol's encoding the rest has: see
// `encodings/table.ts`.
import type { FieldValue } from "../../amqp/field-table.ts";
import { broken } from "../../platform/assert.ts";
import { readUint32, writeUint32 } from "../../primitives/bytes.ts";
import type { MessageEncoding } from "./encodings/encoding.ts";
import { ENCODINGS } from "./encodings/table.ts";

const MESSAGE_HEADER_BYTES = 8;
const ANNOTATIONS_SIZE_BYTES = 4;
const IS_ANNOTATED = 0x80;
const ENCODING_SHIFT = 28;
const ENCODING_MASK = 0b111;
const PROPERTIES_SIZE_MASK = 2 ** ENCODING_SHIFT - 1;

const NOTHING: Buffer = Buffer.alloc(0);

/** The size of all that comes before the address. */
export function messageHeadBytes(annotations: Buffer | undefined): number {
  return annotations ? MESSAGE_HEADER_BYTES + ANNOTATIONS_SIZE_BYTES + annotations.length : MESSAGE_HEADER_BYTES;
}

/** Returns where the address goes. */
export function writeMessageHead(
  bytes: Buffer,
  at: number,
  propertiesBytes: number,
  bodyBytes: number,
  annotations: Buffer | undefined,
  encoding: MessageEncoding,
): number {
  writeUint32(bytes, at, bodyBytes);
  writeUint32(bytes, at + 4, propertiesBytes | (encoding.code << ENCODING_SHIFT));
  if (annotations) {
    bytes[at + 4] = (bytes[at + 4] as number) | IS_ANNOTATED;
    writeUint32(bytes, at + MESSAGE_HEADER_BYTES, annotations.length);
    bytes.set(annotations, at + MESSAGE_HEADER_BYTES + ANNOTATIONS_SIZE_BYTES);
  }
  return at + messageHeadBytes(annotations);
}

/** Finds the parts of one message. It is reused, so that a delivery allocates nothing. */
export class MessageView {
  bytes: Buffer = NOTHING;
  start = 0;
  addressAt = 0;
  propertiesAt = 0;
  bodyAt = 0;
  end = 0;

  /** A message in a buffer of its own. */
  static of(
    address: Buffer,
    properties: Buffer,
    body: Buffer,
    encoding: MessageEncoding,
    annotations?: Buffer,
  ): MessageView {
    const bytes = Buffer.concat([Buffer.allocUnsafe(messageHeadBytes(annotations)), address, properties, body]);
    writeMessageHead(bytes, 0, properties.length, body.length, annotations, encoding);
    return new MessageView().moveTo(bytes, 0);
  }

  get encoding(): MessageEncoding {
    const code = ((this.bytes[this.start + 4] as number) >> (ENCODING_SHIFT - 24)) & ENCODING_MASK;
    return ENCODINGS[code] ?? broken("a stored message has a known encoding", { code });
  }

  get isAnnotated(): boolean {
    return this.addressAt > this.start + MESSAGE_HEADER_BYTES;
  }

  /** Empty if it has none. */
  get annotations(): Buffer {
    return this.bytes.subarray(this.start + MESSAGE_HEADER_BYTES + ANNOTATIONS_SIZE_BYTES, this.addressAt);
  }

  get address(): Buffer {
    return this.bytes.subarray(this.addressAt, this.propertiesAt);
  }

  get routingKey(): Buffer {
    return this.bytes.subarray(this.addressAt + 2 + (this.bytes[this.addressAt] as number), this.propertiesAt);
  }

  get properties(): Buffer {
    return this.bytes.subarray(this.propertiesAt, this.bodyAt);
  }

  get body(): Buffer {
    return this.bytes.subarray(this.bodyAt, this.end);
  }

  /** A header that is stored with the message. Those that the broker adds to a delivery are not found. */
  header(name: Buffer): FieldValue | undefined {
    return this.encoding.header(this.bytes, this.propertiesAt, this.bodyAt, name);
  }

  /** A copy in a buffer of its own, with no more than this much of the body. */
  truncated(maxBodyBytes: number): MessageView {
    const end = Math.min(this.end, this.bodyAt + maxBodyBytes);
    const copy = Buffer.from(this.bytes.subarray(this.start, end));
    writeUint32(copy, 0, end - this.bodyAt);
    return new MessageView().moveTo(copy, 0);
  }

  clear(): void {
    this.bytes = NOTHING;
  }

  moveTo(bytes: Buffer, at: number): this {
    this.bytes = bytes;
    this.start = at;
    this.addressAt = at + MESSAGE_HEADER_BYTES;
    if ((bytes[at + 4] as number) & IS_ANNOTATED)
      this.addressAt += ANNOTATIONS_SIZE_BYTES + readUint32(bytes, this.addressAt);
    const routingKeyAt = this.addressAt + 1 + (bytes[this.addressAt] as number);
    this.propertiesAt = routingKeyAt + 1 + (bytes[routingKeyAt] as number);
    this.bodyAt = this.propertiesAt + (readUint32(bytes, at + 4) & PROPERTIES_SIZE_MASK);
    this.end = this.bodyAt + readUint32(bytes, at);
    return this;
  }
}
