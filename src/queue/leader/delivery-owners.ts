import type { IdRanges } from "../../primitives/ids/id-ranges.ts";
import { IdSet } from "../../primitives/ids/id-set.ts";
import type { Attachment } from "./attachment.ts";
import type { Circumstances } from "./consumers/single-active.ts";

/** Which node holds which of a queue's messages. A new leader learns that from the nodes themselves. */
export class DeliveryOwners implements Circumstances {
  readonly attachments = new Map<string, Attachment>();
  /** What an earlier leader may have delivered, and no node has claimed yet. */
  readonly unclaimed = new IdSet();
  /** Set until every node has said what it holds: the requests that wait for that. */
  #deferred: (() => void)[] | undefined = [];

  get heldCount(): number {
    let count = this.unclaimed.size;
    for (const { held } of this.attachments.values()) count += held.size;
    return count;
  }

  get isAnyResuming(): boolean {
    return [...this.attachments.values()].some(({ isResumed }) => !isResumed);
  }

  get awaitsClaims(): boolean {
    return this.#deferred !== undefined;
  }

  /** Gives an attachment what it claims, from the node's earlier one or the unclaimed, and answers the rest. */
  claim(attachment: Attachment, earlier: Attachment | undefined, claimed: IdRanges): IdRanges {
    if (earlier) attachment.held.addAll(earlier.held.take(claimed));
    attachment.held.addAll(this.unclaimed.take(claimed));
    return IdSet.of(claimed).without(attachment.held);
  }

  /** Until every node has said what it holds, nobody knows what is ready. */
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
