import { copyBytes, isUtf8Range, writeUint16, writeUint32, writeUint64 } from "../../primitives/bytes.ts";
import { GrowingBuffer } from "../../primitives/growing-buffer.ts";
import * as Code from "./codes.ts";
import type { AmqpValue, ArrayValue } from "./value.ts";

const INITIAL_CAPACITY_BYTES = 256;
const NARROW_MAX = 0xff;
/** The size and the count of a list, map or array, four bytes each. */
const COMPOUND_HEAD_BYTES = 8;

/** Appends values of AMQP 1.0 to a buffer that grows as needed. Numbers and texts take their shortest encoding. */
export class ValueEncoder {
  /** Its `extend` may replace its `bytes`, so each method calls the one before it looks up the other. */
  readonly output: GrowingBuffer;

  constructor(output: GrowingBuffer = new GrowingBuffer(Buffer.allocUnsafe(INITIAL_CAPACITY_BYTES))) {
    this.output = output;
  }

  /** Starts again in the same memory, so what `finish` has returned is overwritten. */
  clear(): this {
    this.output.length = 0;
    return this;
  }

  finish(): Buffer {
    return this.output.filled;
  }

  null(): this {
    return this.#uint8(Code.NULL);
  }

  boolean(value: boolean): this {
    return this.#uint8(value ? Code.TRUE : Code.FALSE);
  }

  ubyte(value: number): this {
    return this.#uint8(Code.UBYTE).#uint8(value);
  }

  ushort(value: number): this {
    const at = this.#uint8(Code.USHORT).output.extend(2);
    writeUint16(this.output.bytes, at, value);
    return this;
  }

  uint(value: number): this {
    if (value === 0) return this.#uint8(Code.UINT_0);
    return value <= NARROW_MAX ? this.#uint8(Code.UINT_8).#uint8(value) : this.#uint8(Code.UINT).#uint32(value);
  }

  /** Up to 2^53. */
  ulong(value: number): this {
    if (value === 0) return this.#uint8(Code.ULONG_0);
    if (value <= NARROW_MAX) return this.#uint8(Code.ULONG_8).#uint8(value);
    const at = this.#uint8(Code.ULONG).output.extend(8);
    writeUint64(this.output.bytes, at, value);
    return this;
  }

  string(text: string): this {
    return this.#text(Code.STRING_8, text);
  }

  symbol(text: string): this {
    return this.#text(Code.SYMBOL_8, text);
  }

  binary(bytes: Buffer, start = 0, end: number = bytes.length): this {
    return this.binaryHead(end - start).raw(bytes, start, end);
  }

  /** All of a binary but its bytes, which the caller sends next. */
  binaryHead(sizeBytes: number): this {
    return this.#sized(Code.BINARY_8, sizeBytes);
  }

  /** A string from bytes that are UTF-8. */
  stringBytes(bytes: Buffer, start = 0, end: number = bytes.length): this {
    return this.#sized(Code.STRING_8, end - start).raw(bytes, start, end);
  }

  /** A string if the bytes are UTF-8, and otherwise a binary. */
  stringOrBinary(bytes: Buffer, start: number, end: number): this {
    return isUtf8Range(bytes, start, end) ? this.stringBytes(bytes, start, end) : this.binary(bytes, start, end);
  }

  /** A symbol from bytes that are UTF-8. */
  symbolBytes(bytes: Buffer, start = 0, end: number = bytes.length): this {
    return this.#sized(Code.SYMBOL_8, end - start).raw(bytes, start, end);
  }

  /** The next value is the one described. */
  descriptor(code: number): this {
    return this.#uint8(Code.DESCRIBED).ulong(code);
  }

  emptyList(): this {
    return this.#uint8(Code.LIST_0);
  }

  /** Returns the mark for `endList`. */
  beginList(): number {
    return this.#uint8(Code.LIST_32).output.extend(COMPOUND_HEAD_BYTES);
  }

  endList(mark: number, count: number): this {
    const { bytes, length } = this.output;
    writeUint32(bytes, mark, length - mark - 4);
    writeUint32(bytes, mark + 4, count);
    return this;
  }

  /** Returns the mark for `endMap`. */
  beginMap(): number {
    return this.#uint8(Code.MAP_32).output.extend(COMPOUND_HEAD_BYTES);
  }

