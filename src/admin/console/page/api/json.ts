// An argument or a header may be an integer of 64 bits, which JSON.parse would round.
import { isInteger, parse, stringify } from "lossless-json";

const MAY_HAVE_LONG_INTEGER = /[:,[]\s*-?\d{16}|^\s*-?\d{16}/;

export function parseJson(text: string): unknown {
  if (!MAY_HAVE_LONG_INTEGER.test(text)) return JSON.parse(text);
  return parse(text, null, (digits) =>
    isInteger(digits) && !Number.isSafeInteger(Number(digits)) ? BigInt(digits) : Number(digits),
  );
}

export function toJson(value: unknown, indent?: number): string {
  return stringify(value, undefined, indent) ?? "";
}
