import { assert } from "../platform/assert.ts";
import { SHORT_STRING_MAX_BYTES } from "./frames.ts";

const INITIAL_CAPACITY_BYTES = 128;
const LONE_SURROGATE = /\p{Surrogate}/u;

/** Appends AMQP's primitive types to a buffer that grows as needed. */
export class WireWriter {
  #bytes: Buffer = Buffer.allocUnsafe(INITIAL_CAPACITY_BYTES);
  #at = 0;

  uint8(value: number): void {
    this.#at = this.#withRoom(1).writeUInt8(value, this.#at);
  }

  uint16(value: number): void {
    this.#at = this.#withRoom(2).writeUInt16BE(value, this.#at);
  }

  uint32(value: number): void {
    this.#at = this.#withRoom(4).writeUInt32BE(value, this.#at);
  }

  uint64(value: bigint): void {
    this.#at = this.#withRoom(8).writeBigUInt64BE(value, this.#at);
  }

  float(value: number): void {
    this.#at = this.#withRoom(4).writeFloatBE(value, this.#at);
  }

  double(value: number): void {
    this.#at = this.#withRoom(8).writeDoubleBE(value, this.#at);
  }

  shortString(text: string): void {
    this.#shortString(text, "utf8");
  }

  /** The inverse of `WireReader.fieldName`: latin1 keeps the low byte of each surrogate, which is the original. */
  fieldName(name: string): void {
    this.#shortString(name, LONE_SURROGATE.test(name) ? "latin1" : "utf8");
  }

  longString(bytes: Buffer): void {
    this.uint32(bytes.length);
    this.#at += bytes.copy(this.#withRoom(bytes.length), this.#at);
  }

  /** Puts the size of whatever `write` appends in front of it. */
  section(write: () => void): void {
    const sizeAt = this.#at;
    this.uint32(0);
    const start = this.#at;
    write();
    this.#bytes.writeUInt32BE(this.#at - start, sizeAt);
  }

  finish(): Buffer {
    return this.#bytes.subarray(0, this.#at);
  }

  #shortString(text: string, encoding: BufferEncoding): void {
    const sizeBytes = Buffer.byteLength(text, encoding);
    assert(sizeBytes <= SHORT_STRING_MAX_BYTES, "a short string has at most 255 bytes");
    this.uint8(sizeBytes);
    this.#at += this.#withRoom(sizeBytes).write(text, this.#at, encoding);
  }

  #withRoom(sizeBytes: number): Buffer {
    if (this.#at + sizeBytes > this.#bytes.length) {
      const grown = Buffer.allocUnsafe(2 * (this.#at + sizeBytes));
      this.#bytes.copy(grown, 0, 0, this.#at);
      this.#bytes = grown;
    }
    return this.#bytes;
  }
}
