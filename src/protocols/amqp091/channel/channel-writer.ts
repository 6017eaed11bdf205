import {
  CONTENT_HEADER_PREFIX_BYTES,
  FRAME_BODY,
  FRAME_CONTENT_HEADER,
  FRAME_END,
  FRAME_HEADER_BYTES,
  FRAME_METHOD,
  FRAME_OVERHEAD_BYTES,
} from "../../../amqp/frames.ts";
import { encodeMethodFrame } from "../../../amqp/method-codec.ts";
import { type AmqpMethod, type MethodOf, methodIds, methodKey } from "../../../amqp/methods.ts";
import type { BasicContent } from "../../../amqp10/message/to-basic.ts";
import { copyBytes, writeUint16, writeUint32, writeUint64 } from "../../../primitives/bytes.ts";
import { encodeEnvelope } from "../../../queue/message/envelope.ts";
import type { MessageView } from "../../../queue/message/layout.ts";
import type { Outbox } from "../../../transport/outbox.ts";

const BASIC_CLASS: number = methodIds("basic.deliver").classId;
const ACK: number = methodKey("basic.ack");
const NACK: number = methodKey("basic.nack");
const CONFIRM_BYTES = 13;
/** The delivery tag and the redelivered flag, which are the last bytes before the address in a deliver and a get-ok. */
const TAG_BYTES = 9;
const EMPTY_ADDRESS_BYTES = 2;
const NO_SUFFIX: Buffer = Buffer.alloc(0);
const NO_ADDRESS = { exchange: "", routingKey: "" };

/**
 * Encodes a method whose address (its exchange and routing key) is empty, and returns the bytes before and after the
 * address. A stored message has its address in wire form, which is copied in between.
 */
function aroundAddress(method: MethodOf<"basic.deliver" | "basic.get-ok" | "basic.return">): [Buffer, Buffer] {
  const payload = encodeMethodFrame(0, method).subarray(FRAME_HEADER_BYTES, -1);
  const suffixAt = payload.length - (method.name === "basic.get-ok" ? 4 : 0);
  return [Buffer.from(payload.subarray(0, suffixAt - EMPTY_ADDRESS_BYTES)), payload.subarray(suffixAt)];
}

/**
 * Returns the bytes with which every delivery to one consumer starts. `deliver` overwrites the tag and flag in them.
 */
export function deliveryPrefix(consumerTag: string): Buffer {
  return aroundAddress({ name: "basic.deliver", consumerTag, deliveryTag: 0, redelivered: false, ...NO_ADDRESS })[0];
}

const [RETURN_PREFIX] = aroundAddress({ name: "basic.return", replyCode: 312, replyText: "NO_ROUTE", ...NO_ADDRESS });

/** Writes one channel's frames. Messages and confirms go straight into the outbox, with nothing allocated. */
export class ChannelWriter {
  readonly outbox: Outbox;
  readonly #channel: number;
  readonly #maxBodyBytes: number;
  readonly #usesEnvelopes: boolean;

  /** `usesEnvelopes` is for a shovel of this node, which passes a message of AMQP 1.0 on without converting it. */
  constructor(outbox: Outbox, channel: number, frameMax: number, usesEnvelopes: boolean) {
    this.#usesEnvelopes = usesEnvelopes;
    this.outbox = outbox;
    this.#channel = channel;
    this.#maxBodyBytes = frameMax - FRAME_OVERHEAD_BYTES;
  }

