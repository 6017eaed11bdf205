// Waiting with a time limit. The clock is passed in, so that the simulation decides when the time is up.
import type { Clock } from "../platform/clock.ts";

/**
 * Settles as `work` does, or resolves to undefined once `limitMs` have passed. The work is not stopped, and a failure
 * that comes after the limit is ignored.
 */
export function within<T>(clock: Clock, limitMs: number, work: Promise<T>): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const timer = clock.after(limitMs, () => resolve(undefined));
    void work.then(resolve, reject).then(() => timer.cancel());
  });
}

/**
 * Tests `condition` at once and then every `periodMs`, until it holds or `limitMs` have passed. Returns whether it held.
 * This is for a condition whose change nothing announces; otherwise wait on a `Signal`.
 */
export async function pollUntil(
  clock: Clock,
  { limitMs, periodMs }: { readonly limitMs: number; readonly periodMs: number },
  condition: () => boolean,
): Promise<boolean> {
  for (let waitedMs = 0; !condition(); waitedMs += periodMs) {
    if (waitedMs >= limitMs) return false;
    await new Promise<void>((resolve) => clock.after(periodMs, resolve));
  }
  return true;
}
