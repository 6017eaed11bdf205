import type { QueueLeader } from "../queue/leader/leader.ts";
import type { QueueState } from "../queue/state/state.ts";

/** What a queue holds, as the API and the metrics report it. */
export interface QueueCounts {
  readonly ready: number;
  readonly unacknowledged: number;
  readonly deadLetters: number;
  readonly delayed: number;
  readonly delayedBytes: number;
  readonly readyBytes: number;
  readonly unacknowledgedBytes: number;
  readonly consumers: number;
}

export function countsOf({ counts }: QueueLeader, state: QueueState): QueueCounts {
  const { ready, unacknowledged, deadLetters, delayed, delayedBytes, readyBytes, consumers } = counts;
  // The bytes of unacknowledged messages are an estimate. What is not ready also includes dead letters, and messages
  // whose ack is not logged yet, so those bytes are shared out by count.
  const othersCount = Math.max(1, unacknowledged, state.count - ready - delayed);
  const unacknowledgedBytes = Math.round(
    (Math.max(0, state.bodyBytes - readyBytes - delayedBytes) * unacknowledged) / othersCount,
  );
  return { ready, unacknowledged, deadLetters, delayed, delayedBytes, readyBytes, unacknowledgedBytes, consumers };
}

/** 1 if a consumer could take a message now, and otherwise 0. RabbitMQ reports the average of this over time. */
export function consumerCapacityOf({ consumers, ready }: Pick<QueueCounts, "consumers" | "ready">): number {
  return Number(consumers > 0 && ready === 0);
}
