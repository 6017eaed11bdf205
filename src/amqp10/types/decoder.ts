import { FIELD_NESTING_MAX } from "../../amqp/field-table-codec.ts";
import { isUtf8Range, readUint16, readUint32, readUint64 } from "../../primitives/bytes.ts";
import * as Code from "./codes.ts";
import { DecodeError } from "./decode-error.ts";
import { descriptorOfSymbol } from "./descriptors.ts";
import { type AmqpValue, type MapEntry, NULL_VALUE } from "./value.ts";

/** How many values one tree may have. It bounds the memory that `value` takes. */
export const TREE_VALUES_MAX = 262_144;
/** An array of nulls is as short with four billion items as with one. So many such items may be read between resets. */
export const EMPTY_ITEMS_MAX = 65_536;

const MAX_CODE_POINT = 0x10ffff;
const NO_BYTES: Buffer = Buffer.alloc(0);

/**
 * A cursor over untrusted values of AMQP 1.0. Each read moves past what it has read, or throws a `DecodeError`. Reads
 * of numbers and headers allocate nothing.
 *
 * The fields of a composite type are read like this:
 *
 *     const outerEnd = decoder.enterList();
 *     const handle = decoder.absent() ? 0 : decoder.uint();
 *     decoder.leave(outerEnd);
 */
export class ValueDecoder {
  bytes: Buffer;
  at: number;
  end: number;
  /** Where the list or map ends whose header was read last. */
  compoundEnd = 0;
  #emptyItemsLeft = EMPTY_ITEMS_MAX;
  #valuesLeft = 0;

  constructor(bytes: Buffer = NO_BYTES, start = 0, end: number = bytes.length) {
    this.bytes = bytes;
    this.at = start;
    this.end = end;
  }

  /** Without arguments, it lets go of its buffer. */
  reset(bytes: Buffer = NO_BYTES, start = 0, end: number = bytes.length): this {
    this.bytes = bytes;
    this.at = start;
    this.end = end;
    this.#emptyItemsLeft = EMPTY_ITEMS_MAX;
    return this;
  }

  get isAtEnd(): boolean {
    return this.at >= this.end;
  }

  /** The type of the next value, which stays unread. */
  get nextType(): AmqpValue["type"] {
    const code = this.#code();
    this.at--;
    return code === Code.DESCRIBED ? "described" : typeOf(code);
  }

  /** Whether the next field is null, which it then steps over, or is left out at the end of its list. */
  absent(): boolean {
    if (this.at >= this.end) return true;
    if (this.bytes[this.at] !== Code.NULL) return false;
    this.at++;
    return true;
  }

  boolean(): boolean {
    const code = this.#code();
    if (code === Code.TRUE || code === Code.FALSE) return code === Code.TRUE;
    if (code !== Code.BOOLEAN) throw unexpected("a boolean", code);
    return this.#booleanByte();
  }

  ubyte(): number {
    const code = this.#code();
    if (code !== Code.UBYTE) throw unexpected("a ubyte", code);
    return this.#uint8();
  }

