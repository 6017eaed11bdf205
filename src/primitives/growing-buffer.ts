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
      // With room to spare, so that the few bytes which follow a very large piece do not have it copied again.
      const larger = Buffer.allocUnsafe(Math.max(2 * this.bytes.length, this.length + (this.length >> 3)));
      this.bytes.copy(larger, 0, 0, at);
      this.bytes = larger;
    }
    return at;
  }
}
