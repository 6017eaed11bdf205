const DAY_MS = 24 * 60 * 60 * 1000;
const DAYS_IN = { days: 1, weeks: 7, months: 365 / 12, years: 365 } as const;

export interface ExpiryPeriod {
  readonly within: number;
  readonly unit: keyof typeof DAYS_IN;
}

export const PERIOD_UNITS = Object.keys(DAYS_IN) as ExpiryPeriod["unit"][];
export const DEFAULT_PERIOD: ExpiryPeriod = { within: 4, unit: "weeks" };

/** With those that have expired already. */
export function expiringWithin<Row extends { readonly expires_at: string }>(
  certificates: readonly Row[],
  { within, unit }: ExpiryPeriod,
  nowMs: number,
): Row[] {
  return certificates.filter(({ expires_at }) => Date.parse(expires_at) < nowMs + within * DAYS_IN[unit] * DAY_MS);
}
