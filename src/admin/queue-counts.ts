import type { QueueLeader } from "../queue/leader/leader.ts";
import type { QueueState } from "../queue/state/state.ts";

/** What a queue holds, as the API and the metrics report it. */
export interface QueueCounts {
  readonly ready: number;
  readonly unacknowledged: number;
  readonly deadLetters: number;
  readonly readyBytes: number;
  readonly unacknowledgedBytes: number;
  readonly consumers: number;
}

export function countsOf({ counts }: QueueLeader, state: QueueState): QueueCounts {
  const { ready, unacknowledged, deadLetters, readyBytes, consumers } = counts;
  // The state also keeps dead letters, and acknowledged messages until that is logged. They count as of average size.
  const othersCount = Math.max(1, unacknowledged, state.count - ready);
  const unacknowledgedBytes = Math.round((Math.max(0, state.bodyBytes - readyBytes) * unacknowledged) / othersCount);
  return { ready, unacknowledged, deadLetters, readyBytes, unacknowledgedBytes, consumers };
}

/** RabbitMQ's share of the time in which consumers can take a message at once, but of this moment: 1 or 0. */
export function consumerCapacityOf({ consumers, ready }: Pick<QueueCounts, "consumers" | "ready">): number {
  return Number(consumers > 0 && ready === 0);
}
