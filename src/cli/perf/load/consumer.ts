import { type AmqpClient, CHANNEL, type FrameReceiver } from "../../../amqp/client/client.ts";
import { FRAME_BODY, FRAME_CONTENT_HEADER, FRAME_HEADER_BYTES, FRAME_METHOD } from "../../../amqp/frames.ts";
import type { Frame } from "../../../amqp/framing/frame-stream.ts";
import { encodeMethodFrame } from "../../../amqp/method-codec.ts";
import { methodKey } from "../../../amqp/methods.ts";
import { copyBytes, readUint32, readUint64, writeUint64 } from "../../../primitives/bytes.ts";
import { GrowingBuffer } from "../../../primitives/growing-buffer.ts";
import { type LoadPlan, usesNamedQueues } from "../plan.ts";
import type { LoadCounters } from "./counters.ts";
import { hasAppId, readAgeUs, readProducer, readRunId, readSequence, STAMP_BYTES } from "./message.ts";

const DELIVER = methodKey("basic.deliver");
const ACK_TAG_AT = FRAME_HEADER_BYTES + 4;

/** Counts deliveries where they lie in the read buffer, and sends the acks of one read in one write. */
export class LoadConsumer implements FrameReceiver {
  readonly #client: AmqpClient;
  readonly #plan: LoadPlan;
  readonly #counters: LoadCounters;
  readonly #ack: Buffer;
  /** Only in named queues can there be messages of anyone else. */
  readonly #onOthersMessage: (() => void) | undefined;
  readonly #consumerTags: string[] = [];
  /** The stamp of a body that comes in several frames. */
  readonly #stamp: Buffer = Buffer.alloc(STAMP_BYTES);
  /** Acks gather in one buffer while the other is written. */
  #acks = new GrowingBuffer();
  #acksBeingWritten = new GrowingBuffer();
  #deliveryTag = 0;
  #completeTag = 0;
  #unacked = 0;
  #bodyBytes = 0;
  #receivedBytes = 0;
  #hasOthersMessage = false;

  /** `onOthersMessage` hears of a message that the tool did not publish. From that one on, nothing is acknowledged. */
  constructor(client: AmqpClient, plan: LoadPlan, counters: LoadCounters, onOthersMessage: () => void) {
    this.#onOthersMessage = usesNamedQueues(plan) ? onOthersMessage : undefined;
    this.#client = client;
    this.#plan = plan;
    this.#counters = counters;
    this.#ack = encodeMethodFrame(CHANNEL, { name: "basic.ack", deliveryTag: 0, multiple: plan.ackEvery > 1 });
    client.receiver = this;
  }

  async subscribe(queues: readonly string[]): Promise<void> {
    const { prefetch, ackEvery } = this.#plan;
    const limit = { prefetchSize: 0, prefetchCount: prefetch, global: false };
    await this.#client.call({ name: "basic.qos", ...limit }, "basic.qos-ok");
    const flags = { noLocal: false, noAck: ackEvery === 0, exclusive: false, noWait: false };
    for (const queue of queues) {
      const consumerTag = String(this.#consumerTags.length);
      this.#consumerTags.push(consumerTag);
      const consume = { name: "basic.consume", queue, consumerTag, ...flags, arguments: new Map() } as const;
      await this.#client.call(consume, "basic.consume-ok");
    }
  }

  /** Takes what is still on its way, acknowledges all and closes. */
  async finish(): Promise<void> {
    for (const consumerTag of this.#consumerTags) {
      await this.#client.call({ name: "basic.cancel", consumerTag, noWait: false }, "basic.cancel-ok");
    }
    if (this.#unacked > 0) this.#acknowledge();
    this.#client.receiver = undefined;
    this.#client.write(this.#acks.filled);
    this.#acks = new GrowingBuffer();
    await this.#client.close();
  }

  take({ type, bytes, start, end }: Frame, nowMs: number): boolean {
    if (type === FRAME_METHOD) {
      if (readUint32(bytes, start) !== DELIVER) return false;
      this.#deliveryTag = readUint64(bytes, start + 5 + (bytes[start + 4] as number));
    } else if (type === FRAME_CONTENT_HEADER) {
      if (this.#onOthersMessage && !hasAppId(bytes, start, end)) {
        this.#hasOthersMessage = true;
        this.#onOthersMessage();
      }
      this.#bodyBytes = readUint64(bytes, start + 4);
      this.#receivedBytes = 0;
      if (this.#bodyBytes === 0) this.#complete(bytes, start, nowMs);
    } else if (type === FRAME_BODY) {
      if (end - start === this.#bodyBytes) this.#complete(bytes, start, nowMs);
      else this.#takePart(bytes, start, end, nowMs);
    }
    return true;
  }

  endOfRead(): void {
    if (this.#acks.length === 0 || this.#acksBeingWritten.length > 0) return;
    const acks = this.#acks;
    this.#acks = this.#acksBeingWritten;
    this.#acksBeingWritten = acks;
    this.#client.write(acks.filled, this.#onWritten);
  }

  readonly #onWritten = (): void => {
    this.#acksBeingWritten.length = 0;
    this.endOfRead();
  };

  #takePart(bytes: Buffer, start: number, end: number, nowMs: number): void {
    const missingBytes = STAMP_BYTES - this.#receivedBytes;
    if (missingBytes > 0) {
      copyBytes(bytes, start, Math.min(end, start + missingBytes), this.#stamp, this.#receivedBytes);
    }
    this.#receivedBytes += end - start;
    if (this.#receivedBytes >= this.#bodyBytes) this.#complete(this.#stamp, 0, nowMs);
  }

  #complete(bytes: Buffer, stampAt: number, nowMs: number): void {
    if (this.#hasOthersMessage) return;
    const counters = this.#counters;
    const isOurs = this.#bodyBytes === this.#plan.sizeBytes && readRunId(bytes, stampAt) === counters.runId;
    const record = isOurs ? counters.records[readProducer(bytes, stampAt)] : undefined;
    const sequence = readSequence(bytes, stampAt);
    if (record === undefined || sequence >= record.sent) counters.counts.foreign++;
    else if (record.deliver(sequence)) counters.deliveryLatencies.record(readAgeUs(bytes, stampAt, nowMs));
    else counters.counts.repeated++;
    counters.counts.consumed++;
    counters.progressAtMs = nowMs;
    this.#completeTag = this.#deliveryTag;
    if (this.#plan.ackEvery > 0 && ++this.#unacked === this.#plan.ackEvery) this.#acknowledge();
  }

  #acknowledge(): void {
    const at = this.#acks.extend(this.#ack.length);
    copyBytes(this.#ack, 0, this.#ack.length, this.#acks.bytes, at);
    writeUint64(this.#acks.bytes, at + ACK_TAG_AT, this.#completeTag);
    this.#unacked = 0;
  }
}
