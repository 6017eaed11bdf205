import type { Tab } from "../flow/budget.ts";
import { Credit, type CreditTerms } from "../flow/credit.ts";
import type { Cause } from "../flow/holds.ts";
import type { QueueClient } from "../groups/queue-client.ts";
import { levelIn, type Parcel, type Traits } from "./parcel.ts";

export interface LaneTerms {
  readonly credit: CreditTerms;
  readonly softLimit: number;
}

/** One channel's traffic to one queue, and the gate on it: credit for a classic queue, the soft limit for a quorum. */
export class Lane {
  readonly queue: QueueClient;
  readonly tab: Tab;
  /** Those that are still being filled, by level. */
  readonly parcels: (Parcel | undefined)[] = [];
  /** Sent and not yet answered. */
  pendingCommands = 0;
  readonly credit: Credit | undefined;
  readonly #terms: LaneTerms;

  constructor(queue: QueueClient, tab: Tab, terms: LaneTerms) {
    this.queue = queue;
    this.tab = tab;
    this.#terms = terms;
    this.credit = queue.record.type === "classic" ? new Credit(terms.credit) : undefined;
  }

  get isIdle(): boolean {
    return this.pendingCommands === 0 && !this.parcels.some((parcel) => parcel);
  }

  get isBlocked(): boolean {
    return this.credit ? this.credit.isSpent : this.pendingCommands > this.#terms.softLimit;
  }

  get cause(): Cause {
    return { gate: this.credit ? "credit" : "soft_limit", account: this.queue.label };
  }

  /** The open parcel that can take one more message, if there is one. */
  parcelFor(sizeBytes: number, traits: Traits): Parcel | undefined {
    const parcel = this.parcels[levelIn(this.queue, traits)];
    if (!parcel?.takes(sizeBytes)) return undefined;
    // A larger parcel would use up the credit of a queue that is not behind at all.
    return !this.credit || parcel.sizes.length < this.#terms.credit.moreAfter ? parcel : undefined;
  }
}
