// Judges a consumer by its history. No I/O.

import type { HistoryPoint } from "../history/recorder.ts";
import { FINE_AGE_MS } from "../history/time-series.ts";

export type ConsumerPoint = HistoryPoint<"ack" | "unacknowledged">;

export interface ConsumerCondition {
  /** Of its own or of its channel. */
  readonly hasPrefetch: boolean;
  /** How long it has held its oldest delivery, or 0 if it holds none. */
  readonly oldestMs: number;
  /** The longest that its channel has held a delivery and then settled it. */
  readonly longestSettledMs: number;
}

export type ConsumerSymptom = "consumer_hoards" | "consumer_stuck" | "consumer_leaks";

/** A consumer without a prefetch hoards when it has held so many for so long. */
const HOARD = { count: 100, spanMs: 20_000 } as const;
/** One whose deliveries are all younger is merely fast: what it holds is on the wire. */
const MIN_OLDEST_MS = 5000;
/** The least time without an ack after which a consumer is stuck. */
const STUCK_MS = 30_000;
const STUCK_SPAN_MS = 3_600_000;

/** `pointsOf` returns the consumer's history over a span of time, from the oldest point to the present. */
export function judgeConsumer(
  { hasPrefetch, oldestMs, longestSettledMs }: ConsumerCondition,
  pointsOf: (spanMs: number) => readonly ConsumerPoint[],
): ConsumerSymptom | undefined {
  if (oldestMs < MIN_OLDEST_MS) return undefined;
  if (!hasPrefetch && hoards(pointsOf(HOARD.spanMs))) return "consumer_hoards";
  if (oldestMs < STUCK_MS) return undefined;
  const points = pointsOf(STUCK_SPAN_MS);
  const { currentMs, longestMs } = waitsForAck(points);
  if (isOverdue(currentMs, longestMs)) return "consumer_stuck";
  return isOverdue(oldestMs, longestSettledMs) && hasSkippedOldest(points, oldestMs) ? "consumer_leaks" : undefined;
}

/** Whether a wait for an ack is too long, for a client that has been known to take `longestMs`. */
export function isOverdue(waitMs: number, longestMs: number): boolean {
  // A worker whose jobs always take minutes is not stuck after half of one.
  return waitMs >= Math.max(STUCK_MS, 2 * longestMs);
}

/** Since some moment when it had its oldest delivery, it has acknowledged as many as it held then: so a newer one too. */
function hasSkippedOldest(points: readonly ConsumerPoint[], oldestMs: number): boolean {
  const now = points.at(-1) as ConsumerPoint;
  return points.some(
    ({ ageMs, ack, unacknowledged }) => ageMs < oldestMs && unacknowledged > 0 && now.ack - ack >= unacknowledged,
  );
}

function hoards(points: readonly ConsumerPoint[]): boolean {
  return points[0]?.ageMs === HOARD.spanMs && points.every(({ unacknowledged }) => unacknowledged >= HOARD.count);
}

/** For how long it has now held messages without an ack, and the longest such time that ended with one. */
function waitsForAck(points: readonly ConsumerPoint[]): { currentMs: number; longestMs: number } {
  let [since] = points as [ConsumerPoint];
  let longestMs = 0;
  for (const point of points) {
    const acks = point.ack - since.ack;
    if (acks > 0 && since.unacknowledged > 0) {
      // Old points are far apart whatever the consumer did, so only the average between its acks says anything.
      longestMs = Math.max(longestMs, (since.ageMs - point.ageMs) / (since.ageMs > FINE_AGE_MS ? acks : 1));
    }
    if (acks > 0 || since.unacknowledged === 0 || point.unacknowledged === 0) since = point;
  }
  return { currentMs: since.ageMs, longestMs };
}
