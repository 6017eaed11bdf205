import type { LeaderFigures } from "./queue-figures.ts";
import { rounded, type Stats } from "./rates.ts";

export type Lengths = Stats<"messages" | "messages_ready" | "messages_unacknowledged">;

/** Adds up the figures of queues. */
export class QueueTotals {
  consumers = 0;
  /** Whether a queue's leader did not answer. */
  isStale = false;
  readonly #counts = { ready: 0, unacknowledged: 0 };
  readonly #growth = { ready: 0, unacknowledged: 0 };

  get lengths(): Lengths {
    return lengthsOf(this.#counts, this.#growth);
  }

  add(figures: LeaderFigures | undefined): void {
    this.isStale ||= figures?.leader === undefined;
    this.consumers += figures?.counts.consumers ?? 0;
    for (const name of ["ready", "unacknowledged"] as const) {
      this.#counts[name] += figures?.counts[name] ?? 0;
      this.#growth[name] += figures?.growth?.[name] ?? 0;
    }
  }
}

type Pair = NonNullable<LeaderFigures["growth"]>;

export function lengthsOf(counts: Pair, growth: Pair = { ready: 0, unacknowledged: 0 }): Lengths {
  return {
    messages: counts.ready + counts.unacknowledged,
    messages_details: { rate: rounded(growth.ready + growth.unacknowledged) },
    messages_ready: counts.ready,
    messages_ready_details: { rate: rounded(growth.ready) },
    messages_unacknowledged: counts.unacknowledged,
    messages_unacknowledged_details: { rate: rounded(growth.unacknowledged) },
  };
}
