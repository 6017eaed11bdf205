// JSON whose integers have all 64 bits, as RabbitMQ's has. Node 20 can neither read nor write their digits, so they
// pass through it as strings with a mark that no other string has.
import { randomUUID } from "node:crypto";

const MAY_HAVE_LONG_INTEGER = /[:,[]\s*-?\d{16}/;
const ESCAPE_QUOTE_OR_LONG_INTEGER = /\\.|"|(?<=[:,[\s])-?\d{16,19}(?![\d.eE])/g;

/** A signed integer of 64 bits that a number cannot hold. `JSON.stringify` rounds it. */
export class ExactInteger {
  readonly value: bigint;

  private constructor(value: bigint) {
    this.value = value;
  }

  static of(value: bigint): ExactInteger | number {
    const isLong = BigInt.asIntN(64, value) === value;
    return isLong && !Number.isSafeInteger(Number(value)) ? new ExactInteger(value) : Number(value);
  }

  toJSON(): number {
    return Number(this.value);
  }
}

/** `rounded` is what `JSON.parse` has made of `text`. */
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

export function stringifyExactly(json: unknown, indent?: number): string {
  const mark = randomUUID();
  function marking(this: Record<string, unknown>, key: string, value: unknown): unknown {
    const original = this[key];
    return original instanceof ExactInteger ? mark + original.value : value;
  }
  const [first = "", ...rest] = JSON.stringify(json, marking, indent).split(`"${mark}`);
  return first + rest.map((part) => part.replace('"', "")).join("");
}
