// The headers with which a publisher says "not before". A value that makes no sense means no delay, and is no error.
import { TTL_MAX_MS } from "../../amqp/expiration.ts";
import { asNumber, asText, type FieldValue } from "../../amqp/field-table.ts";

/** Ten years. A longer wait is cut to this. */
export const MAX_DELAY_MS: number = TTL_MAX_MS;

export const DELAY_HEADER = "x-delay";
export const DELAY_HEADER_BYTES: Buffer = Buffer.from(DELAY_HEADER);

const MAX_INT32 = 2 ** 31 - 1;

/** The wait that a value of `x-delay` asks for, or 0. */
export function delayMsOf(field: FieldValue | undefined): number {
  return Math.min(millisecondsOf(field), MAX_DELAY_MS);
}

/** The time that a value of `x-opt-delivery-time` asks for, if that is after `wallMs`. */
export function deliveryTimeOf(field: FieldValue | undefined, wallMs: number): number | undefined {
  const dueAtMs = field?.type === "timestamp" ? Number(field.value) : millisecondsOf(field);
  return dueAtMs > wallMs ? Math.min(dueAtMs, Math.floor(wallMs) + MAX_DELAY_MS) : undefined;
}

/** What `x-delay` becomes once its message has waited. It is negative, so no delayed exchange holds the message again. */
export function spentDelay(field: FieldValue | undefined): FieldValue {
  const delayMs = delayMsOf(field);
  const isLong = field?.type === "long" || delayMs > MAX_INT32;
  return isLong ? { type: "long", value: BigInt(-delayMs) } : { type: "signedint", value: -delayMs };
}

/** Reads an integer of any type, a float without its fraction, or digits as text. Anything else, or below 0, is 0. */
function millisecondsOf(field: FieldValue | undefined): number {
  const value = Math.trunc(asNumber(field) ?? Number(asText(field)?.match(/^\s*\+?\d+\s*$/)));
  return Number.isFinite(value) && value > 0 ? value : 0;
}
