// Each priority has a level of its own, with ids of its own, so an id tells its level.

import type { QueueBehaviour } from "../types.ts";

const IDS_PER_LEVEL = 2 ** 44;

export const QUORUM_MAX_PRIORITY = 31;
const QUORUM_DEFAULT_PRIORITY = 4;
const FIRST_LOW_LEVEL = QUORUM_MAX_PRIORITY + 1;

export function firstIdOf(level: number): number {
  // A product with so large a factor is a float even when it is zero, and so would be every id counted from it.
  return level === 0 ? 1 : level * IDS_PER_LEVEL + 1;
}

export function levelOf(id: number): number {
  return id < IDS_PER_LEVEL ? 0 : Math.floor(id / IDS_PER_LEVEL);
}

/**
 * Messages without a priority are in level 0, whose ids are small integers to V8. In a quorum queue they count as 4, so
 * there the priorities 0 to 3 have the levels from 32 on.
 */
export function levelFor(priority: number | undefined, maxPriority: number, { priorities }: QueueBehaviour): number {
  if (priority === undefined) return 0;
  if (priorities === "declared" || priority > QUORUM_DEFAULT_PRIORITY) return Math.min(priority, maxPriority);
  return priority === QUORUM_DEFAULT_PRIORITY ? 0 : FIRST_LOW_LEVEL + priority;
}

/**
 * Levels are served from the highest rank down. Only format 1 wrote to a quorum queue's levels 1 to 4: those messages
 * stay ahead of level 0, where they were.
 */
export function rankOf(level: number, { priorities }: QueueBehaviour): number {
  return priorities === "declared" || level < FIRST_LOW_LEVEL
    ? level
    : level - FIRST_LOW_LEVEL - QUORUM_DEFAULT_PRIORITY;
}
