import type { Traits } from "../../groups/client/batch-builder.ts";
import { NO_TTL } from "../../queue/state/batch.ts";

/** One object that is filled in anew for each message. */
export type ReusedTraits = { -readonly [Name in keyof Traits]: Traits[Name] };

/** All that this returns have one shape, which keeps the code that reads them fast. */
export function reusedTraits({ persistent, isDeadLetter }: Pick<Traits, "persistent" | "isDeadLetter">): ReusedTraits {
  return { persistent, priority: undefined, ttlMs: NO_TTL, isDeadLetter, dueAtMs: undefined };
}
