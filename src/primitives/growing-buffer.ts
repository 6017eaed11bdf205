const EMPTY: Buffer = Buffer.alloc(0);

/** A buffer that is appended to, and doubles when it is full. Its first `length` bytes are filled. */
export class GrowingBuffer {
  /** Replaced by `extend`, so look it up afterwards. */
  bytes: Buffer;
  length = 0;

  constructor(bytes: Buffer = EMPTY) {
    this.bytes = bytes;
  }

  get filled(): Buffer {
    return this.bytes.subarray(0, this.length);
  }

  /** Makes room for `count` more bytes, which the caller must fill, and returns where they start. */
  extend(count: number): number {
    const at = this.length;
    this.length += count;
    if (this.length > this.bytes.length) {
      const larger = Buffer.allocUnsafe(Math.max(2 * this.bytes.length, this.length));
      this.bytes.copy(larger, 0, 0, at);
      this.bytes = larger;
    }
    return at;
  }
}
