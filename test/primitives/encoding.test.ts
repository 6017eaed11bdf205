import fc from "fast-check";
import { expect, test } from "vitest";
import { Decoder, Encoder } from "../../src/primitives/encoding.ts";

const integer = fc.oneof(
  fc.maxSafeNat(),
  fc.tuple(fc.nat(52), fc.nat(1)).map(([bits, less]) => 2 ** bits - less),
);
const tagged = (kind, values) => values.map((value) => ({ kind, value }));
const field = fc.oneof(
  tagged("integer", integer),
  tagged("flag", fc.boolean()),
  tagged("text", fc.string({ unit: "binary", maxLength: 200, size: "max" })),
  tagged("bytes", fc.uint8Array({ maxLength: 300, size: "max" }).map(Buffer.from)),
  tagged("list", fc.array(integer)),
);

function encode(fields) {
  const out = new Encoder();
  for (const { kind, value } of fields) out[kind](value, (item) => out.integer(item));
  return out.finish();
}

function decode(bytes, fields) {
  const input = new Decoder(bytes);
  return fields.map(({ kind }) => ({ kind, value: input[kind](() => input.integer()) }));
}

test("any run of fields comes back as it was written", () => {
  fc.assert(fc.property(fc.array(field), (fields) => void expect(decode(encode(fields), fields)).toEqual(fields)));
});

test("fields that are cut short are refused", () => {
  fc.assert(
    fc.property(fc.array(field, { minLength: 1 }), fc.nat(), (fields, cut) => {
      const bytes = encode(fields);
      expect(() => decode(bytes.subarray(0, cut % bytes.length), fields)).toThrow(RangeError);
    }),
  );
});

test.each([
  [0, "00"],
  [127, "7f"],
  [128, "8001"],
  [300, "ac02"],
  [Number.MAX_SAFE_INTEGER, "ffffffffffffff0f"],
])("%d is stored as %s", (value, hex) => {
  expect(new Encoder().integer(value).finish().toString("hex")).toBe(hex);
});

test.each([-1, 0.5, 2 ** 53, Number.NaN])("%d cannot be stored", (value) => {
  expect(() => new Encoder().integer(value)).toThrow("broken invariant");
});

test("an integer of more than eight bytes is refused", () => {
  expect(() => new Decoder(Buffer.from("808080808080808001", "hex")).integer()).toThrow("too long");
});
