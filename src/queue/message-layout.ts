// A batch's body is its messages one after another. Each is:
//
//   body size (4)  properties size (4)  exchange, routing key  properties  body
//
// The exchange and routing key (the address) and the properties are the bytes that came in, and that go out.
import { readUint32, writeUint32 } from "../amqp/fast-bytes.ts";
import { PropertyList } from "../amqp/property-list.ts";

export const MESSAGE_HEADER_BYTES = 8;

const NOTHING: Buffer = Buffer.alloc(0);

export function writeMessageHeader(bytes: Buffer, at: number, propertiesBytes: number, bodyBytes: number): void {
  writeUint32(bytes, at, bodyBytes);
  writeUint32(bytes, at + 4, propertiesBytes);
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
  static of(address: Buffer, properties: Buffer, body: Buffer): MessageView {
    const bytes = Buffer.concat([Buffer.allocUnsafe(MESSAGE_HEADER_BYTES), address, properties, body]);
    writeMessageHeader(bytes, 0, properties.length, body.length);
    return new MessageView().moveTo(bytes, 0);
  }

  get address(): Buffer {
    return this.bytes.subarray(this.addressAt, this.propertiesAt);
  }

  get properties(): Buffer {
    return this.bytes.subarray(this.propertiesAt, this.bodyAt);
  }

  get body(): Buffer {
    return this.bytes.subarray(this.bodyAt, this.end);
  }

  copy(): MessageView {
    return new MessageView().moveTo(Buffer.from(this.bytes.subarray(this.start, this.end)), 0);
  }

  clear(): void {
    this.bytes = NOTHING;
  }

  moveTo(bytes: Buffer, at: number): this {
    this.bytes = bytes;
    this.start = at;
    this.addressAt = at + MESSAGE_HEADER_BYTES;
    const routingKeyAt = this.addressAt + 1 + (bytes[this.addressAt] as number);
    this.propertiesAt = routingKeyAt + 1 + (bytes[routingKeyAt] as number);
    this.bodyAt = this.propertiesAt + readUint32(bytes, at + 4);
    this.end = this.bodyAt + readUint32(bytes, at);
    return this;
  }
}

export function withDeliveryCount(message: MessageView, count: number): MessageView {
  const properties = PropertyList.decode(message.properties);
  properties.headers = properties.headers.set("x-delivery-count", { type: "long", value: BigInt(count) });
  return MessageView.of(message.address, properties.encode(), message.body);
}