  ushort(): number {
    const code = this.#code();
    if (code !== Code.USHORT) throw unexpected("a ushort", code);
    return readUint16(this.bytes, this.#take(2));
  }

  uint(): number {
    const code = this.#code();
    if (code === Code.UINT) return readUint32(this.bytes, this.#take(4));
    if (code === Code.UINT_8) return this.#uint8();
    if (code !== Code.UINT_0) throw unexpected("a uint", code);
    return 0;
  }

  /** Beyond 2^53 it is rounded. */
  ulong(): number {
    const code = this.#code();
    if (code === Code.ULONG_8) return this.#uint8();
    if (code === Code.ULONG) return readUint64(this.bytes, this.#take(8));
    if (code !== Code.ULONG_0) throw unexpected("a ulong", code);
    return 0;
  }

  string(): string {
    return this.#text(this.stringAt());
  }

  symbol(): string {
    return this.#text(this.symbolAt());
  }

  /** The result shares the decoder's memory. */
  binary(): Buffer {
    return this.bytes.subarray(this.binaryAt(), this.at);
  }

  /** Steps over a string, and returns where its bytes begin. They end at `at`. */
  stringAt(): number {
    return this.#checkText(this.#content("a string", Code.STRING_8));
  }

  /** As `stringAt`. A symbol should be ASCII, and may be UTF-8. */
  symbolAt(): number {
    return this.#checkText(this.#content("a symbol", Code.SYMBOL_8));
  }

  /** As `stringAt`. */
  binaryAt(): number {
    return this.#content("a binary", Code.BINARY_8);
  }

  /** As `stringAt`, for a string, symbol or binary that has passed `check`. Any other value counts as empty. */
  contentAt(): number {
    const code = this.bytes[this.at] as number;
    if (code >= Code.BINARY_8 && code < Code.LIST_8) return this.#take(this.#size(this.#code()));
    this.skip();
    return this.at;
  }

  /** A field that may have several symbols: null, one symbol, or an array of them. */
  symbols(): string[] {
    if (this.absent()) return [];
    if (this.nextType !== "array") return [this.symbol()];
    const array = this.value();
    return (array.type === "array" ? array.value : []).map((item) => {
      if (item.type !== "symbol") throw new DecodeError(`expected an array of symbols, but found one of ${item.type}`);
      return item.value;
    });
  }

  /** Reads up to the value that is described. Returns the descriptor's code, also for a standard symbol. */
  descriptor(): number {
    const code = this.#code();
    if (code !== Code.DESCRIBED) throw unexpected("a described value", code);
    const next = this.bytes[this.at];
    return next === Code.SYMBOL_8 || next === Code.SYMBOL_32 ? descriptorOfSymbol(this.symbol()) : this.ulong();
  }

  /** Reads up to a list's first item. Returns the count of its items, and sets `compoundEnd`. */
  listHeader(): number {
    const code = this.#code();
    if (code === Code.LIST_8 || code === Code.LIST_32) return this.#compound(code);
    if (code !== Code.LIST_0) throw unexpected("a list", code);
    this.compoundEnd = this.at;
    return 0;
  }

  /** As `listHeader`, but it counts pairs. */
  mapHeader(): number {
    const code = this.#code();
    if (code !== Code.MAP_8 && code !== Code.MAP_32) throw unexpected("a map", code);
    return this.#compound(code) >>> 1;
  }

  /** Confines the cursor to the items of a list. Returns what `leave` needs. */
  enterList(): number {
    this.listHeader();
    return this.confine();
  }

  /** Confines the cursor to the list or map whose header it has just read. Returns what `leave` needs. */
  confine(): number {
    const outerEnd = this.end;
    this.end = this.compoundEnd;
    return outerEnd;
  }

  /** Moves behind the list or map, however many of its items have been read. */
  leave(outerEnd: number): void {
    this.at = this.end;
    this.end = outerEnd;
  }

  /** As `leave`, after as many items as the header counted. */
  leaveExactly(outerEnd: number): void {
    if (this.at !== this.end) throw new DecodeError("a list, map or array is longer than the items that it counts");
    this.end = outerEnd;
  }

  /** Steps over a value by its size, without looking inside. At the end of a list it does nothing. */
  skip(): void {
    for (let left = this.at < this.end ? 1 : 0; left > 0; left--) {
      const code = this.#code();
      // A descriptor and a value follow.
      if (code === Code.DESCRIBED) left += 2;
      else if (Code.TYPE_OF_CODE[code] === undefined) throw unknownCode(code);
      else this.#take(code < Code.BINARY_8 ? Code.fixedSizeOf(code) : this.#size(code));
    }
  }

  /**
   * Steps over a value, and checks all that `value` would but the size of the tree. It allocates nothing. `depth` is
   * the number of lists and maps that the cursor is in.
   */
  check(depth = 0): void {
    const code = this.#code();
    if (code === Code.DESCRIBED) {
      this.check(deeper(depth));
      this.check(depth + 1);
    } else {
      this.#checkAs(code, depth);
    }
  }

  /** Reads any value. Nothing in the result shares the decoder's memory. */
  value(): AmqpValue {
    const start = this.at;
    this.check();
    this.at = start;
    this.#valuesLeft = TREE_VALUES_MAX;
    return this.#read();
  }

  /** As `value`, for one that has passed `check` or that the broker wrote. It has no limit, and so never throws. */
  checkedValue(): AmqpValue {
    this.#valuesLeft = Number.POSITIVE_INFINITY;
    return this.#read();
  }

  #checkAs(code: number, depth: number): void {
    const type = typeOf(code);
    if (code < Code.BINARY_8) {
      if (code === Code.BOOLEAN) this.#booleanByte();
      else if (code === Code.CHAR) this.#char();
      else this.#take(Code.fixedSizeOf(code));
    } else if (code < Code.LIST_8) {
      const start = this.#take(this.#size(code));
      if (type !== "binary") this.#checkText(start);
    } else {
      const innerDepth = deeper(depth);
      const count = this.#compound(code);
      const outerEnd = this.confine();
      if (type === "array") this.#checkArrayItems(count, innerDepth);
      else for (let left = count; left > 0; left--) this.check(innerDepth);
      this.leaveExactly(outerEnd);
    }
  }

  #checkArrayItems(count: number, depth: number): void {
    let itemDepth = depth;
    let code = this.#code();
    for (; code === Code.DESCRIBED; code = this.#code()) {
      itemDepth = deeper(itemDepth);
      this.check(itemDepth);
    }
    typeOf(code);
    if (code < Code.UBYTE) {
      this.#emptyItemsLeft -= count;
      if (this.#emptyItemsLeft < 0) throw new DecodeError(`arrays have more than ${EMPTY_ITEMS_MAX} items of no size`);
    } else {
      for (let left = count; left > 0; left--) this.#checkAs(code, itemDepth);
    }
  }

  /** The value has passed `check`. */
  #read(): AmqpValue {
    const code = this.#code();
    return code === Code.DESCRIBED
      ? this.#counted({ type: "described", descriptor: this.#read(), value: this.#read() })
      : this.#counted(this.#readAs(code));
  }

  #counted(value: AmqpValue): AmqpValue {
    if (--this.#valuesLeft < 0) throw new DecodeError(`a value consists of more than ${TREE_VALUES_MAX} values`);
    return value;
  }

  #readAs(code: number): AmqpValue {
    const type = typeOf(code);
    if (type === "list" || type === "map" || type === "array") return this.#readCompound(code, type);
    const { bytes } = this;
    const size = code < Code.BINARY_8 ? Code.fixedSizeOf(code) : this.#size(code);
    const at = this.#take(size);
    switch (type) {
      case "null":
        return NULL_VALUE;
      case "boolean":
        return { type, value: size === 0 ? code === Code.TRUE : bytes[at] === 1 };
      case "ubyte":
      case "ushort":
      case "uint":
      case "char":
        return { type, value: size === 0 ? 0 : bytes.readUIntBE(at, size) };
      case "byte":
      case "short":
      case "int":
        return { type, value: bytes.readIntBE(at, size) };
      case "ulong":
        return { type, value: size === 8 ? bytes.readBigUInt64BE(at) : BigInt(size === 0 ? 0 : bytes.readUInt8(at)) };
      case "long":
      case "timestamp":
        return { type, value: size === 8 ? bytes.readBigInt64BE(at) : BigInt(bytes.readInt8(at)) };
      case "float":
        return { type, value: bytes.readFloatBE(at) };
      case "double":
        return { type, value: bytes.readDoubleBE(at) };
      case "string":
      case "symbol":
        return { type, value: this.#text(at) };
      default: {
        // Not from Node's shared pool of buffers, of which a small value would keep a slab alive.
        const value = Buffer.alloc(size);
        bytes.copy(value, 0, at, this.at);
        return { type, value };
      }
    }
  }

  #readCompound(code: number, type: "list" | "map" | "array"): AmqpValue {
    let left = code === Code.LIST_0 ? 0 : this.#compound(code);
    if (type === "map") {
      const entries: MapEntry[] = [];
      for (; left > 0; left -= 2) entries.push([this.#read(), this.#read()]);
      return { type, value: entries };
    }
    const items: AmqpValue[] = [];
    if (type === "list") {
      for (; left > 0; left--) items.push(this.#read());
      return { type, value: items };
    }
    const descriptors: AmqpValue[] = [];
    let itemCode = this.#code();
    for (; itemCode === Code.DESCRIBED; itemCode = this.#code()) descriptors.push(this.#read());
    for (; left > 0; left--) items.push(this.#counted(this.#readAs(itemCode)));
    return { type, itemType: typeOf(itemCode), descriptors, value: items };
  }

  /** Reads the size and the count of a list, map or array. */
  #compound(code: number): number {
    const size = this.#size(code);
    if (size > this.end - this.at) throw truncated();
    const end = this.at + size;
    const count = this.#size(code);
    if (this.at > end) throw truncated();
    if (code < Code.ARRAY_8) {
      if (count > end - this.at) throw new DecodeError(`a ${typeOf(code)} counts more items than it has bytes`);
      if (count === 0 && this.at < end) throw new DecodeError(`an empty ${typeOf(code)} has bytes in it`);
      if (count & 1 && (code | Code.WIDE) === Code.MAP_32) throw new DecodeError("a map has a key without a value");
    }
    this.compoundEnd = end;
    return count;
  }

  #content(expected: string, narrowCode: number): number {
    const code = this.#code();
    if ((code & ~Code.WIDE) !== narrowCode) throw unexpected(expected, code);
    return this.#take(this.#size(code));
  }

  #checkText(start: number): number {
    if (!isUtf8Range(this.bytes, start, this.at)) throw new DecodeError("a string or symbol is not UTF-8");
    return start;
  }

  #text(start: number): string {
    return this.bytes.toString("utf8", start, this.at);
  }

  #booleanByte(): boolean {
    const byte = this.#uint8();
    if (byte > 1) throw new DecodeError(`a boolean is ${byte}, and not 0 or 1`);
    return byte === 1;
  }

