import type { Cause, Holds } from "../../../flow/holds.ts";

export interface HeldBy extends Cause {
  readonly duration_ms: number;
}

/** Null for whoever was not held in the last second. */
export function heldBy({ recent, recentMs }: Holds): HeldBy | null {
  return recent ? { gate: recent.gate, account: recent.account, duration_ms: Math.round(recentMs) } : null;
}
