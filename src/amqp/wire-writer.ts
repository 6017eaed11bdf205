import { assert } from "../platform/assert.ts";
import { GrowingBuffer } from "../primitives/growing-buffer.ts";
import { SHORT_STRING_MAX_BYTES } from "./frames.ts";

const INITIAL_CAPACITY_BYTES = 128;
const LONE_SURROGATE = /\p{Surrogate}/u;

/** Appends AMQP's primitive types to a buffer that grows as needed. */
export class WireWriter {
  /** Its `extend` may replace its `bytes`, so each method calls the one before it looks up the other. */
  readonly #output = new GrowingBuffer(Buffer.allocUnsafe(INITIAL_CAPACITY_BYTES));

  uint8(value: number): void {
    const at = this.#output.extend(1);
    this.#output.bytes.writeUInt8(value, at);
  }

  uint16(value: number): void {
    const at = this.#output.extend(2);
    this.#output.bytes.writeUInt16BE(value, at);
  }

  uint32(value: number): void {
    const at = this.#output.extend(4);
    this.#output.bytes.writeUInt32BE(value, at);
  }

  uint64(value: bigint): void {
    const at = this.#output.extend(8);
    this.#output.bytes.writeBigUInt64BE(value, at);
  }

  float(value: number): void {
    const at = this.#output.extend(4);
    this.#output.bytes.writeFloatBE(value, at);
  }

  double(value: number): void {
    const at = this.#output.extend(8);
    this.#output.bytes.writeDoubleBE(value, at);
  }

  shortString(text: string): void {
    this.#shortString(text, "utf8");
  }

  /**
   * The inverse of `WireReader.fieldName`, which reads a name that is not UTF-8 as one lone surrogate for each byte.
   * Writing those as latin1 keeps the low byte of each, which is the original.
   */
  fieldName(name: string): void {
    this.#shortString(name, LONE_SURROGATE.test(name) ? "latin1" : "utf8");
  }

  longString(bytes: Buffer): void {
    this.uint32(bytes.length);
    const at = this.#output.extend(bytes.length);
    bytes.copy(this.#output.bytes, at);
  }

  /** Puts the size of whatever `write` appends in front of it. */
  section(write: () => void): void {
    const sizeAt = this.#output.extend(4);
    const start = this.#output.length;
    write();
    this.#output.bytes.writeUInt32BE(this.#output.length - start, sizeAt);
  }

  finish(): Buffer {
    return this.#output.filled;
  }

  #shortString(text: string, encoding: BufferEncoding): void {
    const sizeBytes = Buffer.byteLength(text, encoding);
    assert(sizeBytes <= SHORT_STRING_MAX_BYTES, "a short string has at most 255 bytes");
    this.uint8(sizeBytes);
    const at = this.#output.extend(sizeBytes);
    this.#output.bytes.write(text, at, encoding);
  }
}
