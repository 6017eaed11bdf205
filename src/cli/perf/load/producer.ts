import type { AmqpClient, FrameReceiver } from "../../../amqp/client/client.ts";
import { FRAME_HEADER_BYTES, FRAME_METHOD } from "../../../amqp/frames.ts";
import type { Frame } from "../../../amqp/framing/frame-stream.ts";
import { methodKey } from "../../../amqp/methods.ts";
import { readUint32, readUint64, writeUint32 } from "../../../primitives/bytes.ts";
import { Deferred } from "../../client/deferred.ts";
import { inFlightLimit, type LoadPlan } from "../plan.ts";
import type { LoadCounters } from "./counters.ts";
import {
  encodeEnvelope,
  groupOffsetOf,
  keyPlaceIn,
  STAMP_BYTES,
  stampTime,
  writeDeparture,
  writeOrigin,
} from "./message.ts";
import type { ProducerRecord } from "./producer-record.ts";

const BATCH_BYTES = 32 * 1024;
const ACK = methodKey("basic.ack");
const NACK = methodKey("basic.nack");

export interface ProducerSetup {
  readonly index: number;
  readonly queue: string;
  /** Encoded frames, shared by all producers. */
  readonly body: Buffer;
}

/**
 * Publishes from one batch that is encoded once and stamped anew for each write. It has one write under way at a time,
 * so a broker that stops reading costs no memory here.
 */
export class LoadProducer implements FrameReceiver {
  readonly #client: AmqpClient;
  readonly #plan: LoadPlan;
  readonly #counters: LoadCounters;
  readonly #record: ProducerRecord;
  readonly #inFlightLimit: number;
  readonly #batch: Buffer;
  /** For a message that is larger than a batch: its bytes after the stamp, which never change. */
  readonly #tail: Buffer | undefined;
  readonly #strideBytes: number;
  readonly #stampAt: number;
  readonly #groupAt: number;
  /** The place of the deduplication key, which is a copy of the stamp, or -1. */
  readonly #keyAt: number;
  /** Spreads producers with a rate over the time between two messages. */
  readonly #phase: number;
  readonly #settled = new Deferred();
  /** How many messages to send in all. */
  #quota = 0;
  #windowEnd = 0;
  #nextDueMs = 0;
  #isBusy = false;

