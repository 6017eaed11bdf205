import { readUint16, readUint32 } from "../../primitives/bytes.ts";
import { GrowingBuffer } from "../../primitives/growing-buffer.ts";
import { AmqpError } from "../errors.ts";
import { FRAME_BODY, FRAME_END, FRAME_HEADER_BYTES, FRAME_OVERHEAD_BYTES } from "../frames.ts";

const NOTHING: Buffer = Buffer.alloc(0);

/**
 * A body frame above this size is not copied together when it spans chunks. Each piece of it is passed on as it
 * arrives, as if it were a frame of its own.
 */
const MAX_JOINED_BODY_BYTES = 16 * 1024;

/** One frame. Its payload is `bytes` from `start` up to `end`. */
export interface Frame {
  readonly type: number;
  readonly channel: number;
  readonly bytes: Buffer;
  readonly start: number;
  readonly end: number;
}

/**
 * Cuts a socket's chunks into frames. To allocate nothing, it is itself the current frame: `advance` overwrites its
 * fields. Only a frame that spans two chunks is copied.
 */
export class FrameStream implements Frame {
  type = 0;
  channel = 0;
  bytes: Buffer = NOTHING;
  start = 0;
  end = 0;
  /** As in RabbitMQ, this bounds the payload, since some clients forget the frame's own eight bytes. */
  maxPayloadBytes: number;
  #chunk: Buffer = NOTHING;
  #at = 0;
  #partial: GrowingBuffer | undefined;
  /** What is still to come of the payload of a frame that is passed on in pieces. */
  #restBytes = 0;

  constructor(maxPayloadBytes: number) {
    this.maxPayloadBytes = maxPayloadBytes;
  }

  /** The memory that it keeps alive. */
  get heldBytes(): number {
    const joined = this.#partial?.bytes ?? (this.bytes === this.#chunk ? NOTHING : this.bytes);
    return this.#chunk.length + joined.length;
  }

  /** Takes the next chunk. Allowed only once `advance` has returned false. */
  feed(chunk: Buffer): void {
    this.#chunk = chunk;
    this.#at = 0;
  }

  /** Moves to the next frame, or returns false if it is not all here. Throws an `AmqpError` if it is malformed. */
  advance(): boolean {
    const chunk = this.#chunk;
    const at = this.#at;
    if (this.#restBytes === 0 && !this.#partial && at + FRAME_HEADER_BYTES <= chunk.length) {
      const frameEnd = at + this.#frameBytes(chunk, at);
      if (frameEnd <= chunk.length) {
        this.#at = frameEnd;
        this.#become(chunk, at, frameEnd);
        return true;
      }
      if (chunk[at] === FRAME_BODY && frameEnd - at > MAX_JOINED_BODY_BYTES) {
        this.type = FRAME_BODY;
        this.channel = readUint16(chunk, at + 1);
        this.#at += FRAME_HEADER_BYTES;
        this.#restBytes = frameEnd - at - FRAME_OVERHEAD_BYTES;
      }
    }
    if (this.#at < chunk.length && (this.#restBytes > 0 ? this.#nextPiece() : this.#complete())) return true;
    this.feed(NOTHING);
    this.bytes = NOTHING;
    return false;
  }

  /**
   * Moves to the next piece of a large body frame. The payload's last byte is kept back until the frame's end marker
   * has been checked, so that a malformed frame cannot complete a message.
   */
  #nextPiece(): boolean {
    const [chunk, at] = [this.#chunk, this.#at];
    const count = Math.min(this.#restBytes - 1, chunk.length - at);
    if (this.#restBytes < chunk.length - at) {
      this.#at += this.#restBytes + 1;
      this.#restBytes = 0;
      this.#setPayload(chunk, at, this.#at - 1);
      this.#checkEnd();
      return true;
    }
    if (count > 0) {
      this.#at += count;
      this.#restBytes -= count;
      this.#setPayload(chunk, at, this.#at);
      return true;
    }
    this.#restBytes = 0;
    this.#partial = new GrowingBuffer(Buffer.of(FRAME_BODY, this.channel >> 8, this.channel & 0xff, 0, 0, 0, 1));
    this.#partial.length = FRAME_HEADER_BYTES;
    return this.#complete();
  }

  #complete(): boolean {
    const partial = this.#partial ?? new GrowingBuffer();
    this.#partial = partial;
    if (!this.#fill(partial, FRAME_HEADER_BYTES) || !this.#fill(partial, this.#frameBytes(partial.bytes, 0))) {
      return false;
    }
    this.#partial = undefined;
    this.#become(partial.bytes, 0, partial.length);
    return true;
  }

  #fill(partial: GrowingBuffer, wantedBytes: number): boolean {
    this.#at = partial.fillTo(wantedBytes, this.#chunk, this.#at);
    return partial.length >= wantedBytes;
  }

  #frameBytes(bytes: Buffer, at: number): number {
    const payloadBytes = readUint32(bytes, at + 3);
    if (payloadBytes <= this.maxPayloadBytes) return payloadBytes + FRAME_OVERHEAD_BYTES;
    const problem = `{frame_too_large,${payloadBytes},${this.maxPayloadBytes - FRAME_OVERHEAD_BYTES}}`;
    throw new AmqpError("FRAME_ERROR", `type ${bytes[at]}: ${problem}`);
  }

  #become(bytes: Buffer, at: number, frameEnd: number): void {
    this.type = bytes[at] as number;
    this.channel = readUint16(bytes, at + 1);
    this.#setPayload(bytes, at + FRAME_HEADER_BYTES, frameEnd - 1);
    this.#checkEnd();
  }

  #setPayload(bytes: Buffer, start: number, end: number): void {
    this.bytes = bytes;
    this.start = start;
    this.end = end;
  }

  #checkEnd(): void {
    const { bytes } = this;
    if (bytes[this.end] !== FRAME_END) {
      throw new AmqpError("FRAME_ERROR", `type ${this.type}: {invalid_frame_end_marker,${bytes[this.end]}}`);
    }
  }
}
