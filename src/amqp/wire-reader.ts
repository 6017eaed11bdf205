import { isUtf8 } from "node:buffer";
import { AmqpError } from "./errors.ts";

/** Reads AMQP's primitive types from untrusted bytes. Nothing that it returns shares memory with them. */
export class WireReader {
  readonly #bytes: Buffer;
  readonly #subject: string;
  readonly #end: number;
  #at: number;

  /** `subject` names what is being read, for errors. */
  constructor(subject: string, bytes: Buffer, start = 0, end: number = bytes.length) {
    this.#subject = subject;
    this.#bytes = bytes;
    this.#at = start;
    this.#end = end;
  }

  get isAtEnd(): boolean {
    return this.#at === this.#end;
  }

  malformed(reason: string): AmqpError {
    return new AmqpError("FRAME_ERROR", `cannot decode ${this.#subject}: ${reason}`);
  }

  uint8(): number {
    return this.#bytes.readUInt8(this.#take(1));
  }

  uint16(): number {
    return this.#bytes.readUInt16BE(this.#take(2));
  }

  uint32(): number {
    return this.#bytes.readUInt32BE(this.#take(4));
  }

  uint64(): bigint {
    return this.#bytes.readBigUInt64BE(this.#take(8));
  }

  float(): number {
    return this.#bytes.readFloatBE(this.#take(4));
  }

  double(): number {
    return this.#bytes.readDoubleBE(this.#take(8));
  }

  shortString(): string {
    const bytes = this.#view(this.uint8());
    if (!isUtf8(bytes)) throw new AmqpError("FRAME_ERROR", "Malformed UTF-8 in shortstr");
    return bytes.toString();
  }

  /** A short string that may be any bytes: see `losslessText`. */
  fieldName(): string {
    const start = this.#take(this.uint8());
    return losslessText(this.#bytes, start, this.#at);
  }

  longString(): Buffer {
    const bytes = this.#view(this.uint32());
    // Not from Node's shared pool of buffers: a queue argument of a few bytes would keep a slab of 8 KiB alive.
    const copy = Buffer.alloc(bytes.length);
    copy.set(bytes);
    return copy;
  }

  /** Steps over a section that starts with its size, and returns a reader confined to it. */
  section(): WireReader {
    const start = this.#take(this.uint32());
    return new WireReader(this.#subject, this.#bytes, start, this.#at);
  }

  #view(sizeBytes: number): Buffer {
    const start = this.#take(sizeBytes);
    return this.#bytes.subarray(start, this.#at);
  }

  #take(sizeBytes: number): number {
    const start = this.#at;
    if (sizeBytes > this.#end - start) throw this.malformed("it ends in the middle of a value");
    this.#at += sizeBytes;
    return start;
  }
}

/**
 * Decodes UTF-8. In bytes that are not UTF-8, each one above 127 becomes a lone surrogate, so that the text equals
 * that of no other bytes and `WireWriter.fieldName` can restore them.
 */
export function losslessText(bytes: Buffer, start: number = 0, end: number = bytes.length): string {
  const text = bytes.toString("utf8", start, end);
  // Whatever is not UTF-8 has left a replacement character, so most text needs no second look.
  if (!text.includes("\ufffd") || isUtf8(bytes.subarray(start, end))) return text;
  return Array.from(bytes.subarray(start, end), (byte) => String.fromCharCode(byte < 0x80 ? byte : 0xdc00 + byte)).join(
    "",
  );
}
