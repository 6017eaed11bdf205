// A packet is a JSON head and any number of blobs, which carry the bulk untouched:
//
//   size of the rest (4)  then for the head and for each blob:  size (4)  bytes

import { type ChunkPool, SHARED_ABOVE_BYTES } from "../platform/chunk-pool.ts";

const SIZE_BYTES = 4;
/** Room for the largest message that a client may publish, and for the largest catalog. */
const MAX_PACKET_BYTES = 2 ** 31;
/** A larger packet gets its memory only once this much of it has come, so a damaged size costs little. */
const ON_TRUST_BYTES = 4 * 1024 * 1024;

const MAX_POOLED_BYTES = 2 ** 30;

export const NO_BLOBS: readonly Buffer[] = [];

export interface PacketPart {
  readonly bytes: Buffer;
  /** The pooled chunk that the bytes lie in, if they were not copied. It must be given back once they are sent. */
  readonly chunk: Buffer | undefined;
}

/** The blobs' memory may be reused afterwards: a large one is shared through `chunks`, and any other is copied. */
export function encodePacket(head: object, blobs: readonly Buffer[], chunks?: ChunkPool): PacketPart[] {
  const json = JSON.stringify(head);
  const jsonBytes = Buffer.byteLength(json);
  const shared = blobs.map((blob) => chunks?.share(blob));
  let [restBytes, sharedBytes] = [SIZE_BYTES + jsonBytes, 0];
  for (const [i, { length }] of blobs.entries()) {
    restBytes += SIZE_BYTES + length;
    if (shared[i]) sharedBytes += length;
  }
  const bytes = Buffer.allocUnsafe(SIZE_BYTES + restBytes - sharedBytes);
  const parts: PacketPart[] = [];
  let partAt = 0;
  let at = bytes.writeUInt32BE(jsonBytes, bytes.writeUInt32BE(restBytes));
  at += bytes.write(json, at);
  for (const [i, blob] of blobs.entries()) {
    at = bytes.writeUInt32BE(blob.length, at);
    if (shared[i]) {
      parts.push({ bytes: bytes.subarray(partAt, at), chunk: undefined }, { bytes: blob, chunk: shared[i] });
      partAt = at;
    } else {
      bytes.set(blob, at);
      at += blob.length;
    }
  }
  if (partAt < at) parts.push({ bytes: partAt === 0 ? bytes : bytes.subarray(partAt), chunk: undefined });
  return parts;
}

export type PacketListener = (head: unknown, blobs: Buffer[]) => void;

/** Cuts a stream of bytes into packets. */
export class PacketStream {
  readonly #listener: PacketListener;
  readonly #chunks: ChunkPool;
  readonly #size: Buffer = Buffer.alloc(SIZE_BYTES);
  /** The size of the next packet while that is awaited, and then the packet. */
  #target: Buffer = this.#size;
  #filledBytes = 0;

  constructor(chunks: ChunkPool, listener: PacketListener) {
    this.#chunks = chunks;
    this.#listener = listener;
  }

  feed(chunk: Buffer): void {
    for (let at = 0; at < chunk.length; ) {
      const copied = chunk.copy(this.#target, this.#filledBytes, at);
      at += copied;
      this.#filledBytes += copied;
      if (this.#filledBytes < this.#target.length) return;
      const whole = this.#target;
      if (whole !== this.#size && whole.length < this.#size.readUInt32BE()) {
        this.#target = this.#allocate(this.#size.readUInt32BE());
        whole.copy(this.#target);
        this.#chunks.giveBackAround(whole);
        continue;
      }
      this.#filledBytes = 0;
      this.#target =
        whole === this.#size ? this.#allocate(Math.min(checked(whole.readUInt32BE()), ON_TRUST_BYTES)) : this.#size;
      if (whole !== this.#size) this.#decode(whole);
    }
  }

  /** A large packet lies in a chunk of the pool, so that the log can keep its blob without a copy. */
  #allocate(sizeBytes: number): Buffer {
    if (sizeBytes <= SHARED_ABOVE_BYTES || sizeBytes > MAX_POOLED_BYTES) return Buffer.allocUnsafe(sizeBytes);
    return this.#chunks.take(sizeBytes).subarray(0, sizeBytes);
  }

  #decode(bytes: Buffer): void {
    const parts: Buffer[] = [];
    for (let at = 0; at < bytes.length; ) {
      const start = at + SIZE_BYTES;
      at = start + bytes.readUInt32BE(at);
      if (at > bytes.length) throw new RangeError("a blob runs past the end of its packet");
      parts.push(bytes.subarray(start, at));
    }
    this.#listener(JSON.parse(String(parts.shift())), parts);
  }
}

function checked(sizeBytes: number): number {
  if (sizeBytes < SIZE_BYTES || sizeBytes > MAX_PACKET_BYTES) throw new RangeError(`a packet of ${sizeBytes} bytes`);
  return sizeBytes;
}
