import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { readExpiration } from "../../src/amqp/expiration.ts";
import { tableField, textField } from "../../src/amqp/field-table.ts";
import { decodeBareTable, encodeBareTable, FIELD_NESTING_MAX } from "../../src/amqp/field-table-codec.ts";
import { decodeHeaders, routingKeysOf, withoutHeader } from "../../src/amqp/headers.ts";
import { copyWithHeaders, hasHeaderLike, PropertyScan } from "../../src/amqp/properties.ts";
import { cases } from "../support/effort.ts";
import { bytes, damaged, hex, nestedTables, refusalOf, shortString, table } from "./arbitraries.ts";

const short = (text) => Buffer.concat([Buffer.of(Buffer.byteLength(text)), Buffer.from(text)]);
const array = (...value) => ({ type: "array", value });

function sized(content) {
  const size = Buffer.alloc(4);
  size.writeUInt32BE(content.length);
  return Buffer.concat([size, content]);
}

const nearRoutingHeaders = fc.subarray(["CC", "BCC", "cc", "C", "ACC", "CCC", "BC", "BCCC"]);
const headers = fc
  .tuple(table, nearRoutingHeaders)
  .map(([base, names]) => new Map([...names.map((name) => [name, array()]), ...base]));

const TEXT = { values: shortString, encode: short };
const OCTET = { values: fc.nat(3), encode: (value) => Buffer.of(value) };
const LAYOUT = {
  contentType: TEXT,
  contentEncoding: TEXT,
  headers: { values: headers, encode: (value) => sized(encodeBareTable(value)) },
  deliveryMode: OCTET,
  priority: OCTET,
  correlationId: TEXT,
  replyTo: TEXT,
  expiration: TEXT,
  messageId: TEXT,
  timestamp: { values: fc.nat(255), encode: (value) => Buffer.alloc(8, value) },
  type: TEXT,
  userId: TEXT,
  appId: TEXT,
  clusterId: TEXT,
};

const anyProperties = fc.record(
  Object.fromEntries(Object.entries(LAYOUT).map(([name, { values }]) => [name, values])),
  { requiredKeys: [] },
);

function encode(properties) {
  let flags = 0;
  const values = Object.entries(LAYOUT).flatMap(([name, property], index) => {
    if (!(name in properties)) return [];
    flags |= 0x8000 >> index;
    return [property.encode(properties[name])];
  });
  return Buffer.concat([Buffer.of(flags >> 8, flags & 0xff), ...values]);
}

// One for all tests, as in the broker, so that anything left over from an earlier message shows.
const found = new PropertyScan();

/** Scans `encoded` where it lies between other bytes. */
function scanWithin(before, encoded, after) {
  const frame = Buffer.concat([before, encoded, after]);
  const [start, end] = [before.length, before.length + encoded.length];
  found.scan(frame, start, end);
  return { frame, start, end };
}

const refusalOfScan = (encoded) => refusalOf(() => found.scan(encoded, 0, encoded.length));

describe("the scan", () => {
  test("finds what the broker acts on", () => {
    fc.assert(
      fc.property(bytes, anyProperties, bytes, (before, properties, after) => {
        const { frame } = scanWithin(before, encode(properties), after);
        const textAt = (at) => (at === -1 ? undefined : frame.toString("utf8", at + 1, at + 1 + frame[at]));
        expect(found.persistent).toBe(properties.deliveryMode === 2);
        expect(found.hasRoutingHeaders).toBe(["CC", "BCC"].some((name) => properties.headers?.has(name)));
        expect(found.headersAt === -1 ? undefined : decodeHeaders(frame, found.headersAt)).toEqual(properties.headers);
        expect(textAt(found.expirationAt)).toBe(properties.expiration);
        expect(textAt(found.userIdAt)).toBe(properties.userId);
      }),
      { numRuns: cases(500) },
    );
  });

  test("accepts or refuses any bytes, whatever follows them", () => {
    fc.assert(
      fc.property(fc.oneof(bytes, damaged(anyProperties.map(encode))), bytes, (encoded, other) => {
        const alone = refusalOfScan(encoded)?.replyCode;
        expect(alone).toBeOneOf([undefined, 501]);
        expect(refusalOf(() => scanWithin(other, encoded, other))?.replyCode).toBe(alone);
      }),
      { numRuns: cases(2000) },
    );
  });

  test("accepts exactly the headers that can be decoded", () => {
    const atTheNestingLimit = [0, 1].map((excess) => [encodeBareTable(nestedTables(FIELD_NESTING_MAX + excess))]);
    fc.assert(
      fc.property(damaged(table.map(encodeBareTable)), (entries) => {
        const scanned = refusalOfScan(Buffer.concat([hex("2000"), sized(entries)]));
        expect(scanned?.replyCode).toBe(refusalOf(() => decodeBareTable(entries))?.replyCode);
      }),
      { numRuns: cases(2000), examples: [...atTheNestingLimit, [hex("01 61 4c 0000000000000001")]] },
    );
  });

  test.each([
    ["no flags", ""],
    ["a missing value", "8000"],
    ["a byte too many", "0000 00"],
    ["a second word of flags", "0001"],
  ])("refuses %s", (_, encoded) => {
    expect(refusalOfScan(hex(encoded))?.replyCode).toBe(501);
  });

  test("takes a header name that is not UTF-8", () => {
    const encoded = hex("2000 00000003 01 ff 56");
    expect(refusalOfScan(encoded)).toBeUndefined();
    expect(decodeHeaders(encoded, found.headersAt).size).toBe(1);
  });

  test("does not take a nested CC for a routing header", () => {
    refusalOfScan(encode({ headers: new Map([["inner", tableField(new Map([["CC", array()]]))]]) }));
    expect(found.hasRoutingHeaders).toBe(false);
  });
});

