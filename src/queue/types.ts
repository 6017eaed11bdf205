/** All that differs between the types of queue. Other code asks this table, and never compares a type's name. */
export interface QueueBehaviour {
  /**
   * Whether it has members on several nodes, and applies a command once a majority has stored it. Any other queue lives
   * on one node, applies a command at once, and is unavailable while that node is down.
   */
  readonly isReplicated: boolean;
  /** Whether a message that is not persistent may stay off the disk, and be lost in a restart. */
  readonly keepsTransientInMemory: boolean;
  /** What slows a channel that publishes faster than the queue takes: credit in messages, or its pending commands. */
  readonly gate: "credit" | "soft_limit";
  /** Whether it counts a message's failed deliveries, for `x-delivery-count` and `x-delivery-limit`. */
  readonly countsFailedDeliveries: boolean;
  /** `declared` has as many priorities as `x-max-priority` says, and `fixed` always has 32. */
  readonly priorities: "declared" | "fixed";
}

export const QUEUE_BEHAVIOURS = {
  classic: {
    isReplicated: false,
    keepsTransientInMemory: true,
    gate: "credit",
    countsFailedDeliveries: false,
    priorities: "declared",
  },
  quorum: {
    isReplicated: true,
    keepsTransientInMemory: false,
    gate: "soft_limit",
    countsFailedDeliveries: true,
    priorities: "fixed",
  },
} as const satisfies Record<string, QueueBehaviour>;

export type QueueType = keyof typeof QUEUE_BEHAVIOURS;

export const QUEUE_TYPES = Object.keys(QUEUE_BEHAVIOURS) as readonly QueueType[];

/** The type of a queue that cannot be replicated, because it is transient, exclusive or auto-delete. */
export const LOCAL_QUEUE_TYPE: QueueType = "classic";

export function behaviourOf({ type }: { readonly type: QueueType }): QueueBehaviour {
  return QUEUE_BEHAVIOURS[type];
}
