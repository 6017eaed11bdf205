// AMQP 1.0's decimals are those of IEEE 754, with the coefficient as a binary integer.
import type { FieldValue } from "../../amqp/field-table.ts";
import type { AmqpValue } from "./value.ts";

/** By the size of a decimal in bytes. */
const FORMATS = {
  4: { exponentBits: 8n, bias: 101 },
  8: { exponentBits: 10n, bias: 398 },
  16: { exponentBits: 14n, bias: 6176 },
} as const;

const SCALE_MAX = 0xff;
const DIGITS_MAX = 0xffff_ffffn;
const INFINITY = 0b11110n;
const NOT_A_NUMBER = 0b11111n;

/** A decimal64 has room for every decimal of AMQP 0-9-1. */
export function decimalValue(scale: number, digits: number): AmqpValue {
  const { exponentBits, bias } = FORMATS[8];
  const value = Buffer.alloc(8);
  value.writeBigUInt64BE((BigInt(bias - scale) << (63n - exponentBits)) | BigInt(digits));
  return { type: "decimal64", value };
}

/** A decimal if AMQP 0-9-1 has one of this value, and otherwise text such as `-15E-1`. */
export function decimalField(bytes: Buffer): FieldValue {
  const { exponentBits, bias } = FORMATS[bytes.length as keyof typeof FORMATS];
  const width = BigInt(8 * bytes.length - 1);
  const all = BigInt(`0x${bytes.toString("hex")}`);
  const bitsAt = (lowest: bigint, count: bigint): bigint => (all >> lowest) & ((1n << count) - 1n);
  const sign = all >> width ? "-" : "";
  const asText = (text: string): FieldValue => ({ type: "longstr", value: Buffer.from(text) });
  if (bitsAt(width - 5n, 5n) === NOT_A_NUMBER) return asText("NaN");
  if (bitsAt(width - 5n, 5n) === INFINITY) return asText(`${sign}Infinity`);

  // Two set bits after the sign stand for a coefficient that begins with the bits 100.
  const isLarge = bitsAt(width - 2n, 2n) === 0b11n;
  const coefficientBits = width - exponentBits - (isLarge ? 2n : 0n);
  const coefficient = bitsAt(0n, coefficientBits) | (isLarge ? 0b100n << coefficientBits : 0n);
  const scale = bias - Number(bitsAt(coefficientBits, exponentBits));
  const fits = sign === "" && coefficient <= DIGITS_MAX && scale >= 0 && scale <= SCALE_MAX;
  return fits ? { type: "decimal", scale, digits: Number(coefficient) } : asText(`${sign}${coefficient}E${-scale}`);
}
