import type { IdRanges } from "../../primitives/ids/id-ranges.ts";
import { IdSet } from "../../primitives/ids/id-set.ts";
import { sum } from "../../primitives/sum.ts";
import type { Circumstances } from "./consumers/single-active.ts";

/** One node, as the holder of deliveries. */
export interface DeliveryOwner {
  readonly held: IdSet;
  /** Whether it has told this leader which deliveries it holds and which consumers it has. */
  readonly isResumed: boolean;
}

/**
 * Which node holds which of a queue's messages. Deliveries are not logged, so a new leader learns that from the nodes:
 * each *claims* what its consumers hold, and until all have, the leader delivers nothing.
 */
export class DeliveryOwners implements Circumstances {
  /** By member. No message is held by two of them, or is also in `unclaimed`. */
  readonly byMember = new Map<string, DeliveryOwner>();
  /** What an earlier leader may have delivered, and no node has claimed yet. It is empty once the claims are closed. */
  readonly unclaimed = new IdSet();
  /** What an operator's move has taken out of line, and no node holds. Only a queue that has been browsed has the set. */
  reserved: IdSet | undefined;
  /** The requests that wait for the claims. Undefined once those are closed. */
  #deferred: (() => void)[] | undefined = [];

  get heldCount(): number {
    return this.unclaimed.size + sum(this.byMember.values(), ({ held }) => held.size);
  }

  get isAnyResuming(): boolean {
    return [...this.byMember.values()].some(({ isResumed }) => !isResumed);
  }

  get awaitsClaims(): boolean {
    return this.#deferred !== undefined;
  }

  /** Whether the message is delivered or reserved. */
  has(id: number): boolean {
    return this.reserved?.has(id) || [...this.byMember.values()].some(({ held }) => held.has(id));
  }

  /**
   * Makes `owner` the member's, and gives it those of `claimed` that the member held before or that are unclaimed.
   * Returns the rest, which the member has lost.
   */
  claim(member: string, owner: DeliveryOwner, claimed: IdRanges): IdRanges {
    const earlier = this.byMember.get(member);
    if (earlier) owner.held.addAll(earlier.held.take(claimed));
    owner.held.addAll(this.unclaimed.take(claimed));
    this.byMember.set(member, owner);
    return IdSet.of(claimed).without(owner.held);
  }

  /** Runs `action` once the claims are closed. Until then nobody knows which messages are ready. */
  afterClaims(action: () => void): void {
    if (this.#deferred) this.#deferred.push(action);
    else action();
  }

  closeClaims(): void {
    const deferred = this.#deferred ?? [];
    this.#deferred = undefined;
    for (const action of deferred) action();
  }
}
