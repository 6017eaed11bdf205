import type { Random } from "../platform/random.ts";
import type { Entry, SnapshotPoint } from "./entry.ts";
import type { MemberId } from "./membership.ts";
import type { HardState } from "./ready.ts";

export interface RaftLimits {
  /** A follower campaigns after one to two times this much silence. Should be five heartbeats or more. */
  readonly electionTicks: number;
  /** The time between a leader's heartbeats. At least 1, and less than `electionTicks`. */
  readonly heartbeatTicks: number;
  /** Bounds one append. A larger entry travels alone. */
  readonly maxAppendBytes: number;
  /**
   * Bounds the entries that one follower has been sent and has not acknowledged. A larger entry is sent only when
   * nothing else is in flight.
   */
  readonly maxInFlightBytes: number;
}

export interface RaftOptions<C> extends RaftLimits {
  readonly id: MemberId;
  readonly hardState: HardState;
  /**
   * The position of the state that the host has applied. A founder of the group starts at index 0 with the founding
   * membership. A member that joins later starts at index 0 with an empty membership, which makes it *blank*.
   */
  readonly snapshot: SnapshotPoint;
  /** The durable entries after the snapshot. */
  readonly entries: readonly Entry<C>[];
  /** The disk may have lost writes that were reported as stored. Set it at every start until `isRecovering` ends. */
  readonly mayHaveLostWrites?: boolean;
  readonly random: Random;
}