  #char(): void {
    if (readUint32(this.bytes, this.#take(4)) > MAX_CODE_POINT) throw new DecodeError("a char is not in Unicode");
  }

  #size(code: number): number {
    return code & Code.WIDE ? readUint32(this.bytes, this.#take(4)) : this.#uint8();
  }

  #code(): number {
    if (this.at >= this.end) throw new DecodeError("a value is missing");
    return this.bytes[this.at++] as number;
  }

  #uint8(): number {
    return this.bytes[this.#take(1)] as number;
  }

  #take(sizeBytes: number): number {
    const start = this.at;
    if (sizeBytes > this.end - start) throw truncated();
    this.at = start + sizeBytes;
    return start;
  }
}

function typeOf(code: number): Code.PrimitiveType {
  const type = Code.TYPE_OF_CODE[code];
  if (type === undefined) throw unknownCode(code);
  return type;
}

/** Values nest as deeply as the fields of AMQP 0-9-1, so that each can be converted to the other. */
function deeper(depth: number): number {
  if (depth >= FIELD_NESTING_MAX) throw new DecodeError(`values are nested more than ${FIELD_NESTING_MAX} deep`);
  return depth + 1;
}

function truncated(): DecodeError {
  return new DecodeError("the bytes end in the middle of a value");
}

function unknownCode(code: number): DecodeError {
  return new DecodeError(`unknown type code 0x${code.toString(16)}`);
}

function unexpected(expected: string, code: number): DecodeError {
  const found = code === Code.DESCRIBED ? "described" : typeOf(code);
  return new DecodeError(`expected ${expected}, but found the type ${found}`);
}
