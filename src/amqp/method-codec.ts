import { assert } from "../platform/assert.ts";
import { AmqpError } from "./errors.ts";
import { readTable, writeTable } from "./field-table-codec.ts";
import { FRAME_END, FRAME_METHOD } from "./frames.ts";
import {
  type AmqpMethod,
  type ArgumentType,
  type ArgumentTypes,
  METHODS,
  type MethodName,
  methodKey,
} from "./methods.ts";
import { WireReader } from "./wire-reader.ts";
import { WireWriter } from "./wire-writer.ts";

const METHOD_KEY_BYTES = 4;

/** A method as the codec sees it. That it fits `AmqpMethod` follows from both being derived from `METHODS`. */
type Arguments = Record<string, unknown>;

/** Reads and writes one argument, or one byte of neighbouring bits. */
interface Slot {
  read(reader: WireReader, into: Arguments): void;
  write(writer: WireWriter, from: Arguments): void;
}

interface ValueCodec<Value> {
  /** What a reserved argument is sent as. */
  blank: Value;
  read(reader: WireReader): Value;
  write(writer: WireWriter, value: Value): void;
}

type ValueType = Exclude<ArgumentType, "bit">;

const VALUE_CODECS: { [Type in ValueType]: ValueCodec<ArgumentTypes[Type]> } = {
  octet: { blank: 0, read: (reader) => reader.uint8(), write: (writer, value) => writer.uint8(value) },
  short: { blank: 0, read: (reader) => reader.uint16(), write: (writer, value) => writer.uint16(value) },
  long: { blank: 0, read: (reader) => reader.uint32(), write: (writer, value) => writer.uint32(value) },
  longlong: {
    blank: 0,
    read: (reader) => Number(reader.uint64()),
    write: (writer, value) => writer.uint64(BigInt(value)),
  },
  shortstr: { blank: "", read: (reader) => reader.shortString(), write: (writer, value) => writer.shortString(value) },
  longstr: {
    blank: Buffer.alloc(0),
    read: (reader) => reader.longString(),
    write: (writer, value) => writer.longString(value),
  },
  table: { blank: new Map(), read: readTable, write: writeTable },
};

const METHODS_BY_KEY: ReadonlyMap<number, { name: MethodName; slots: Slot[] }> = new Map(
  (Object.keys(METHODS) as MethodName[]).map((name) => [methodKey(name), { name, slots: slotsOf(METHODS[name][2]) }]),
);

/** Decodes the payload of a method frame. The result shares no memory with it. */
export function decodeMethod(payload: Buffer): AmqpMethod {
  const key = new WireReader("method frame", payload).uint32();
  const known = METHODS_BY_KEY.get(key);
  if (known === undefined) {
    throw new AmqpError("COMMAND_INVALID", `unknown method ${key & 0xffff} of class ${key >>> 16}`);
  }
  const reader = new WireReader(known.name, payload, METHOD_KEY_BYTES);
  const method: Arguments = { name: known.name };
  for (const slot of known.slots) slot.read(reader, method);
  if (!reader.isAtEnd) throw reader.malformed("bytes follow its last argument");
  return method as AmqpMethod;
}

export function encodeMethodFrame(channel: number, method: AmqpMethod): Buffer {
  const key = methodKey(method.name);
  const known = METHODS_BY_KEY.get(key);
  assert(known !== undefined, "every method has a layout");
  const writer = new WireWriter();
  writer.uint8(FRAME_METHOD);
  writer.uint16(channel);
  writer.section(() => {
    writer.uint32(key);
    for (const slot of known.slots) slot.write(writer, method);
  });
  writer.uint8(FRAME_END);
  return writer.finish();
}

function slotsOf(layout: Record<string, ArgumentType>): Slot[] {
  const slots: Slot[] = [];
  let bitNames: string[] = [];
  const endRunOfBits = (): void => {
    if (bitNames.length > 0) slots.push(bitsSlot(bitNames));
    bitNames = [];
  };
  for (const [name, type] of Object.entries(layout)) {
    if (type === "bit") {
      bitNames.push(name);
    } else {
      endRunOfBits();
      slots.push(valueSlot(name, VALUE_CODECS[type]));
    }
  }
  endRunOfBits();
  return slots;
}

function valueSlot(name: string, codec: ValueCodec<unknown>): Slot {
  if (isReserved(name)) return { read: codec.read, write: (writer) => codec.write(writer, codec.blank) };
  return {
    read(reader, into) {
      into[name] = codec.read(reader);
    },
    write: (writer, from) => codec.write(writer, from[name]),
  };
}

function bitsSlot(names: string[]): Slot {
  assert(names.length <= 8, "a run of bits fits one byte");
  const bits = names.map((name, index) => ({ name, mask: 1 << index })).filter(({ name }) => !isReserved(name));
  return {
    read(reader, into) {
      const byte = reader.uint8();
      for (const { name, mask } of bits) into[name] = (byte & mask) !== 0;
    },
    write: (writer, from) => writer.uint8(bits.reduce((byte, { name, mask }) => (from[name] ? byte | mask : byte), 0)),
  };
}

function isReserved(name: string): boolean {
  return name.startsWith("reserved");
}
