// The frames of a message as a client sends them. The broker's deliveries have a faster encoder of their own.
import { FRAME_BODY, FRAME_CONTENT_HEADER, FRAME_END, FRAME_OVERHEAD_BYTES } from "../frames.ts";
import { methodIds } from "../methods.ts";
import { WireWriter } from "../wire-writer.ts";

export function encodeContentHeader(channel: number, bodyBytes: number, properties: Buffer): Buffer {
  const prefix = new WireWriter();
  prefix.uint16(methodIds("basic.publish").classId);
  // The weight, which AMQP does not use.
  prefix.uint16(0);
  prefix.uint64(BigInt(bodyBytes));
  return encodeFrame(FRAME_CONTENT_HEADER, channel, Buffer.concat([prefix.finish(), properties]));
}

export function encodeBodyFrames(channel: number, body: Buffer, frameMaxBytes: number): Buffer[] {
  const step = frameMaxBytes - FRAME_OVERHEAD_BYTES;
  const frames: Buffer[] = [];
  for (let at = 0; at < body.length; at += step) {
    frames.push(encodeFrame(FRAME_BODY, channel, body.subarray(at, at + step)));
  }
  return frames;
}

function encodeFrame(type: number, channel: number, payload: Buffer): Buffer {
  const frame = Buffer.allocUnsafe(payload.length + FRAME_OVERHEAD_BYTES);
  const payloadAt = frame.writeUInt32BE(payload.length, frame.writeUInt16BE(channel, frame.writeUInt8(type)));
  frame.writeUInt8(FRAME_END, payloadAt + payload.copy(frame, payloadAt));
  return frame;
}