  endMap(mark: number, pairs: number): this {
    return this.endList(mark, 2 * pairs);
  }

  /** An array of symbols. */
  symbols(texts: readonly string[]): this {
    const value = texts.map((text): AmqpValue => ({ type: "symbol", value: text }));
    return this.value({ type: "array", itemType: "symbol", descriptors: [], value });
  }

  /** Bytes that are encoded already. */
  raw(bytes: Buffer, start = 0, end: number = bytes.length): this {
    const at = this.output.extend(end - start);
    copyBytes(bytes, start, end, this.output.bytes, at);
    return this;
  }

  value(value: AmqpValue): this {
    switch (value.type) {
      case "described":
        return this.#uint8(Code.DESCRIBED).value(value.descriptor).value(value.value);
      case "boolean":
        return this.boolean(value.value);
      case "uint":
        return this.uint(value.value);
      case "string":
        return this.string(value.value);
      case "symbol":
        return this.symbol(value.value);
      case "binary":
        return this.binary(value.value);
      case "ulong":
        if (value.value <= NARROW_MAX) return this.ulong(Number(value.value));
        break;
      case "int":
      case "long":
        if (value.value < -0x80 || value.value >= 0x80) break;
        return this.#uint8(value.type === "int" ? Code.INT_8 : Code.LONG_8).#uint8(Number(value.value));
    }
    return this.#uint8(Code.CODES_OF_TYPE[value.type][0]).#widest(value);
  }

  /** What follows the first code of the value's type. */
  #widest(value: AmqpValue): this {
    const { output } = this;
    switch (value.type) {
      case "null":
      case "described":
        return this;
      case "boolean":
      case "ubyte":
      case "byte":
        return this.#uint8(Number(value.value));
      case "ushort":
      case "short":
        return this.#uint8(value.value >> 8).#uint8(value.value);
      case "uint":
      case "int":
      case "char":
        return this.#uint32(value.value);
      case "ulong":
      case "long":
      case "timestamp":
        return this.#uint32(Number(value.value >> 32n)).#uint32(Number(BigInt.asUintN(32, value.value)));
      case "float":
      case "double": {
        const at = output.extend(value.type === "float" ? 4 : 8);
        if (value.type === "float") output.bytes.writeFloatBE(value.value, at);
        else output.bytes.writeDoubleBE(value.value, at);
        return this;
      }
      case "string":
      case "symbol":
      case "binary": {
        const bytes = typeof value.value === "string" ? Buffer.from(value.value) : value.value;
        return this.#uint32(bytes.length).raw(bytes);
      }
      case "list":
      case "array": {
        const mark = output.extend(COMPOUND_HEAD_BYTES);
        if (value.type === "array") this.#arrayItems(value);
        else for (const item of value.value) this.value(item);
        return this.endList(mark, value.value.length);
      }
      case "map": {
        const mark = output.extend(COMPOUND_HEAD_BYTES);
        for (const [key, item] of value.value) this.value(key).value(item);
        return this.endMap(mark, value.value.length);
      }
      default:
        return this.raw(value.value);
    }
  }

  #arrayItems({ itemType, descriptors, value }: ArrayValue): void {
    for (const descriptor of descriptors) this.#uint8(Code.DESCRIBED).value(descriptor);
    this.#uint8(Code.CODES_OF_TYPE[itemType][0]);
    for (const item of value) this.#widest(item);
  }

  #text(narrowCode: number, text: string): this {
    const sizeBytes = Buffer.byteLength(text);
    const at = this.#sized(narrowCode, sizeBytes).output.extend(sizeBytes);
    this.output.bytes.write(text, at, sizeBytes);
    return this;
  }

  #sized(narrowCode: number, sizeBytes: number): this {
    return sizeBytes <= NARROW_MAX
      ? this.#uint8(narrowCode).#uint8(sizeBytes)
      : this.#uint8(narrowCode | Code.WIDE).#uint32(sizeBytes);
  }

  #uint8(value: number): this {
    const at = this.output.extend(1);
    this.output.bytes[at] = value;
    return this;
  }

  #uint32(value: number): this {
    const at = this.output.extend(4);
    writeUint32(this.output.bytes, at, value);
    return this;
  }
}
