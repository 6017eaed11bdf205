// JSON in which integers keep all 64 bits, as they do in RabbitMQ's. Node 20's own JSON rounds them above 2^53.
import { randomUUID } from "node:crypto";
import { type NumberStringifier, stringify } from "lossless-json";

const MAY_HAVE_LONG_INTEGER = /[:,[]\s*-?\d{16}/;
const ESCAPE_QUOTE_OR_LONG_INTEGER = /\\.|"|(?<=[:,[\s])-?\d{16,20}(?![\d.eE])/g;

/** An integer of 64 bits, signed or not, that a number cannot hold. `JSON.stringify` rounds it. */
export class ExactInteger {
  /** How many `JSON.stringify` has rounded so far. */
  static roundedCount = 0;
  readonly value: bigint;

  private constructor(value: bigint) {
    this.value = value;
  }

  static of(value: bigint): ExactInteger | number {
    const has64Bits = value >= -(2n ** 63n) && value < 2n ** 64n;
    return has64Bits && !Number.isSafeInteger(Number(value)) ? new ExactInteger(value) : Number(value);
  }

  toJSON(): number {
    ExactInteger.roundedCount++;
    return Number(this.value);
  }
}

const ALL_DIGITS: NumberStringifier[] = [
  { test: (value) => value instanceof ExactInteger, stringify: (integer) => String((integer as ExactInteger).value) },
];

export function stringifyExactly(json: unknown, indent?: number): string {
  return stringify(json, undefined, indent, ALL_DIGITS) ?? "null";
}

/** The same for one of thousands of rows. Hardly any has a long integer, and `JSON.stringify` is several times as fast. */
export function stringifyRow(row: unknown): string {
  const { roundedCount } = ExactInteger;
  const text = JSON.stringify(row);
  return ExactInteger.roundedCount === roundedCount ? text : stringifyExactly(row);
}

export function parseExactly(text: string): unknown {
  return withExactIntegers(JSON.parse(text), text);
}

/**
 * `rounded` is what `JSON.parse` has made of `text`. If there are long integers, the text is parsed again with each of
 * them turned into a string, marked so that no real string is mistaken for one. The parser of lossless-json will not
 * do: it builds a string a character at a time, which for a message of 16 MiB takes 600 MB and stalls the node for
 * seconds.
 */
export function withExactIntegers(rounded: unknown, text: string): unknown {
  if (!MAY_HAVE_LONG_INTEGER.test(text)) return rounded;
  const mark = randomUUID();
  let isInString = false;
  const marked = text.replace(ESCAPE_QUOTE_OR_LONG_INTEGER, (token) => {
    if (token !== '"') return isInString ? token : `"${mark}${token}"`;
    isInString = !isInString;
    return token;
  });
  return JSON.parse(marked, (_, value) =>
    typeof value === "string" && value.startsWith(mark) ? ExactInteger.of(BigInt(value.slice(mark.length))) : value,
  );
}
