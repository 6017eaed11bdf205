// A batch's body is its messages one after another. Each is:
//
//   body size (4)  properties size (4)  exchange, routing key  properties  body
//
// The exchange and routing key (the address) and the properties are the bytes that came in, and that go out.
import { readUint32, writeUint32 } from "../amqp/fast-bytes.ts";

export const MESSAGE_HEADER_BYTES = 8;

export function writeMessageHeader(bytes: Buffer, at: number, propertiesBytes: number, bodyBytes: number): void {
  writeUint32(bytes, at, bodyBytes);
  writeUint32(bytes, at + 4, propertiesBytes);
}

/** Finds the parts of one message. It is reused, so that a delivery allocates nothing. */
export class MessageView {
  bytes: Buffer = Buffer.alloc(0);
  start = 0;
  addressAt = 0;
  propertiesAt = 0;
  bodyAt = 0;
  end = 0;

  moveTo(bytes: Buffer, at: number): void {
    this.bytes = bytes;
    this.start = at;
    this.addressAt = at + MESSAGE_HEADER_BYTES;
    const routingKeyAt = this.addressAt + 1 + (bytes[this.addressAt] as number);
    this.propertiesAt = routingKeyAt + 1 + (bytes[routingKeyAt] as number);
    this.bodyAt = this.propertiesAt + readUint32(bytes, at + 4);
    this.end = this.bodyAt + readUint32(bytes, at);
  }
}
