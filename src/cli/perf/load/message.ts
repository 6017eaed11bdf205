// A body starts with a stamp: the run's id (4 bytes), the producer (2), its sequence number (6) and the time (4).

import { CHANNEL } from "../../../amqp/client/client.ts";
import type { FieldTable } from "../../../amqp/field-table.ts";
import { writeTable } from "../../../amqp/field-table-codec.ts";
import { CONTENT_HEADER_PREFIX_BYTES } from "../../../amqp/frames.ts";
import { encodeBodyFrames, encodeContentHeader } from "../../../amqp/framing/content-frames.ts";
import { encodeMethodFrame } from "../../../amqp/method-codec.ts";
import { WireWriter } from "../../../amqp/wire-writer.ts";
import { readUint16, readUint32, writeUint16, writeUint32 } from "../../../primitives/bytes.ts";
import { KEY_HEADER } from "../../../queue/deduplication/keys.ts";
import { type LoadPlan, usesNamedQueues } from "../plan.ts";

export const STAMP_BYTES = 16;

export const GROUP_HEADER = "group";

/** The header's name and the letter of its type, which the four bytes of its value follow. */
const GROUP_FIELD: Buffer = Buffer.from(`${String.fromCharCode(GROUP_HEADER.length)}${GROUP_HEADER}I`);

/** Stands for a message's deduplication key in an envelope, until a stamp is written over it. */
const KEY_PLACEHOLDER: Buffer = Buffer.alloc(STAMP_BYTES, 0xff);

const HEADERS_FLAG = 1 << 13;
const DELIVERY_MODE_FLAG = 1 << 12;
const APP_ID_FLAG = 1 << 3;
/** The flag of `app_id`, and of the one property that could follow it. */
const LAST_FLAGS = APP_ID_FLAG | (1 << 2);
/** In a user's queue, the tool knows its own messages by this `app_id`, which is given as a short string. */
const APP_ID: Buffer = Buffer.from("\x09weir-perf");

/** Microseconds in 32 bits. They wrap after 71 minutes, which a difference survives. */
export function stampTime(nowMs: number): number {
  return (nowMs * 1000) >>> 0;
}

export function writeOrigin(bytes: Buffer, at: number, runId: number, producer: number): void {
  writeUint32(bytes, at, runId);
  writeUint16(bytes, at + 4, producer);
}

export function writeDeparture(bytes: Buffer, at: number, sequence: number, timeUs: number): void {
  writeUint16(bytes, at + 6, sequence / 2 ** 32);
  writeUint32(bytes, at + 8, sequence);
  writeUint32(bytes, at + 12, timeUs);
}

export function readRunId(bytes: Buffer, at: number): number {
  return readUint32(bytes, at);
}

export function readProducer(bytes: Buffer, at: number): number {
  return readUint16(bytes, at + 4);
}

export function readSequence(bytes: Buffer, at: number): number {
  return readUint16(bytes, at + 6) * 2 ** 32 + readUint32(bytes, at + 8);
}

export function readAgeUs(bytes: Buffer, at: number, nowMs: number): number {
  return (stampTime(nowMs) - readUint32(bytes, at + 12)) >>> 0;
}

/** The method and the content header of a publish to `queue`. */
export function encodeEnvelope(queue: string, plan: LoadPlan): Buffer {
  const { sizeBytes, persistent } = plan;
  const isMarked = usesNamedQueues(plan);
  const properties = new WireWriter();
  const headers: FieldTable = new Map();
  if (plan.groups) headers.set(GROUP_HEADER, { type: "signedint", value: 0 });
  if (plan.deduplicationTtlMs) headers.set(KEY_HEADER.toString(), { type: "longstr", value: KEY_PLACEHOLDER });
  properties.uint16(DELIVERY_MODE_FLAG | (isMarked ? APP_ID_FLAG : 0) | (headers.size > 0 ? HEADERS_FLAG : 0));
  if (headers.size > 0) writeTable(properties, headers);
  properties.uint8(persistent ? 2 : 1);
  const address = { exchange: "", routingKey: queue, mandatory: false, immediate: false };
  const method = encodeMethodFrame(CHANNEL, { name: "basic.publish", ...address });
  const encoded = Buffer.concat([properties.finish(), ...(isMarked ? [APP_ID] : [])]);
  return Buffer.concat([method, encodeContentHeader(CHANNEL, sizeBytes, encoded)]);
}

/** Where the number of the message's group goes, in the envelope of a plan with groups. */
export function groupOffsetOf(envelope: Buffer): number {
  return envelope.lastIndexOf(GROUP_FIELD) + GROUP_FIELD.length;
}

/** Where an envelope has its deduplication key, or -1. */
export function keyPlaceIn(envelope: Buffer): number {
  return envelope.indexOf(KEY_PLACEHOLDER);
}

/** Whether the content header from `start` to `end` is of a message that some run sent to a named queue. */
export function hasAppId(bytes: Buffer, start: number, end: number): boolean {
  const flags = readUint16(bytes, start + CONTENT_HEADER_PREFIX_BYTES);
  return (flags & LAST_FLAGS) === APP_ID_FLAG && APP_ID.compare(bytes, end - APP_ID.length, end) === 0;
}

/** The frames of a body of zeros. */
export function encodeBody(sizeBytes: number, frameMaxBytes: number): Buffer {
  return Buffer.concat(encodeBodyFrames(CHANNEL, Buffer.alloc(sizeBytes), frameMaxBytes));
}
