import type { RetryRule } from "./delays/retry.ts";
import type { LengthLimit } from "./length-limit.ts";

/** Why a message leaves its queue by a rule, in the words of `x-death`. Annotations store its index. */
export const DEATHS = ["rejected", "expired", "maxlen", "delivery_limit"] as const;
export type Death = (typeof DEATHS)[number];

export interface DeadLetterRoute {
  readonly exchange: string;
  /** Without one, a message keeps its own keys. */
  readonly routingKey: string | undefined;
  /** Whether a message that has nowhere to go waits for a route, instead of being dropped. */
  readonly waitsForRoute: boolean;
}

export interface GroupRule {
  /** The name of the header whose value is a message's group. */
  readonly header: Buffer;
  /** The most unacknowledged deliveries that one group may have. */
  readonly limit: number;
}

/** With a limit of 1, each group is handled strictly in order. */
export function hasStrictGroups({ groups }: QueueRules): boolean {
  return groups?.limit === 1;
}

/** Which earlier key makes a message a duplicate. */
export interface DeduplicationRule {
  /** A key counts while its message is in the queue. Otherwise it counts for `ttlMs`. */
  readonly isWhileQueued: boolean;
  readonly ttlMs: number;
  /** Only so many of the latest keys count. */
  readonly maxKeys: number;
}

/** What a queue's arguments and policies come to. A time or a limit that is not set is `Infinity`. */
export interface QueueRules {
  readonly limit: LengthLimit;
  readonly messageTtlMs: number;
  /** How long the queue lasts without being used. */
  readonly expiresMs: number;
  readonly deadLetter: DeadLetterRoute | undefined;
  /** Undefined if the queue does not count returns. */
  readonly deliveryLimit: number | undefined;
  /** Undefined if a requeued message is ready at once. */
  readonly retry: RetryRule | undefined;
  /** Set for the queue that holds the messages of this delayed exchange. They leave by `deadLetter`. */
  readonly delayedExchange: string | undefined;
  /** The most deliveries a second. Undefined if there is no such limit. */
  readonly deliveryRate: number | undefined;
  /** Undefined if the queue has no message groups. */
  readonly groups: GroupRule | undefined;
  readonly deduplication: DeduplicationRule | undefined;
  readonly maxPriority: number;
  readonly isSingleActive: boolean;
  /** Undefined leaves it to the node. */
  readonly consumerTimeoutMs: number | undefined;
}
