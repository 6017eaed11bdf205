import type { QueueState } from "../../queue/state/state.ts";
import type { Replayed } from "./group-store.ts";

/** One unbroken time in which a member takes proposals. A term has a second if a hand-over fails. */
export interface LeaderEpoch {
  readonly term: number;
  readonly number: number;
}

/** What a group replicates. */
export interface Machine extends Replayed {
  /** Only a queue has messages, which travel beside its snapshot. */
  readonly state?: QueueState;
  /** Roughly. */
  readonly checkpointBytes: number;
  /** For this node's log, and read by `recover`. */
  checkpoint(): Buffer;
  /** For another member, and read by `restore`. */
  snapshot(): Buffer;
  restore(snapshot: Buffer, missing: QueueState | undefined): void;
  /** This member leads, and has applied its whole log. */
  lead(epoch: LeaderEpoch): void;
  /** The office is about to be handed over. This is the last chance to propose. */
  retire(): void;
  /** The office has ended. Its proposals may yet be applied, but are not answered. */
  follow(): void;
}
