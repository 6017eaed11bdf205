import fc from "fast-check";
import rhea from "rhea";
import { expect, test } from "vitest";
import { CODES_OF_TYPE, TYPE_OF_CODE } from "../../src/amqp10/types/codes.ts";
import { DecodeError } from "../../src/amqp10/types/decode-error.ts";
import { ValueDecoder } from "../../src/amqp10/types/decoder.ts";
import { DESCRIPTORS, UNKNOWN_DESCRIPTOR } from "../../src/amqp10/types/descriptors.ts";
import { ValueEncoder } from "../../src/amqp10/types/encoder.ts";
import { entriesOfTable, fieldOfValue, tableOfEntries, valueOfField } from "../../src/amqp10/types/fields.ts";
import { hex, table } from "../amqp/arbitraries.ts";
import { cases } from "../support/effort.ts";
import { amqpValue, decode, encode } from "./arbitraries.ts";

const { types } = rhea;
const RUNS = { numRuns: cases(1200) };
const BIG = ["ulong", "long", "timestamp"];

/** One of rhea's typed values, as ours. */
function fromRhea(typed) {
  const { descriptor, value: own, array_constructor: items } = typed;
  if (descriptor) {
    return {
      type: "described",
      descriptor: fromRhea(descriptor),
      value: fromRhea({ ...typed, descriptor: undefined }),
    };
  }
  const type = TYPE_OF_CODE[typed.type.typecode];
  if (type === "null") return { type };
  if (type === "boolean") return { type, value: Boolean(own) };
  if (BIG.includes(type) && !Buffer.isBuffer(own)) return { type, value: BigInt(Number(own)) };
  if (BIG.includes(type)) return { type, value: type === "ulong" ? own.readBigUInt64BE() : own.readBigInt64BE() };
  if (!Array.isArray(own)) return { type, value: own };
  const value = own.map(fromRhea);
  if (type === "list") return { type, value };
  if (type === "map") return { type, value: value.flatMap((key, i) => (i % 2 ? [] : [[key, value[i + 1]]])) };
  const descriptors = items.descriptor ? [fromRhea(items.descriptor)] : [];
  return { type, itemType: TYPE_OF_CODE[items.typecode], descriptors, value };
}

/** In the encoding that rhea picks, or in an array the one that holds every value. */
function toRhea(ours, isItem = false) {
  const { type, value } = ours;
  const widest = (...parts) => types.by_code[CODES_OF_TYPE[type][0]].create(...parts);
  if (type === "described") return types.described(toRhea(ours.descriptor), toRhea(value));
  if (type === "list") return value.length > 0 || isItem ? widest(value.map((item) => toRhea(item))) : types.List0();
  if (type === "map") return widest(value.flat().map((item) => toRhea(item)));
  if (type === "array") {
    const [descriptor] = ours.descriptors.map((one) => toRhea(one));
    const items = value.map((item) => toRhea(item, true));
    return widest(
      ours.itemType === "array" ? items : items.map((item) => item.value),
      CODES_OF_TYPE[ours.itemType][0],
      descriptor,
    );
  }
  const own = BIG.includes(type) ? hex(BigInt.asUintN(64, value).toString(16).padStart(16, "0")) : value;
  return (isItem ? widest : (types[`wrap_${type}`] ?? widest))(own);
}

/** rhea can read an array of arrays, but not write one. */
const hasArrayOfArrays = (value) =>
  JSON.stringify(value, (_, part) => (typeof part === "bigint" ? 0 : part)).includes('"itemType":"array"');

test("a value comes back with all its types, and skipping it ends where reading does", () => {
  fc.assert(
    fc.property(amqpValue, (value) => {
      const bytes = encode(value);
      expect(decode(bytes)).toEqual(value);
      const input = new ValueDecoder(Buffer.concat([bytes, hex("40")]));
      input.skip();
      expect(input.at).toBe(bytes.length);
    }),
    RUNS,
  );
});

test("rhea reads what is encoded", () => {
  fc.assert(
    fc.property(amqpValue, (value) => void expect(fromRhea(new types.Reader(encode(value)).read())).toEqual(value)),
    RUNS,
  );
});

test("what rhea writes is decoded", () => {
  fc.assert(
    fc.property(
      amqpValue.filter((value) => !hasArrayOfArrays(value)),
      (value) => {
        const writer = new types.Writer();
        writer.write(toRhea(value));
        expect(decode(writer.toBuffer())).toEqual(value);
      },
    ),
    RUNS,
  );
});

test("the short encodings of compound values and of array items are read", () => {
  const [yes, zero] = [
    { type: "boolean", value: true },
    { type: "uint", value: 0 },
  ];
  expect(decode(hex("c0 03 02 41 43"))).toEqual({ type: "list", value: [yes, zero] });
  expect(decode(hex("c1 03 02 41 43"))).toEqual({ type: "map", value: [[yes, zero]] });
  expect(decode(hex("e0 02 02 41")).value).toEqual([yes, yes]);
  expect(decode(hex("e0 04 02 54 ff 01")).value.map(({ value }) => value)).toEqual([-1, 1]);
});