  constructor(client: AmqpClient, plan: LoadPlan, counters: LoadCounters, { index, queue, body }: ProducerSetup) {
    this.#client = client;
    this.#plan = plan;
    this.#counters = counters;
    this.#record = counters.records[index] as ProducerRecord;
    this.#inFlightLimit = inFlightLimit(plan);
    this.#phase = index / plan.producers;
    const envelope = encodeEnvelope(queue, plan);
    const ownBytes = body.length > BATCH_BYTES ? FRAME_HEADER_BYTES + STAMP_BYTES : body.length;
    const message = Buffer.concat([envelope, body.subarray(0, ownBytes)]);
    this.#tail = ownBytes < body.length ? body.subarray(ownBytes) : undefined;
    this.#strideBytes = message.length;
    this.#stampAt = envelope.length + FRAME_HEADER_BYTES;
    this.#groupAt = groupOffsetOf(envelope);
    writeOrigin(message, this.#stampAt, counters.runId, index);
    this.#keyAt = keyPlaceIn(envelope);
    if (this.#keyAt >= 0) writeOrigin(message, this.#keyAt, counters.runId, index);
    this.#batch = Buffer.alloc(message.length * (this.#tail ? 1 : Math.ceil(BATCH_BYTES / message.length)), message);
    client.receiver = this;
  }

  get hasSentAll(): boolean {
    return this.#record.sent >= this.#quota;
  }

  async prepare(): Promise<void> {
    if (this.#inFlightLimit > 0) {
      await this.#client.call({ name: "confirm.select", noWait: false }, "confirm.select-ok");
    }
  }

  start(): void {
    const { messages, rate } = this.#plan;
    this.#quota = messages || Number.POSITIVE_INFINITY;
    if (rate > 0) this.#nextDueMs = performance.now() + (this.#phase * 1000) / rate;
    this.#resume();
  }

  stop(): void {
    this.#quota = 0;
  }

  /** After `stop`, waits for the last confirm and closes. */
  async finish(): Promise<void> {
    if (this.#record.inFlight > 0) await this.#settled.promise;
    await this.#client.close();
    this.#record.isAllRead = true;
    if (this.#inFlightLimit === 0) this.#counters.progressAtMs = performance.now();
  }

  take({ type, bytes, start }: Frame, nowMs: number): boolean {
    const key = type === FRAME_METHOD ? readUint32(bytes, start) : 0;
    if (key !== ACK && key !== NACK) return false;
    const record = this.#record;
    const { counts, confirmLatencies } = this.#counters;
    const tag = readUint64(bytes, start + 4);
    const isMultiple = ((bytes[start + 12] as number) & 1) === 1;
    // Delivery tags count from 1, and the tag 0 stands for all messages sent so far.
    const end = Math.min(tag || record.sent, record.sent);
    for (let sequence = isMultiple ? record.oldestUnanswered : tag - 1; sequence < end; sequence++) {
      const sentAtMs = record.answer(sequence, key === ACK);
      if (sentAtMs < 0) continue;
      if (key === ACK) counts.confirmed++;
      else counts.nacked++;
      confirmLatencies.record(stampTime(nowMs - sentAtMs));
    }
    this.#counters.progressAtMs = nowMs;
    return true;
  }

  endOfRead(): void {
    if (this.#quota === 0 && this.#record.sent > 0 && this.#record.inFlight === 0) this.#settled.resolve();
    else if (!this.#isBusy) this.#resume();
  }

  readonly #resume = (): void => {
    const room = Math.min(this.#batch.length / this.#strideBytes, this.#quota - this.#record.sent, this.#windowRoom());
    this.#isBusy = room > 0;
    if (room <= 0) return;
    const nowMs = performance.now();
    const count = this.#plan.rate > 0 ? this.#takeDue(room, nowMs) : room;
    if (count > 0) this.#send(count, nowMs);
    else setTimeout(this.#resume, this.#nextDueMs - nowMs);
  };

  /** Goes on after a turn of the event loop, or a producer whose writes never wait would keep consumers from reading. */
  readonly #onWritten = (): void => {
    if (this.#windowRoom() > 0) setImmediate(this.#resume);
    else this.#isBusy = false;
  };

  #windowRoom(): number {
    const { sent, inFlight, oldestUnanswered } = this.#record;
    if (this.#inFlightLimit === 0) return Number.POSITIVE_INFINITY;
    if (inFlight === 0 && sent === this.#windowEnd) this.#windowEnd = sent + this.#inFlightLimit;
    return (this.#plan.confirmStrategy === "window" ? this.#windowEnd : oldestUnanswered + this.#inFlightLimit) - sent;
  }

  /** A producer with a rate that has fallen behind makes up for one second at most. */
  #takeDue(room: number, nowMs: number): number {
    const periodMs = 1000 / this.#plan.rate;
    const firstDueMs = Math.max(this.#nextDueMs, nowMs - 1000);
    const count = Math.max(0, Math.min(room, Math.floor((nowMs - firstDueMs) / periodMs) + 1));
    this.#nextDueMs = firstDueMs + count * periodMs;
    return count;
  }

  #send(count: number, nowMs: number): void {
    const { sent } = this.#record;
    const { groups } = this.#plan;
    const timeUs = stampTime(nowMs);
    for (let i = 0; i < count; i++) {
      writeDeparture(this.#batch, i * this.#strideBytes + this.#stampAt, sent + i, timeUs);
      if (groups) writeUint32(this.#batch, i * this.#strideBytes + this.#groupAt, (sent + i) % groups);
      if (this.#keyAt >= 0) writeDeparture(this.#batch, i * this.#strideBytes + this.#keyAt, sent + i, timeUs);
    }
    this.#record.send(count, nowMs);
    this.#counters.counts.published += count;
    if (this.#tail) this.#client.write(this.#batch);
    this.#client.write(this.#tail ?? this.#batch.subarray(0, count * this.#strideBytes), this.#onWritten);
  }
}
