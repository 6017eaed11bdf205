import { DEATHS_ANNOTATION, textEntriesAt } from "../../amqp10/message/headers.ts";
import { writeChangedMap, writeHeader } from "../../amqp10/message/rewriting.ts";
import { DESCRIPTORS } from "../../amqp10/types/descriptors.ts";
import { ValueEncoder } from "../../amqp10/types/encoder.ts";
import { type AmqpValue, type MapEntry, textOfValue } from "../../amqp10/types/value.ts";
import { copyBytes } from "../../primitives/bytes.ts";
import { type Annotations, decodeAnnotations } from "./annotations.ts";
import type { MessageView } from "./layout.ts";

const EXCHANGE_KEY: Buffer = Buffer.from("x-exchange");
const ROUTING_KEY_KEY: Buffer = Buffer.from("x-routing-key");
/** A consumer that publishes a message again sends these back with it. */
const ADDRESS_KEYS: readonly Buffer[] = [EXCHANGE_KEY, ROUTING_KEY_KEY];
const NOTHING: Buffer = Buffer.alloc(0);
const NO_ANNOTATIONS: Annotations = {};

/**
 * A delivered message of any encoding, as the payload of a transfer of AMQP 1.0. That is `head`, which is written for
 * each delivery, and then the stored bytes from `restAt` to `end`. It is reused, and valid as long as the message is.
 */
export class OutgoingPayload {
  bytes: Buffer = NOTHING;
  restAt = 0;
  end = 0;
  readonly #head = new ValueEncoder();

  get head(): Buffer {
    return this.#head.finish();
  }

  get length(): number {
    return this.#head.output.length + this.end - this.restAt;
  }

  set(message: MessageView, redelivered: boolean): this {
    const { bytes, addressAt, propertiesAt, bodyAt, end } = message;
    const source = message.encoding.sections(bytes, propertiesAt, bodyAt, end);
    const { failedCount = 0, lastDeathSeconds } = message.isAnnotated
      ? decodeAnnotations(message.annotations)
      : NO_ANNOTATIONS;
    const out = this.#head.clear();
    writeHeader(out, source.header, !redelivered, failedCount);

    const mapAt = out.descriptor(DESCRIPTORS.messageAnnotations).output.length;
    const mark = out.beginMap();
    const count = source.writeAnnotations(out, ADDRESS_KEYS);
    const keyAt = addressAt + 1 + (bytes[addressAt] as number);
    out.symbolBytes(EXCHANGE_KEY).stringOrBinary(bytes, addressAt + 1, keyAt);
    out.symbolBytes(ROUTING_KEY_KEY).stringOrBinary(bytes, keyAt + 1, propertiesAt);
    out.endMap(mark, count + ADDRESS_KEYS.length);
    if (lastDeathSeconds) this.#setLastDeathTimes(mapAt, lastDeathSeconds);

    source.writeBareHead(out);
    this.bytes = bytes;
    this.restAt = source.restAt;
    this.end = end;
    return this;
  }

  /** Copies `count` bytes from `offset` on to `to` at `at`, and returns where the copy ends. */
  copyTo(to: Buffer, at: number, offset = 0, count: number = this.length - offset): number {
    const { bytes: head, length: headBytes } = this.#head.output;
    const stop = offset + count;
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
