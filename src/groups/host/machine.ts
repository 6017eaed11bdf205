import type { QueueState } from "../../queue/state/state.ts";
import type { Replayed } from "./group-store.ts";

/**
 * One unbroken period in which a member leads and takes proposals. It begins when a new Raft leader has applied its
 * whole log. A term has a second epoch if a hand-over fails, and `number` tells them apart.
 */
export interface LeaderEpoch {
  readonly term: number;
  readonly number: number;
}

/** What a group replicates. */
export interface Machine extends Replayed {
  /** Only a queue has messages, which travel beside its snapshot. */
  readonly state?: QueueState;
  /** Roughly the size of its next checkpoint. */
  readonly checkpointBytes: number;
  /** The whole state, with the places in this node's log that it refers to. `recover` reads it, in one piece. */
  checkpoint(): Buffer | Buffer[];
  /** The state without those places, for another member. `restore` reads it. */
  snapshot(): Buffer;
  restore(snapshot: Buffer, missing: QueueState | undefined): void;
  /** This member leads, and has applied its whole log. */
  lead(epoch: LeaderEpoch): void;
  /** Leadership is about to be handed over. This is the last chance to propose. */
  retire(): void;
  /** The leader epoch has ended. Its proposals may yet be applied, but their callbacks are never called. */
  follow(): void;
}
