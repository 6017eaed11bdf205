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

  /** Appends from `source`, beginning at `at`, until it is `wantedBytes` long or that ends. Returns where it stopped. */
  fillTo(wantedBytes: number, source: Buffer, at: number): number {
    const count = Math.min(wantedBytes - this.length, source.length - at);
    if (count <= 0) return at;
    const to = this.extend(count);
    return at + source.copy(this.bytes, to, at, at + count);
  }
}
