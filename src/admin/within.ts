import { failIfBroken } from "./faults.ts";
import type { NodeView } from "./node-view.ts";

/** The outcome of `work`, or undefined if it takes longer. The work is not stopped. */
export function within<T>(node: NodeView, patienceMs: number, work: Promise<T>): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const timer = node.context.clock.after(patienceMs, () => resolve(undefined));
    void work.then(resolve, reject).then(() => timer.cancel());
    // By then nobody may be waiting to hear of it.
    work.catch((error: unknown) => failIfBroken(node, error));
  });
}
