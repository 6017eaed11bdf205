import type { Disposition } from "../requests.ts";

/** `failed` is a `basic.reject`, a `basic.recover` or a lost channel, and `returned` a `basic.nack`. */
export const RETRY_TYPES = ["disabled", "all", "failed", "returned"] as const;

/** How long a requeued message waits for its next delivery. */
export interface RetryRule {
  readonly type: Exclude<(typeof RETRY_TYPES)[number], "disabled">;
  readonly minMs: number;
  readonly maxMs: number;
  /** Without one, the wait grows by `minMs` with each failure. */
  readonly multiplier: number | undefined;
}

export function isDelayedBy({ type }: RetryRule, disposition: Disposition): boolean {
  return disposition === "nack" ? type !== "failed" : disposition === "requeue" && type !== "returned";
}

/** The wait after a message's delivery has failed `failureCount` times, which is at least once. */
export function retryWaitMs({ minMs, maxMs, multiplier }: RetryRule, failureCount: number): number {
  const factor = multiplier === undefined ? failureCount : multiplier ** (failureCount - 1);
  return Math.ceil(Math.min(minMs * factor, maxMs));
}

/** The first whole millisecond by which `waitMs` have surely passed, since the clock drops its fractions. */
export function dueAfter(wallMs: number, waitMs: number): number {
  return Math.floor(wallMs) + 1 + waitMs;
}
