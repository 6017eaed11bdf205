import type { Body } from "../log/body.ts";
import { decodeQueueCommand } from "../queue/commands.ts";
import { IdRanges } from "../queue/id-ranges.ts";
import type { QueueState } from "../queue/state.ts";
import type { Payload } from "./group-records.ts";

/** The ids of the batches that a queue has, as the rising bounds of their runs. */
export type Inventory = readonly number[];

export function inventoryOf({ levels }: QueueState): Inventory {
  const ids = new IdRanges();
  for (const level of [...levels.values()].sort((a, b) => a.priority - b.priority)) {
    for (const { firstId, endId } of level.batchesFrom(0)) ids.addRange(firstId, endId);
  }
  return ids.toJSON();
}

/** The bodies of a state, and of commands that it has yet to apply, which a `later` state is without. */
export function* bodiesGoneBy(later: Inventory, state: QueueState, unapplied: readonly Payload[]): Generator<Body> {
  for (const level of state.levels.values()) {
    for (const { firstId, body } of level.batchesFrom(0)) if (!has(later, firstId)) yield body;
  }
  for (const { head, body } of unapplied) {
    const command = decodeQueueCommand(head);
    if (body && command.kind === "enqueue" && !has(later, command.firstId)) yield body;
  }
}

/** An id is within a run if an odd number of bounds are at or below it. */
function has(bounds: Inventory, id: number): boolean {
  let [low, high] = [0, bounds.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((bounds[middle] as number) <= id) low = middle + 1;
    else high = middle;
  }
  return low % 2 === 1;
}