describe("CC and BCC", () => {
  const keysOf = (entries) => routingKeysOf(new Map(Object.entries(entries)));

  test("add their strings as routing keys", () => {
    expect(keysOf({ BCC: array(textField("b")), CC: array({ type: "void" }, textField("a")) })).toEqual(["a", "b"]);
  });

  test("must be arrays of keys that fit a short string", () => {
    expect(refusalOf(() => keysOf({ CC: textField("one") }))?.replyText).toBe(
      'PRECONDITION_FAILED - invalid message: {unacceptable_type_in_header,"CC",longstr}',
    );
    expect(refusalOf(() => keysOf({ BCC: array(textField("k".repeat(256))) }))?.replyCode).toBe(406);
  });

  test("removing a header leaves all other bytes as they were", () => {
    fc.assert(
      fc.property(bytes, anyProperties, headers, (other, properties, original) => {
        const { frame, start, end } = scanWithin(other, encode({ ...properties, headers: original }), other);
        const rest = new Map([...original].filter(([name]) => name !== "BCC"));
        expect(withoutHeader(frame, start, end, found.headersAt, "BCC")).toEqual(
          encode({ ...properties, headers: rest }),
        );
      }),
    );
  });

  test("a header that was sent twice is removed twice", () => {
    const encoded = hex("2000 0000000a 03424343 56 03424343 56");
    expect(withoutHeader(encoded, 0, encoded.length, 2, "BCC")).toEqual(hex("2000 00000000"));
  });
});

describe("an expiration", () => {
  // The digits after it must not be taken for a part of it.
  const refusalOfExpiration = (text) => refusalOf(() => readExpiration(Buffer.concat([short(text), hex("3132")]), 0));

  test.each(["0", "007", "+5", "-0", "315360000000"])("may be %j", (text) => {
    expect(refusalOfExpiration(text)).toBeUndefined();
  });

  test.each([
    ["", "no_integer"],
    ["soon", "no_integer"],
    ["-", "no_integer"],
    [" 5", "no_integer"],
    ["1.5", '{leftover_string,".5"}'],
    ["-1", "{value_negative,-1}"],
    ["+315360000001", "{value_too_large,315360000001}"],
  ])("may not be %j", (text, reason) => {
    expect(refusalOfExpiration(text)?.replyText).toBe(`PRECONDITION_FAILED - invalid expiration '${text}': ${reason}`);
  });
});

test("headers are added behind those that are there, and all else stays the same", () => {
  const added = new Map([["added", textField("yes")]]);
  fc.assert(
    fc.property(bytes, anyProperties, bytes, (before, properties, after) => {
      fc.pre(!properties.headers?.has("added"));
      const { frame, start, end } = scanWithin(before, encode(properties), after);
      const expected = encode({ ...properties, headers: new Map([...(properties.headers ?? []), ...added]) });
      const copy = Buffer.alloc(1 + expected.length);
      expect(copyWithHeaders(frame, start, end, encodeBareTable(added), copy, 1)).toBe(copy.length);
      expect(copy.subarray(1)).toEqual(expected);
      expect(hasHeaderLike(copy, 1, copy.length, [Buffer.from("added")])).toBe(true);
      expect(hasHeaderLike(frame, start, end, [Buffer.from("added")])).toBe(false);
    }),
  );
});
