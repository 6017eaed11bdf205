import { within as withinTime } from "../primitives/time-limit.ts";
import { failIfBroken } from "./faults.ts";
import type { NodeView } from "./node-view.ts";

/** The outcome of `work`, or undefined if it takes longer. The work is not stopped. */
export function within<T>(node: NodeView, limitMs: number, work: Promise<T>): Promise<T | undefined> {
  // A broken invariant must end the node even if it comes after the limit, when nobody waits for the outcome.
  work.catch((error: unknown) => failIfBroken(node, error));
  return withinTime(node.context.clock, limitMs, work);
}
