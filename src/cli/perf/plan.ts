import type { QueueType } from "../../queue/types.ts";

export const CONFIRM_STRATEGIES = ["none", "single", "window", "pipelined"] as const;
export type ConfirmStrategy = (typeof CONFIRM_STRATEGIES)[number];

/** The work of one run. It holds no secret, so it is shown with the results. */
export interface LoadPlan {
  readonly producers: number;
  readonly consumers: number;
  /** How many queues the run makes for itself and removes, or the names of the user's, which stay. */
  readonly queues: number | readonly string[];
  readonly queueType: QueueType;
  /** If set, each message has a key of its own, and the queues remember keys for this long. */
  readonly deduplicationTtlMs?: number;
  readonly sizeBytes: number;
  readonly persistent: boolean;
  /** If set, the run's own queues have message groups, and each producer sends to this many in turn. */
  readonly groups?: number;
  /** Messages a second from each producer; 0 for as many as it can. */
  readonly rate: number;
  /** From each producer; 0 for no limit. */
  readonly messages: number;
  readonly confirmStrategy: ConfirmStrategy;
  /** The most unconfirmed messages of a producer, for `window` and `pipelined`. */
  readonly inFlight: number;
  /** 0 for no limit. */
  readonly prefetch: number;
  /** 0 for auto-ack. */
  readonly ackEvery: number;
  readonly warmupSeconds: number;
  /** Measured after the warm-up; 0 for no limit. */
  readonly seconds: number;
  /** How long consumers may go on with a backlog once the producers have stopped. */
  readonly drainSeconds: number;
  /** The silence after which what has not arrived is looked for in the queues, and otherwise lost. */
  readonly lossTimeoutSeconds: number;
}

export const DEFAULT_PLAN: LoadPlan = {
  producers: 1,
  consumers: 1,
  queues: 1,
  queueType: "classic",
  sizeBytes: 1000,
  persistent: false,
  rate: 0,
  messages: 0,
  confirmStrategy: "pipelined",
  inFlight: 1000,
  prefetch: 1000,
  ackEvery: 1,
  warmupSeconds: 0,
  seconds: 10,
  drainSeconds: 30,
  lossTimeoutSeconds: 5,
};

/** 0 without confirms. */
export function inFlightLimit({ confirmStrategy, inFlight }: LoadPlan): number {
  return { none: 0, single: 1, window: inFlight, pipelined: inFlight }[confirmStrategy];
}

export function usesNamedQueues({ queues }: LoadPlan): boolean {
  return typeof queues !== "number";
}
