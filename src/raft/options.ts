import type { Random } from "../platform/random.ts";
import type { Entry, SnapshotPoint } from "./entry.ts";
import type { MemberId } from "./membership.ts";
import type { HardState } from "./ready.ts";

export interface RaftLimits {
  /** A follower campaigns after one to two times this much silence. Should be five heartbeats or more. */
  readonly electionTicks: number;
  readonly heartbeatTicks: number;
  /** Bounds one append. A larger entry travels alone. */
  readonly maxAppendBytes: number;
  /** Bounds what one follower has been sent and has not answered. A larger entry goes when nothing else is out. */
  readonly maxInFlightBytes: number;
}

export interface RaftOptions<C> extends RaftLimits {
  readonly id: MemberId;
  readonly hardState: HardState;
  /** The state that the shell has applied. Index 0 for a founder, and with a blank membership for a newcomer. */
  readonly snapshot: SnapshotPoint;
  /** The durable entries after the snapshot. */
  readonly entries: readonly Entry<C>[];
  /** The disk may have lost writes that were reported as stored. Set it at every start until `isRecovering` ends. */
  readonly mayHaveLostWrites?: boolean;
  readonly random: Random;
}
