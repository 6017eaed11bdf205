// Judges a queue by its history. No I/O.

import type { StuckGroup } from "../../queue/fairness/message-groups.ts";
import type { HistoryPoint } from "../history/recorder.ts";

export type QueuePoint = HistoryPoint<"ready" | "consumers" | "publish" | "deliver_get">;

export type QueueSymptom =
  | BacklogSymptom
  /** Its `x-delivery-rate` is what keeps its messages waiting. */
  | { readonly kind: "rate"; readonly perSecond: number }
  | { readonly kind: "group"; readonly group: StuckGroup };

interface BacklogSymptom {
  /** `unconsumed`: it grows and has no consumers. `behind`: its consumers do not get its backlog down. */
  readonly kind: "unconsumed" | "behind";
  /** Ready messages a second, averaged over the time that was judged. */
  readonly growthRate: number;
}

/** What lasts less than this is the ordinary coming and going of messages. */
const MIN_DURATION_MS = 10_000;
/** Any queue has a few messages ready now and then. */
const NOTABLE_BACKLOG = 100;
/** A queue has stopped growing after so long without a rise, or after twice its longest pause if that is longer. */
const QUIET_MS = 30_000;
export const UNCONSUMED_SPAN_MS = 600_000;
const BEHIND_SPAN_MS = 60_000;
/** A backlog is going down only if it has lost this share of what was delivered. Less is chance. */
const SHRINKING_SHARE = 0.05;

/** A group is stuck when it has finished no message for this long, while others of it wait. */
const GROUP_STUCK_MS = 30_000;

/** What a queue's own rules do to its ready messages. */
export interface Restraints {
  readonly deliveryRate: number | undefined;
  readonly heldByRateMs: number | undefined;
  readonly longestStuck: StuckGroup | undefined;
}

export function judgeRestraints({
  deliveryRate,
  heldByRateMs = 0,
  longestStuck,
}: Restraints): QueueSymptom | undefined {
  if (deliveryRate === 0) return { kind: "rate", perSecond: 0 };
  if (longestStuck && longestStuck.ms >= GROUP_STUCK_MS) return { kind: "group", group: longestStuck };
  return deliveryRate && heldByRateMs >= MIN_DURATION_MS ? { kind: "rate", perSecond: deliveryRate } : undefined;
}

/** `pointsOf` returns the queue's history over a span of time, from the oldest point to the present. */
export function judgeQueue(
  { ready, consumers }: Pick<QueuePoint, "ready" | "consumers">,
  pointsOf: (spanMs: number) => readonly QueuePoint[],
): QueueSymptom | undefined {
  if (ready === 0) return undefined;
  return consumers === 0 ? judgeUnconsumed(pointsOf(UNCONSUMED_SPAN_MS)) : judgeBacklog(pointsOf(BEHIND_SPAN_MS));
}

/** Messages that were put there once and just lie there are no trouble. Those that keep coming are. */
function judgeUnconsumed(points: readonly QueuePoint[]): QueueSymptom | undefined {
  const unconsumed = points.slice(points.findLastIndex(({ consumers }) => consumers > 0) + 1);
  const least = leastReady(unconsumed);
  const growing = unconsumed.slice(unconsumed.findLastIndex(({ ready }) => ready === least));
  const [first, now] = endsOf(growing);
  const growth = now.ready - least;
  const rises = growing.filter(({ ready }, i) => ready > (growing[i - 1]?.ready ?? ready));
  // If most of what came has left again, by `basic.get` or by expiry, the queue is doing its job.
  if (rises.length < (growth < NOTABLE_BACKLOG ? 3 : 2) || 2 * growth < now.publish - first.publish) return undefined;
  const [firstRise, lastRise] = endsOf(rises);
  const longestPauseMs = Math.max(...rises.map(({ ageMs }, i) => (rises[i - 1]?.ageMs ?? ageMs) - ageMs));
  if (firstRise.ageMs - lastRise.ageMs < MIN_DURATION_MS) return undefined;
  if (lastRise.ageMs > Math.max(QUIET_MS, 2 * longestPauseMs)) return undefined;
  return { kind: "unconsumed", growthRate: growthRate(firstRise, lastRise) };
}

/** Compares the low points of the two halves of the time. The peaks say only how large the bursts are. */
function judgeBacklog(points: readonly QueuePoint[]): QueueSymptom | undefined {
  const waiting = points.slice(points.findLastIndex((point, i) => isFreshStart(point, points[i + 1] ?? point)) + 1);
  const [first, now] = endsOf(waiting);
  if (first.ageMs < MIN_DURATION_MS) return undefined;
  const middle = waiting.findIndex(({ ageMs }) => ageMs < first.ageMs / 2);
  const [earlierLow, laterLow] = [leastReady(waiting.slice(0, middle)), leastReady(waiting.slice(middle))];
  const delivered = now.deliver_get - first.deliver_get;
  if (earlierLow - laterLow > SHRINKING_SHARE * delivered) return undefined;
  if (delivered > 0 && laterLow < NOTABLE_BACKLOG) return undefined;
  return { kind: "behind", growthRate: laterLow > earlierLow ? Math.max(0, growthRate(first, now)) : 0 };
}

/**
 * Whether what came before this point says nothing about the present backlog. That is so if consumers came or began to
 * take messages, or took all that waited: a queue can run empty between two samples, and be full at both.
 */
function isFreshStart({ ready, consumers, deliver_get: delivered }: QueuePoint, next: QueuePoint): boolean {
  return consumers === 0 || next.deliver_get - delivered >= ready || (delivered === 0 && next.deliver_get > 0);
}

function leastReady(points: readonly QueuePoint[]): number {
  return Math.min(...points.map(({ ready }) => ready));
}

function growthRate(from: QueuePoint, to: QueuePoint): number {
  return (1000 * (to.ready - from.ready)) / (from.ageMs - to.ageMs);
}

/** There must be a point. */
function endsOf(points: readonly QueuePoint[]): [first: QueuePoint, last: QueuePoint] {
  return [points[0] as QueuePoint, points.at(-1) as QueuePoint];
}
