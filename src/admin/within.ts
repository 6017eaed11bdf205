import type { Clock } from "../platform/clock.ts";

/** The outcome of `work`, or undefined if it takes longer. The work is not stopped. */
export function within<T>(clock: Clock, patienceMs: number, work: Promise<T>): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const timer = clock.after(patienceMs, () => resolve(undefined));
    void work.then(resolve, reject).then(() => timer.cancel());
  });
}
