import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { FRAME_END, FRAME_HEADER_BYTES } from "../../src/amqp/frames.ts";
import { decodeMethod, encodeMethodFrame } from "../../src/amqp/method-codec.ts";
import { METHODS, methodIds, methodKey } from "../../src/amqp/methods.ts";
import { cases } from "../support/effort.ts";
import { bytes, damaged, hex, refusalOf, shortString, table } from "./arbitraries.ts";

const VALUES = {
  bit: fc.boolean(),
  octet: fc.nat(0xff),
  short: fc.nat(0xffff),
  long: fc.integer({ min: 0, max: 0xffff_ffff }),
  longlong: fc.maxSafeNat(),
  shortstr: shortString,
  longstr: bytes,
  table,
};

function methodNamed(name, values = VALUES) {
  const layout = Object.entries(METHODS[name][2]).filter(([field]) => !field.startsWith("reserved"));
  const fields = Object.fromEntries(layout.map(([field, type]) => [field, values[type]]));
  return fc.record({ name: fc.constant(name), ...fields }, { noNullPrototype: true });
}

const anyMethod = fc.oneof(...Object.keys(METHODS).map((name) => methodNamed(name)));
const payloadOf = (method) => encodeMethodFrame(1, method).subarray(FRAME_HEADER_BYTES, -1);

test("every method makes the round trip, and shares no memory with its frame", () => {
  fc.assert(
    fc.property(anyMethod, (method) => {
      const payload = payloadOf(method);
      const decoded = decodeMethod(payload);
      payload.fill(0xaa);
      expect(decoded).toEqual(method);
    }),
    { numRuns: cases(1000) },
  );
});

test("amqplib reads every method as it was meant", () => {
  const require = createRequire(import.meta.url);
  const definitions = require(join(dirname(require.resolve("amqplib")), "lib/defs.js"));
  const values = { ...VALUES, longlong: fc.nat(), table: fc.constant(new Map()) };
  for (const name of Object.keys(METHODS)) {
    const theirName = name.replace(/(?:^|[.-])(.)/g, (_, letter) => letter.toUpperCase());
    expect(definitions[theirName], name).toBe(methodKey(name));
    for (const method of fc.sample(methodNamed(name, values), 10)) {
      const { name: _, noWait, ...fields } = method;
      const theirs = definitions.decode(methodKey(name), payloadOf(method).subarray(4));
      for (const [field, value] of Object.entries(fields)) {
        expect(theirs[field], `${name} ${field}`).toEqual(value instanceof Map ? {} : value);
      }
      expect(theirs.nowait).toBe(noWait);
    }
  }
});

test("a frame holds its type, channel, size, method and end", () => {
  expect(methodIds("basic.ack")).toEqual({ classId: 60, methodId: 80 });
  expect(encodeMethodFrame(258, { name: "basic.ack", deliveryTag: 2 ** 32 + 5, multiple: true })).toEqual(
    Buffer.concat([hex("01 0102 0000000d  003c 0050 0000000100000005 01"), Buffer.of(FRAME_END)]),
  );
});

test("any bytes decode or close the connection", () => {
  fc.assert(
    fc.property(fc.oneof(bytes, damaged(anyMethod.map(payloadOf))), (payload) => {
      expect(refusalOf(() => decodeMethod(payload))?.replyCode).toBeOneOf([undefined, 501, 503]);
    }),
    { numRuns: cases(3000) },
  );
});

test.each([
  ["0032", "FRAME_ERROR - cannot decode method frame: it ends in the middle of a value"],
  ["0032 000a 0000 09 71", "FRAME_ERROR - cannot decode queue.declare: it ends in the middle of a value"],
  ["005a 000a 00", "FRAME_ERROR - cannot decode tx.select: bytes follow its last argument"],
  ["0032 000a 0000 00 00 00000003 01615a", "FRAME_ERROR - cannot decode queue.declare: unknown field type 0x5a"],
  ["0032 001e 0000 01 ff 00", "FRAME_ERROR - Malformed UTF-8 in shortstr"],
  ["0032 0063", "COMMAND_INVALID - unknown method 99 of class 50"],
])("%s is refused with %s", (payload, replyText) => {
  expect(refusalOf(() => decodeMethod(hex(payload)))?.replyText).toBe(replyText);
});
