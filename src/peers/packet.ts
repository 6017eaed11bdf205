// A packet is a JSON head and any number of blobs, which carry the bulk untouched:
//
//   size of the rest (4)  then for the head and for each blob:  size (4)  bytes

const SIZE_BYTES = 4;
/** Room for the largest message that a client may publish, and for the largest catalog. */
const MAX_PACKET_BYTES = 2 ** 31;
/** A larger packet gets its memory only once this much of it has come, so a damaged size costs little. */
const ON_TRUST_BYTES = 1024 * 1024;

export const NO_BLOBS: readonly Buffer[] = [];

/** Copies the blobs, so their memory may be reused afterwards. */
export function encodePacket(head: object, blobs: readonly Buffer[]): Buffer {
  const json = JSON.stringify(head);
  const jsonBytes = Buffer.byteLength(json);
  const restBytes = blobs.reduce((total, blob) => total + SIZE_BYTES + blob.length, SIZE_BYTES + jsonBytes);
  const bytes = Buffer.allocUnsafe(SIZE_BYTES + restBytes);
  let at = bytes.writeUInt32BE(jsonBytes, bytes.writeUInt32BE(restBytes));
  at += bytes.write(json, at);
  for (const blob of blobs) {
    bytes.set(blob, bytes.writeUInt32BE(blob.length, at));
    at += SIZE_BYTES + blob.length;
  }
  return bytes;
}

export type PacketListener = (head: unknown, blobs: Buffer[]) => void;

/** Cuts a stream of bytes into packets. */
export class PacketStream {
  readonly #listener: PacketListener;
  readonly #size: Buffer = Buffer.alloc(SIZE_BYTES);
  /** The size of the next packet while that is awaited, and then the packet. */
  #target: Buffer = this.#size;
  #filledBytes = 0;

  constructor(listener: PacketListener) {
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
        this.#target = Buffer.allocUnsafe(this.#size.readUInt32BE());
        whole.copy(this.#target);
        continue;
      }
      this.#filledBytes = 0;
      this.#target = whole === this.#size ? allocate(whole.readUInt32BE()) : this.#size;
      if (whole !== this.#size) this.#decode(whole);
    }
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

function allocate(sizeBytes: number): Buffer {
  if (sizeBytes < SIZE_BYTES || sizeBytes > MAX_PACKET_BYTES) throw new RangeError(`a packet of ${sizeBytes} bytes`);
  return Buffer.allocUnsafe(Math.min(sizeBytes, ON_TRUST_BYTES));
}
