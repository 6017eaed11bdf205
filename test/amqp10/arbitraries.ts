import fc from "fast-check";
import rhea from "rhea";
import { ValueDecoder } from "../../src/amqp10/types/decoder.ts";
import { ValueEncoder } from "../../src/amqp10/types/encoder.ts";

export const encode = (value) => Buffer.from(new ValueEncoder().value(value).finish());
export const decode = (bytes) => new ValueDecoder(bytes).value();

/** As rhea encodes a message, but with any footer where it belongs. Bytes are returned as they are. */
export function payloadOf(message) {
  if (Buffer.isBuffer(message)) return message;
  const writer = new rhea.types.Writer();
  if (message.footer) writer.write(rhea.types.wrap_described(message.footer, 0x78));
  return Buffer.concat([rhea.message.encode({ ...message, footer: undefined }), writer.toBuffer()]);
}

/** The bare message of a payload, with any footer. */
export function bareOf(payload) {
  const input = new ValueDecoder(payload);
  for (let at = 0; ; at = input.at) {
    if (input.descriptor() >= 0x73) return payload.subarray(at);
    input.skip();
  }
}

const exactly = (length) => fc.uint8Array({ minLength: length, maxLength: length }).map((array) => Buffer.from(array));
const sized = (of) => fc.oneof({ arbitrary: of({ maxLength: 8 }), weight: 9 }, of({ minLength: 250, maxLength: 260 }));
const within = (min, max) =>
  fc.oneof(fc.integer({ min, max }), fc.integer({ min: Math.max(min, -130), max: Math.min(max, 260) }));

/** By type, the values of the types that hold no other. */
const SCALARS = {
  boolean: fc.boolean(),
  ubyte: within(0, 2 ** 8 - 1),
  ushort: within(0, 2 ** 16 - 1),
  uint: within(0, 2 ** 32 - 1),
  ulong: fc.oneof(fc.bigInt({ min: 0n, max: 2n ** 52n }), fc.bigInt({ min: 2n ** 54n, max: 2n ** 64n - 1n })),
  byte: within(-(2 ** 7), 2 ** 7 - 1),
  short: within(-(2 ** 15), 2 ** 15 - 1),
  int: within(-(2 ** 31), 2 ** 31 - 1),
  // Just above 2^53, rhea rounds.
  long: fc.oneof(
    within(-(2 ** 52), 2 ** 52).map(BigInt),
    fc.bigInt({ min: 2n ** 54n, max: 2n ** 63n - 1n }),
    fc.bigInt({ min: -(2n ** 63n), max: -(2n ** 54n) }),
  ),
  float: fc.float(),
  double: fc.double(),
  decimal32: exactly(4),
  decimal64: exactly(8),
  decimal128: exactly(16),
  char: within(0, 0x10ffff),
  timestamp: within(-(2 ** 50), 2 ** 50).map(BigInt),
  uuid: exactly(16),
  binary: sized(fc.uint8Array).map((array) => Buffer.from(array)),
  string: sized((lengths) => fc.string({ unit: "binary", ...lengths })),
  symbol: sized(fc.string),
};

const few = (item) => fc.array(item, { maxLength: 4 });
const typed = (type, value) => value.map((drawn) => ({ type, value: drawn }));
const scalars = Object.entries(SCALARS).map(([type, value]) => [type, typed(type, value)]);
const descriptor = fc.oneof(typed("ulong", SCALARS.ulong), typed("symbol", SCALARS.symbol));

export const amqpValue = fc.letrec((tie) => {
  const compounds = ["list", "map", "array"].map((type) => [type, tie(type)]);
  const arrayOf = ([itemType, item]) =>
    fc
      .tuple(fc.array(descriptor, { maxLength: 1 }), few(item))
      .map(([descriptors, value]) => ({ type: "array", itemType, descriptors, value }));
  const primitives = [["null", fc.constant({ type: "null" })], ...scalars];
  return {
    plain: fc.oneof(
      { maxDepth: 3, depthIdentifier: "value" },
      { arbitrary: fc.oneof(...primitives.map(([, value]) => value)), weight: 3 },
      ...compounds.map(([, value]) => value),
    ),
    value: fc.oneof(
      { arbitrary: tie("plain"), weight: 6 },
      fc.record({ type: fc.constant("described"), descriptor, value: tie("plain") }, { noNullPrototype: true }),
    ),
    list: typed("list", few(tie("value"))),
    map: typed("map", few(fc.tuple(tie("value"), tie("value")))),
    array: fc.oneof(
      { maxDepth: 3, depthIdentifier: "value" },
      fc.oneof(...scalars.map(arrayOf)),
      fc.oneof(...compounds.map(arrayOf)),
    ),
  };
}).value;
