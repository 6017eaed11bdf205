import { AmqpError } from "../../amqp/errors.ts";
import { readUint16, readUint32 } from "../../primitives/bytes.ts";
import { GrowingBuffer } from "../../primitives/growing-buffer.ts";
import * as Code from "../types/codes.ts";
import { DESCRIPTORS } from "../types/descriptors.ts";
import { AMQP_FRAME, AMQP_HEADER, FRAME_HEAD_BYTES, WORD_BYTES } from "./constants.ts";

const NOTHING: Buffer = Buffer.alloc(0);
/** A transfer above this size is not copied together when it spans chunks. Its payload is passed on in pieces. */
const MAX_JOINED_TRANSFER_BYTES = 16 * 1024;
/** A short descriptor (3), and the code and the size of a list (5). */
const LIST_START_BYTES = 8;

/**
 * Cuts a socket's chunks into frames. To allocate nothing, it is itself the current frame, whose body is `bytes` from
 * `start` up to `end`.
 */
export class FrameReader {
  /** A `piece` is more of the payload of the transfer that came last. */
  kind: "frame" | "piece" | "header" = "frame";
  type = 0;
  channel = 0;
  bytes: Buffer = NOTHING;
  start = 0;
  end = 0;
  /** How much of the current transfer is still to come, in pieces. */
  restBytes = 0;
  maxFrameBytes: number;
  /** Set when the SASL layer has ended, since a protocol header then comes in place of the next frame. */
  expectsHeader = false;
  #chunk: Buffer = NOTHING;
  #at = 0;
  #partial: GrowingBuffer | undefined;

  constructor(maxFrameBytes: number) {
    this.maxFrameBytes = maxFrameBytes;
  }

  get heldBytes(): number {
    return this.#chunk.length + (this.#partial?.bytes.length ?? (this.bytes === this.#chunk ? 0 : this.bytes.length));
  }

  feed(chunk: Buffer): void {
    this.#chunk = chunk;
    this.#at = 0;
  }

  /** Moves to the next frame, or returns false if it is not all here. Throws an `AmqpError` if it is malformed. */
  advance(): boolean {
    if (this.#at < this.#chunk.length && (this.restBytes > 0 ? this.#nextPiece() : this.#nextFrame())) return true;
    this.feed(NOTHING);
    this.bytes = NOTHING;
    return false;
  }

  #nextFrame(): boolean {
    const chunk = this.#chunk;
    const at = this.#at;
    if (this.#partial || at + FRAME_HEAD_BYTES > chunk.length) return this.#join();
    const frameEnd = at + this.#frameBytes(chunk, at);
    if (frameEnd > chunk.length) {
      if (frameEnd - at <= MAX_JOINED_TRANSFER_BYTES || !hasTransferFields(chunk, at)) return this.#join();
      this.restBytes = frameEnd - chunk.length;
    }
    this.#at = frameEnd - this.restBytes;
    this.#become(chunk, at, this.#at);
    return true;
  }

  #nextPiece(): boolean {
    this.kind = "piece";
    this.bytes = this.#chunk;
    this.start = this.#at;
    this.end = Math.min(this.start + this.restBytes, this.#chunk.length);
    this.restBytes -= this.end - this.start;
    this.#at = this.end;
    return true;
  }

  #join(): boolean {
    const partial = this.#partial ?? new GrowingBuffer();
    this.#partial = partial;
    this.#at = partial.fillTo(FRAME_HEAD_BYTES, this.#chunk, this.#at);
    if (partial.length < FRAME_HEAD_BYTES) return false;
    const frameBytes = this.#frameBytes(partial.bytes, 0);
    this.#at = partial.fillTo(frameBytes, this.#chunk, this.#at);
    if (partial.length < frameBytes) return false;
    this.#partial = undefined;
    this.#become(partial.bytes, 0, frameBytes);
    return true;
  }

  #frameBytes(bytes: Buffer, at: number): number {
    if (this.expectsHeader) return AMQP_HEADER.length;
    const frameBytes = readUint32(bytes, at);
    const offset = bodyOffset(bytes, at);
    if (frameBytes > this.maxFrameBytes) {
      throw new AmqpError("FRAME_ERROR", `a frame has ${frameBytes} bytes, and at most ${this.maxFrameBytes} may`);
    }
    if (offset < FRAME_HEAD_BYTES || offset > frameBytes) {
      throw new AmqpError("FRAME_ERROR", `the body of a frame of ${frameBytes} bytes cannot begin at ${offset}`);
    }
    return frameBytes;
  }

  #become(bytes: Buffer, at: number, end: number): void {
    this.kind = this.expectsHeader ? "header" : "frame";
    this.type = bytes[at + 5] as number;
    this.channel = readUint16(bytes, at + 6);
    this.bytes = bytes;
    this.start = this.expectsHeader ? at : at + bodyOffset(bytes, at);
    this.end = end;
    this.expectsHeader = false;
  }
}

function bodyOffset(bytes: Buffer, at: number): number {
  return WORD_BYTES * (bytes[at + 4] as number);
}

/** Whether the frame that begins at `at` is a transfer, and the chunk has all of it but some of its payload. */
function hasTransferFields(chunk: Buffer, at: number): boolean {
  const bodyAt = at + bodyOffset(chunk, at);
  if (chunk[at + 5] !== AMQP_FRAME || bodyAt + LIST_START_BYTES > chunk.length) return false;
  const isShort = chunk[bodyAt] === Code.DESCRIBED && chunk[bodyAt + 1] === Code.ULONG_8;
  if (!isShort || chunk[bodyAt + 2] !== DESCRIPTORS.transfer) return false;
  const listBytes = chunk[bodyAt + 3] === Code.LIST_32 ? readUint32(chunk, bodyAt + 4) : (chunk[bodyAt + 4] as number);
  return bodyAt + LIST_START_BYTES + listBytes <= chunk.length;
}