  method(method: AmqpMethod): void {
    this.outbox.send(encodeMethodFrame(this.#channel, method));
  }

  confirm(tag: number, multiple: boolean, isAck: boolean): void {
    const start = this.outbox.reserve(FRAME_OVERHEAD_BYTES + CONFIRM_BYTES);
    const { bytes } = this.outbox;
    const at = this.#frame(bytes, start, FRAME_METHOD, CONFIRM_BYTES);
    writeUint32(bytes, at, isAck ? ACK : NACK);
    writeUint64(bytes, at + 4, tag);
    bytes[at + 12] = multiple ? 1 : 0;
  }

  /**
   * `source` is the one that was named to `Outbox.room`, so that a large message is charged to the room kept for it.
   */
  deliver(prefix: Buffer, tag: number, redelivered: boolean, message: MessageView, source: object | undefined): void {
    writeUint64(prefix, prefix.length - TAG_BYTES, tag);
    prefix[prefix.length - 1] = redelivered ? 1 : 0;
    this.#message(prefix, message, NO_SUFFIX, source);
  }

  getOk(deliveryTag: number, redelivered: boolean, messageCount: number, message: MessageView, source: object): void {
    const [prefix, suffix] = aroundAddress({
      name: "basic.get-ok",
      deliveryTag,
      redelivered,
      messageCount,
      ...NO_ADDRESS,
    });
    this.#message(prefix, message, suffix, source);
  }

  returned(message: MessageView): void {
    this.#message(RETURN_PREFIX, message, NO_SUFFIX, undefined);
  }

  #message(prefix: Buffer, message: MessageView, suffix: Buffer, source: object | undefined): void {
    const { addressAt } = message;
    const methodBytes = prefix.length + message.propertiesAt - addressAt + suffix.length;
    let { bytes: from, propertiesAt, bodyAt, end } = message;
    let propertiesFrom = from;
    let propertiesEnd = bodyAt;
    if (!message.encoding.isBasic) {
      const { properties, body } = this.#basicContentOf(message);
      [propertiesFrom, propertiesAt, propertiesEnd] = [properties, 0, properties.length];
      [from, bodyAt, end] = [body, 0, body.length];
    }
    const headerBytes = CONTENT_HEADER_PREFIX_BYTES + propertiesEnd - propertiesAt;
    const frameCount = 2 + Math.ceil((end - bodyAt) / this.#maxBodyBytes);
    const sizeBytes = methodBytes + headerBytes + end - bodyAt + frameCount * FRAME_OVERHEAD_BYTES;
    let at = this.outbox.reserve(sizeBytes, source, message.end - message.bodyAt);
    const { bytes } = this.outbox;

    at = copyBytes(prefix, 0, prefix.length, bytes, this.#frame(bytes, at, FRAME_METHOD, methodBytes));
    at = copyBytes(message.bytes, addressAt, message.propertiesAt, bytes, at);
    at = copyBytes(suffix, 0, suffix.length, bytes, at) + 1;

    at = this.#frame(bytes, at, FRAME_CONTENT_HEADER, headerBytes);
    writeUint32(bytes, at, BASIC_CLASS << 16);
    writeUint64(bytes, at + 4, end - bodyAt);
    at = copyBytes(propertiesFrom, propertiesAt, propertiesEnd, bytes, at + CONTENT_HEADER_PREFIX_BYTES) + 1;

    for (let part = bodyAt; part < end; part += this.#maxBodyBytes) {
      const partEnd = Math.min(part + this.#maxBodyBytes, end);
      at = copyBytes(from, part, partEnd, bytes, this.#frame(bytes, at, FRAME_BODY, partEnd - part)) + 1;
    }
  }

  #basicContentOf({ encoding, properties, body, bytes, propertiesAt, end }: MessageView): BasicContent {
    if (!this.#usesEnvelopes) {
      return encoding.basicContent(properties, body, this.#maxBodyBytes - CONTENT_HEADER_PREFIX_BYTES);
    }
    const envelope = encodeEnvelope({ encoding, propertiesBytes: properties.length });
    return { properties: envelope, body: bytes.subarray(propertiesAt, end) };
  }

  /** Writes a frame's header and end marker, and returns where its payload goes. */
  #frame(bytes: Buffer, at: number, type: number, payloadBytes: number): number {
    bytes[at] = type;
    writeUint16(bytes, at + 1, this.#channel);
    writeUint32(bytes, at + 3, payloadBytes);
    bytes[at + FRAME_HEADER_BYTES + payloadBytes] = FRAME_END;
    return at + FRAME_HEADER_BYTES;
  }
}
