// The arguments `x-delayed-retry-*`, which make sense only together.

import { asInteger, asNumber, asText } from "../../amqp/field-table.ts";
import { MAX_DELAY_MS } from "../../queue/delays/headers.ts";
import { RETRY_TYPES } from "../../queue/delays/retry.ts";
import { oneOf, type ValueKind, wholeNumber } from "./kinds.ts";

const MIN = "x-delayed-retry-min";
const MAX_MULTIPLIER = 1000;
const MULTIPLIERS = `a number from 1 to ${MAX_MULTIPLIER}`;

const isMultiplier = (value: unknown): boolean => typeof value === "number" && value >= 1 && value <= MAX_MULTIPLIER;

export const RETRY_MIN: ValueKind<number> = wholeNumber(1, MAX_DELAY_MS);

export const RETRY_MAX: ValueKind<number> = needingMin({
  ...RETRY_MIN,
  faultOf: (field, all) =>
    RETRY_MIN.faultOf(field, all) ??
    ((asInteger(field) as number) < (asInteger(all.get(MIN)) ?? 0) ? `"it is below '${MIN}'"` : undefined),
});

export const RETRY_TYPE: ValueKind<(typeof RETRY_TYPES)[number]> = needingMin(
  oneOf(RETRY_TYPES, () => `"it must be one of ${RETRY_TYPES.join(", ")}"`),
);

export const RETRY_MULTIPLIER: ValueKind<number> = needingMin({
  faultOf: (field) => (isMultiplier(asNumber(field)) ? undefined : `"it must be ${MULTIPLIERS}"`),
  read: asNumber,
  acceptsJson: isMultiplier,
  expected: MULTIPLIERS,
});

/** What is wrong with the retry keys of a policy, each of which is valid by itself. */
export function retryFaultOf(definition: Readonly<Record<string, unknown>>): string | undefined {
  const isBelow = Number(definition["delayed-retry-max"]) < Number(definition["delayed-retry-min"]);
  return isBelow ? "'delayed-retry-max' is below 'delayed-retry-min'" : undefined;
}

function needingMin<T>(kind: ValueKind<T>): ValueKind<T> {
  return {
    ...kind,
    faultOf: (field, all) =>
      kind.faultOf(field, all) ?? (all.has(MIN) || asText(field) === "disabled" ? undefined : `"it needs '${MIN}'"`),
  };
}
