import type { LengthName } from "../../history/queue-history.ts";
import { roundRate, type Stats } from "../../history/stats.ts";
import type { LeaderFigures } from "./queue-figures.ts";

export type Lengths = Stats<LengthName>;

/** Adds up the figures of queues. */
export class QueueTotals {
  consumers = 0;
  /** Whether a queue's leader did not reply. */
  isStale = false;
  readonly #counts = { ready: 0, unacknowledged: 0, delayed: 0 };
  readonly #growth = { ready: 0, unacknowledged: 0 };

  get lengths(): Lengths {
    return lengthsOf(this.#counts, this.#growth);
  }

  add(figures: LeaderFigures | undefined): void {
    this.isStale ||= figures?.leader === undefined;
    this.consumers += figures?.counts.consumers ?? 0;
    this.#counts.ready += figures?.counts.ready ?? 0;
    this.#counts.unacknowledged += figures?.counts.unacknowledged ?? 0;
    this.#counts.delayed += figures?.counts.delayed ?? 0;
    this.#growth.ready += figures?.growth?.ready ?? 0;
    this.#growth.unacknowledged += figures?.growth?.unacknowledged ?? 0;
  }
}

type LengthPair = NonNullable<LeaderFigures["growth"]>;

export function lengthsOf(
  counts: LengthPair & { readonly delayed: number },
  growth: LengthPair = { ready: 0, unacknowledged: 0 },
): Lengths {
  return {
    messages: counts.ready + counts.unacknowledged + counts.delayed,
    messages_details: { rate: roundRate(growth.ready + growth.unacknowledged) },
    messages_ready: counts.ready,
    messages_ready_details: { rate: roundRate(growth.ready) },
    messages_unacknowledged: counts.unacknowledged,
    messages_unacknowledged_details: { rate: roundRate(growth.unacknowledged) },
  };
}
