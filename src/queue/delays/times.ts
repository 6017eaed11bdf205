// The times that a batch keeps for each of its messages, in ms since 1970.
import type { Batch } from "../state/batch.ts";
import { factAt } from "../state/facts.ts";

/** The time before which a message gets no first delivery, or 0 if it has none. */
export function firstDueAtMsOf(batch: Batch, id: number): number {
  return factAt(batch.facts, "dueAtMs", id - batch.firstId);
}

/** When a message entered its queue. That is earlier than its batch did if it has been sorted into that batch. */
export function enqueuedAtMsOf(batch: Batch, id: number): number {
  return factAt(batch.facts, "enqueuedAtMs", id - batch.firstId) || batch.enqueuedAtMs;
}
