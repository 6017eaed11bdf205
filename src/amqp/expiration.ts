import { AmqpError } from "./errors.ts";

/** Ten years: RabbitMQ's bound on every time to live. */
export const TTL_MAX_MS = 315_360_000_000;

const PLUS = 0x2b;
const MINUS = 0x2d;
const ZERO = 0x30;

/**
 * Returns the `expiration` property at `PropertyScan.expirationAt`, in milliseconds. It allocates only when it throws.
 */
export function readExpiration(bytes: Buffer, expirationAt: number): number {
  const start = expirationAt + 1;
  const end = start + bytes.readUInt8(expirationAt);
  const digitsAt = bytes[start] === PLUS || bytes[start] === MINUS ? start + 1 : start;

  let magnitudeMs = 0;
  let at = digitsAt;
  for (; at < end; at++) {
    const digit = (bytes[at] ?? 0) - ZERO;
    if (digit < 0 || digit > 9) break;
    magnitudeMs = magnitudeMs * 10 + digit;
  }

  if (at === digitsAt) throw invalid(bytes, start, end, "no_integer");
  if (at < end) throw invalid(bytes, start, end, `{leftover_string,"${bytes.toString("utf8", at, end)}"}`);
  const isNegative = bytes[start] === MINUS && magnitudeMs > 0;
  if (isNegative || magnitudeMs > TTL_MAX_MS) {
    const ttlMs = BigInt(bytes.toString("latin1", start, end));
    throw invalid(bytes, start, end, `{${isNegative ? "value_negative" : "value_too_large"},${ttlMs}}`);
  }
  return magnitudeMs;
}

function invalid(bytes: Buffer, start: number, end: number, reason: string): AmqpError {
  return new AmqpError("PRECONDITION_FAILED", `invalid expiration '${bytes.toString("utf8", start, end)}': ${reason}`);
}
