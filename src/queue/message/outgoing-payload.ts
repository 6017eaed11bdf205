import { DEATHS_ANNOTATION, textEntriesAt } from "../../amqp10/message/headers.ts";
import { writeChangedMap, writeHeader } from "../../amqp10/message/rewriting.ts";
import { DESCRIPTORS } from "../../amqp10/types/descriptors.ts";
import { ValueEncoder } from "../../amqp10/types/encoder.ts";
import { type AmqpValue, type MapEntry, textOfValue } from "../../amqp10/types/value.ts";
import { copyBytes } from "../../primitives/bytes.ts";
import { GrowingBuffer } from "../../primitives/growing-buffer.ts";
import { type Annotations, decodeAnnotations } from "./annotations.ts";
import { X_DEATH } from "./delivery-headers.ts";
import type { MessageEncoding, SectionSource } from "./encodings/encoding.ts";
import type { MessageView } from "./layout.ts";

const EXCHANGE_KEY: Buffer = Buffer.from("x-exchange");
const ROUTING_KEY_KEY: Buffer = Buffer.from("x-routing-key");
/** A consumer that publishes a message again sends these back with it. */
const ADDRESS_KEYS: readonly Buffer[] = [EXCHANGE_KEY, ROUTING_KEY_KEY];
const NOTHING: Buffer = Buffer.alloc(0);
const NO_ANNOTATIONS: Annotations = {};

/** All that the latest head was made from. Most messages have the address and the header of the one before. */
class HeadOrigin {
  readonly #bytes = new GrowingBuffer();
  #encoding: MessageEncoding | undefined;
  #variant = 0;
  #redelivered = false;

  /** Becomes that of this message. Returns whether it was that already. */
  update(message: MessageView, { restAt, variant }: SectionSource, redelivered: boolean): boolean {
    const { bytes, addressAt, encoding, isAnnotated } = message;
    const known = this.#bytes;
    const isAlike = encoding === this.#encoding && variant === this.#variant && redelivered === this.#redelivered;
    let isSame = isAlike && !isAnnotated && known.length === restAt - addressAt;
    for (let i = 0; isSame && i < known.length; i++) isSame = known.bytes[i] === bytes[addressAt + i];
    if (isSame) return true;
    this.#encoding = isAnnotated ? undefined : encoding;
    this.#variant = variant;
    this.#redelivered = redelivered;
    known.length = 0;
    known.extend(restAt - addressAt);
    copyBytes(bytes, addressAt, restAt, known.bytes, 0);
    return false;
  }
}

/**
 * A delivered message of any encoding, as the payload of a transfer of AMQP 1.0. That is a head, which is written for
 * the delivery, and then the stored bytes from `restAt` to `end`. It is reused, and valid as long as the message is.
 */
export class OutgoingPayload {
  bytes: Buffer = NOTHING;
  restAt = 0;
  end = 0;
  readonly #head = new ValueEncoder();
  readonly #origin = new HeadOrigin();
  /** Exactly the head, once a second message has had it. Copying a whole buffer is quicker than copying a range. */
  #repeatedHead: Buffer | undefined;

  get length(): number {
    return this.#head.output.length + this.end - this.restAt;
  }

  set(message: MessageView, redelivered: boolean): this {
    const { bytes, propertiesAt, bodyAt, end } = message;
    const source = message.encoding.sections(bytes, propertiesAt, bodyAt, end);
    if (this.#origin.update(message, source, redelivered)) this.#repeatedHead ??= this.#head.finish();
    else this.#writeHead(message, source, redelivered);
    this.bytes = bytes;
    this.restAt = source.restAt;
    this.end = end;
    return this;
  }

  /** Copies `count` bytes from `offset` on to `to` at `at`, and returns where the copy ends. */
  copyTo(to: Buffer, at: number, offset = 0, count: number = this.length - offset): number {
    const { bytes: head, length: headBytes } = this.#head.output;
    const stop = offset + count;
    if (this.#repeatedHead && count === this.length) {
      to.set(this.#repeatedHead, at);
      return copyBytes(this.bytes, this.restAt, this.end, to, at + headBytes);
    }
    const restTo = offset < headBytes ? copyBytes(head, offset, Math.min(stop, headBytes), to, at) : at;
    if (stop <= headBytes) return restTo;
    const shift = this.restAt - headBytes;
    return copyBytes(this.bytes, Math.max(offset, headBytes) + shift, stop + shift, to, restTo);
  }

  /** A copy that stays valid, for a message that cannot be sent at once. */
  detach(): OutgoingPayload {
    const copy = new OutgoingPayload();
    copy.bytes = Buffer.allocUnsafe(this.length);
    copy.end = this.copyTo(copy.bytes, 0);
    return copy;
  }

  /** Lets go of the stored bytes. */
  clear(): void {
    this.bytes = NOTHING;
  }

  #writeHead(message: MessageView, source: SectionSource, redelivered: boolean): void {
    const { bytes, addressAt, propertiesAt } = message;
    const { failedCount = 0, lastDeathSeconds } = message.isAnnotated
      ? decodeAnnotations(message.annotations)
      : NO_ANNOTATIONS;
    const out = this.#head.clear();
    this.#repeatedHead = undefined;
    // A dead letter may have been acquired in its earlier queue.
    writeHeader(out, source.header, !redelivered && !message.header(X_DEATH), failedCount);

    const mapAt = out.descriptor(DESCRIPTORS.messageAnnotations).output.length;
    const mark = out.beginMap();
    const count = source.writeAnnotations(out, ADDRESS_KEYS);
    const keyAt = addressAt + 1 + (bytes[addressAt] as number);
    out.symbolBytes(EXCHANGE_KEY).stringOrBinary(bytes, addressAt + 1, keyAt);
    out.symbolBytes(ROUTING_KEY_KEY).stringOrBinary(bytes, keyAt + 1, propertiesAt);
    out.endMap(mark, count + ADDRESS_KEYS.length);
    if (lastDeathSeconds) this.#setLastDeathTimes(mapAt, lastDeathSeconds);
    source.writeBareHead(out);
  }

  /** Writes the annotations again. They were made from `x-death`, which has only the time of each first death. */
  #setLastDeathTimes(mapAt: number, lastSeconds: readonly number[]): void {
    const out = this.#head;
    const map = Buffer.from(out.finish().subarray(mapAt));
    const deaths = new Map(textEntriesAt(map, 0)).get(DEATHS_ANNOTATION);
    if (deaths?.type !== "array") return;
    const value = deaths.value.map((death, i) => withLastTime(death, lastSeconds[i]));
    out.output.length = mapAt;
    writeChangedMap(out, map, 0, new Map([[DEATHS_ANNOTATION, { ...deaths, value }]]));
  }
}

function withLastTime(death: AmqpValue, seconds: number | undefined): AmqpValue {
  if (death.type !== "map" || seconds === undefined) return death;
  const time: AmqpValue = { type: "timestamp", value: BigInt(1000 * seconds) };
  const value = death.value.map(([key, own]): MapEntry => [key, textOfValue(key) === "last-time" ? time : own]);
  return { type: "map", value };
}
