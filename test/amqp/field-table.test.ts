import fc from "fast-check";
import { expect, test } from "vitest";
import { asInteger, asText, fieldsEqual, tableField, textField } from "../../src/amqp/field-table.ts";
import { decodeBareTable, encodeBareTable, FIELD_NESTING_MAX } from "../../src/amqp/field-table-codec.ts";
import { cases } from "../support/effort.ts";
import { bytes, damaged, hex, nestedTables, refusalOf, table } from "./arbitraries.ts";

test("every type makes the round trip, and equals itself afterwards", () => {
  fc.assert(
    fc.property(table, (original) => {
      const decoded = decodeBareTable(encodeBareTable(original));
      expect(decoded).toEqual(original);
      expect(fieldsEqual(tableField(decoded), tableField(original))).toBe(true);
    }),
  );
});

test("a name that is not UTF-8 keeps its bytes", () => {
  fc.assert(
    fc.property(bytes, (name) => {
      const entry = Buffer.concat([Buffer.of(name.length), name, Buffer.from("V")]);
      expect(encodeBareTable(decodeBareTable(entry))).toEqual(entry);
    }),
  );
});

test("any bytes decode or are refused as a frame error", () => {
  fc.assert(
    fc.property(fc.oneof(bytes, damaged(table.map(encodeBareTable))), (input) => {
      expect(refusalOf(() => decodeBareTable(input))?.replyCode).toBeOneOf([undefined, 501]);
    }),
    { numRuns: cases(2000) },
  );
});

test("nesting is limited", () => {
  const decodeNested = (depth) => refusalOf(() => decodeBareTable(encodeBareTable(nestedTables(depth))));
  expect(decodeNested(FIELD_NESTING_MAX)).toBeUndefined();
  expect(decodeNested(FIELD_NESTING_MAX + 1)?.replyText).toContain("nested more than 100 deep");
});

test("the first of two entries with one name counts", () => {
  expect(asInteger(decodeBareTable(hex("01 61 62 01  01 61 62 02")).get("a"))).toBe(1);
});

test("the specification's L is read as a long", () => {
  expect(decodeBareTable(hex("01 61 4c ffffffffffffffff")).get("a")).toEqual({ type: "long", value: -1n });
});

test("numbers are equal across widths, but not across kinds", () => {
  expect(fieldsEqual({ type: "byte", value: 7 }, { type: "long", value: 7n })).toBe(true);
  expect(fieldsEqual({ type: "float", value: 1.5 }, { type: "double", value: 1.5 })).toBe(true);
  expect(fieldsEqual({ type: "byte", value: 7 }, { type: "double", value: 7 })).toBe(false);
  expect(fieldsEqual({ type: "long", value: 7n }, { type: "timestamp", value: 7n })).toBe(false);
  expect(fieldsEqual({ type: "byte", value: 7 }, textField("7"))).toBe(false);
  expect(fieldsEqual({ type: "long", value: 2n ** 60n }, { type: "long", value: 2n ** 60n + 1n })).toBe(false);
});

test("accessors answer only for their own kind", () => {
  expect(asText(textField("é"))).toBe("é");
  expect(asInteger({ type: "long", value: 134_217_728_000n })).toBe(134_217_728_000);
  expect([asText({ type: "void" }), asInteger(textField("1")), asInteger(undefined)]).toEqual([
    undefined,
    undefined,
    undefined,
  ]);
});
