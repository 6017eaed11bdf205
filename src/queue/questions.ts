// What can be asked of a queue's leader, apart from messages. Questions and answers cross links as JSON.

export interface Counts {
  readonly ready: number;
  readonly readyBytes: number;
  readonly unacknowledged: number;
  /** Dead letters that their next queue does not have yet. */
  readonly deadLetters: number;
  /** Those that wait for their time, or for a retry. */
  readonly delayed: number;
  readonly delayedBytes: number;
  readonly consumers: number;
}

interface Dispatching {
  /** Whether a consumer has room, and there is nothing to give it. */
  readonly hasIdleConsumer?: boolean;
  /** Whether deliveries wait only for the disk or a commit. */
  readonly isAboutToDeliver?: boolean;
}

export interface DeleteConditions {
  readonly ifUnused: boolean;
  readonly ifEmpty: boolean;
}

/** How many ready messages went with the queue, or why it stays. */
export type SealAnswer = number | "in-use" | "not-empty";

/** `declare` is a `count` that also counts as using the queue. Any question has the leader log its acks at once. */
export type Question =
  { readonly kind: "count" | "declare" | "purge" } | ({ readonly kind: "seal" } & DeleteConditions);

export type AnswerTo<Q extends Question> = {
  count: Counts & Dispatching;
  declare: Counts;
  purge: number;
  seal: SealAnswer;
}[Q["kind"]];
