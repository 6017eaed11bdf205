import fc from "fast-check";
import { AmqpError } from "../../src/amqp/errors.ts";
import type { FieldTable } from "../../src/amqp/field-table.ts";

export const bytes = fc.uint8Array({ maxLength: 40 }).map((array) => Buffer.from(array));

export const shortString = fc.string({ unit: "binary", maxLength: 12 });

const typed = (type, value) => value.map((drawn) => ({ type, value: drawn }));
const unsigned = (widthBits) => fc.integer({ min: 0, max: 2 ** widthBits - 1 });
const signed = (widthBits) => fc.integer({ min: -(2 ** (widthBits - 1)), max: 2 ** (widthBits - 1) - 1 });

const scalar = fc.oneof(
  fc.constant({ type: "void" }),
  typed("bool", fc.boolean()),
  typed("byte", signed(8)),
  typed("unsignedbyte", unsigned(8)),
  typed("short", signed(16)),
  typed("unsignedshort", unsigned(16)),
  typed("signedint", signed(32)),
  typed("unsignedint", unsigned(32)),
  typed("long", fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n })),
  typed("timestamp", fc.bigInt({ min: 0n, max: 2n ** 64n - 1n })),
  typed("float", fc.float()),
  typed("double", fc.double()),
  fc.tuple(unsigned(8), unsigned(32)).map(([scale, digits]) => ({ type: "decimal", scale, digits })),
  typed("longstr", bytes),
  typed("binary", bytes),
);

export const table = fc.letrec((tie) => ({
  field: fc.oneof(
    { maxDepth: 3 },
    { arbitrary: scalar, weight: 5 },
    typed("array", fc.array(tie("field"), { maxLength: 4 })),
    typed("table", tie("table")),
  ),
  table: fc.array(fc.tuple(shortString, tie("field")), { maxLength: 5 }).map((entries) => new Map(entries)),
})).table as fc.Arbitrary<FieldTable>;

/** Valid bytes with a few changed and perhaps cut short, which get much further into a decoder than noise does. */
export function damaged(valid: fc.Arbitrary<Buffer>) {
  const edits = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { maxLength: 3 });
  return fc.tuple(valid, edits, fc.option(fc.nat(), { freq: 2 })).map(([original, changes, cutAt]) => {
    const copy = Buffer.from(original);
    for (const [at, byte] of changes) copy[at % copy.length] = byte;
    return cutAt === null ? copy : copy.subarray(0, cutAt % (copy.length + 1));
  });
}

/** The `AmqpError` that `action` throws, if any. Any other error fails the test. */
export function refusalOf(action: () => unknown) {
  try {
    action();
    return undefined;
  } catch (error) {
    if (error instanceof AmqpError) return error;
    throw error;
  }
}

export function nestedTables(depth: number): FieldTable {
  return new Map(depth === 1 ? [] : [["in", { type: "table", value: nestedTables(depth - 1) }]]);
}

export const hex = (text: string) => Buffer.from(text.replaceAll(" ", ""), "hex");
