// Carries a message's properties through amqplib as bytes. Its own codec rounds large integers, forgets the types of
// numbers and mangles text that is not UTF-8. It offers no way round that, so this file uses its insides, and
// package.json pins its version.
import type { ConfirmChannel, Message } from "amqplib";
import { CONTENT_HEADER_PREFIX_BYTES, FRAME_CONTENT_HEADER, FRAME_END, FRAME_HEADER_BYTES } from "../../amqp/frames.ts";
import { encodeMethodFrame } from "../../amqp/method-codec.ts";
import { METHODS } from "../../amqp/methods.ts";
import { assert } from "../../platform/assert.ts";

interface Insides {
  readonly ch: number;
  readonly connection: {
    readonly unparsed: { readonly bytes: Buffer };
    readonly channels: readonly { readonly buffer: { write(frames: Buffer): void } }[];
    /** Only a content header has a `size`, and its `fields` become the message's `properties`. */
    recvFrame(): false | { readonly size?: number; readonly fields: object };
    sendContent(channel: number, body: Buffer): void;
  };
  pushConfirmCallback(confirmed: (nack: unknown) => void): void;
}

const PROPERTIES_AT: number = FRAME_HEADER_BYTES + CONTENT_HEADER_PREFIX_BYTES;
const [BASIC_CLASS] = METHODS["basic.publish"];

const originals = new WeakMap<object, Buffer>();

/** For every message that comes over the channel's connection from now on. */
export function keepRawProperties(channel: ConfirmChannel): void {
  const { connection } = channel as unknown as Insides;
  const receive = connection.recvFrame.bind(connection);
  connection.recvFrame = (): ReturnType<typeof receive> => {
    const { bytes } = connection.unparsed;
    const frame = receive();
    // It calls itself after each read, and only the innermost call has seen the whole frame.
    if (frame && frame.size !== undefined && !originals.has(frame.fields)) {
      const end = FRAME_HEADER_BYTES + bytes.readUInt32BE(3);
      originals.set(frame.fields, Buffer.from(bytes.subarray(PROPERTIES_AT, end)));
    }
    return frame;
  };
}

export function rawPropertiesOf({ properties }: Message): Buffer {
  const bytes = originals.get(properties);
  assert(bytes, "a message's properties were kept as it arrived");
  return bytes;
}

/** `sendToQueue`, for a mandatory message. */
export function sendRaw(
  channel: ConfirmChannel,
  queue: string,
  { properties, body }: { readonly properties: Buffer; readonly body: Buffer },
  confirmed: (nack: unknown) => void,
): void {
  const insides = channel as unknown as Insides;
  const { ch: number, connection } = insides;
  const address = { exchange: "", routingKey: queue };
  const method = { name: "basic.publish", reserved: 0, ...address, mandatory: true, immediate: false } as const;
  const header = Buffer.alloc(PROPERTIES_AT);
  header.writeUInt8(FRAME_CONTENT_HEADER, 0);
  header.writeUInt16BE(number, 1);
  header.writeUInt32BE(CONTENT_HEADER_PREFIX_BYTES + properties.length, 3);
  header.writeUInt16BE(BASIC_CLASS, FRAME_HEADER_BYTES);
  header.writeBigUInt64BE(BigInt(body.length), FRAME_HEADER_BYTES + 4);
  const frames = [encodeMethodFrame(number, method), header, properties, Buffer.of(FRAME_END)];
  const outlet = connection.channels[number];
  assert(outlet, "a channel that is open has an outlet");
  outlet.buffer.write(Buffer.concat(frames));
  connection.sendContent(number, body);
  insides.pushConfirmCallback(confirmed);
}