test("the fields of a list are read one by one, and those that it leaves out are absent", () => {
  const out = new ValueEncoder().descriptor(DESCRIPTORS.transfer);
  const mark = out.beginList();
  out
    .uint(70_000)
    .null()
    .binary(hex("0102"))
    .boolean(true)
    .ushort(300)
    .ubyte(7)
    .ulong(2 ** 40);
  out.string("é").symbols(["a", "b"]).symbol("c").endList(mark, 10).string("after");
  const input = new ValueDecoder(out.finish());
  expect(input.descriptor()).toBe(0x14);
  const outerEnd = input.enterList();
  expect([input.uint(), input.absent(), input.binary(), input.boolean()]).toEqual([70_000, true, hex("0102"), true]);
  expect([input.ushort(), input.ubyte(), input.ulong(), input.string()]).toEqual([300, 7, 2 ** 40, "é"]);
  expect([input.symbols(), input.symbols(), input.absent(), input.symbols()]).toEqual([["a", "b"], ["c"], true, []]);
  input.leave(outerEnd);
  expect(input.string()).toBe("after");
});

test("a standard symbol is the same descriptor as its code", () => {
  const descriptorOf = (symbol) =>
    new ValueDecoder(Buffer.concat([hex("00"), encode({ type: "symbol", value: symbol })])).descriptor();
  expect(["amqp:open:list", "amqp:amqp-value:*", "toString"].map(descriptorOf)).toEqual([
    0x10,
    0x77,
    UNKNOWN_DESCRIPTOR,
  ]);
});

const nested = (depth) => ({ type: "list", value: depth === 1 ? [] : [nested(depth - 1)] });
const nulls = (count) => ({ type: "list", value: Array(count).fill({ type: "null" }) });

test.each([
  ["", "a value is missing"],
  ["57", "unknown type code 0x57"],
  ["70 0000", "the bytes end in the middle of a value"],
  ["b0 ffffffff 00", "the bytes end in the middle of a value"],
  ["d0 00000004 ffffffff", "a list counts more items than it has bytes"],
  ["c0 03 01 40 40", "is longer than the items that it counts"],
  ["c1 02 01 40", "a map has a key without a value"],
  ["f0 00000005 ffffffff 40", "arrays have more than 65536 items of no size"],
  ["f0 00000017 00000002 f0 00000005 00010000 40 00000005 00000001 45", "arrays have more than 65536 items of no size"],
  ["f0 00000005 ffffffff 50", "the bytes end in the middle of a value"],
  ["a1 01 ff", "a string or symbol is not UTF-8"],
  ["56 02", "a boolean is 2, and not 0 or 1"],
  ["73 00110000", "a char is not in Unicode"],
  ["00".repeat(200), "values are nested more than 100 deep"],
])("%s is refused: %s", (bytes, cause) => {
  expect(() => decode(hex(bytes))).toThrow(cause);
  expect(() => new ValueDecoder(hex(bytes)).check()).toThrow(DecodeError);
});

test("a tree is bounded in depth and in size", () => {
  expect(decode(encode(nested(100)))).toEqual(nested(100));
  expect(() => decode(encode(nested(101)))).toThrow("values are nested more than 100 deep");
  expect(decode(encode(nulls(262_143))).value).toHaveLength(262_143);
  expect(() => decode(encode(nulls(262_144)))).toThrow("a value consists of more than 262144 values");
});

test("a typed read names what it found instead", () => {
  expect(() => new ValueDecoder(hex("a1 00")).uint()).toThrow("expected a uint, but found the type string");
});

test("a field table keeps its types on the way through a map", () => {
  // These two come back as another type: bytes that are not text, and seconds that are too many for milliseconds.
  const settled = (fields) =>
    tableOfEntries(decode(encode({ type: "map", value: entriesOfTable(fields, "string") })).value);
  const expected = (field) => {
    if (field.type === "array") return { ...field, value: field.value.map(expected) };
    if (field.type === "table")
      return { ...field, value: new Map([...field.value].map(([name, one]) => [name, expected(one)])) };
    if (field.type === "longstr" && !Buffer.from(field.value.toString()).equals(field.value))
      return { ...field, type: "binary" };
    if (field.type !== "timestamp" || field.value * 1000n < 2n ** 63n) return field;
    return field.value < 2n ** 63n
      ? { ...field, type: "long" }
      : { type: "longstr", value: Buffer.from(String(field.value)) };
  };
  fc.assert(
    fc.property(
      table,
      (fields) => void expect(settled(fields)).toEqual(expected({ type: "table", value: fields }).value),
    ),
    { numRuns: cases(600) },
  );
});

test("what 0-9-1 has no type for becomes text or a near type", () => {
  const textOf = (type, value) => String(fieldOfValue({ type, value }).value);
  expect(textOf("uuid", hex("550e8400e29b41d4a716446655440000"))).toBe("urn:uuid:550e8400-e29b-41d4-a716-446655440000");
  expect(textOf("char", 0x1f600)).toBe("😀");
  expect(textOf("ulong", 2n ** 64n - 1n)).toBe("18446744073709551615");
  expect(textOf("decimal32", hex("b200000f"))).toBe("-15E-1");
  expect(fieldOfValue({ type: "decimal32", value: hex("6cb8967f") })).toEqual({
    type: "decimal",
    scale: 0,
    digits: 9_999_999,
  });
  expect([textOf("decimal64", hex("7c00000000000000")), textOf("decimal32", hex("f8000000"))]).toEqual([
    "NaN",
    "-Infinity",
  ]);
  expect(fieldOfValue({ type: "timestamp", value: -2000n })).toEqual({ type: "long", value: -2n });
  expect(valueOfField({ type: "decimal", scale: 2, digits: 314 }, "string").value).toEqual(hex("318000000000013a"));
});
