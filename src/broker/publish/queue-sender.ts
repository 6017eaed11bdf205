import type { QueueAccount } from "../../flow/budget.ts";
import { Credit, type CreditTerms } from "../../flow/credit.ts";
import type { Cause } from "../../flow/holds.ts";
import type { QueueClient } from "../../groups/client/queue-client.ts";
import { type BatchBuilder, levelIn, type Traits } from "./batch-builder.ts";

export interface SenderLimits {
  readonly credit: CreditTerms;
  readonly softLimit: number;
}

/** One channel's traffic to one queue, and the gate on it: credit for a classic queue, the soft limit for a quorum. */
export class QueueSender {
  readonly queue: QueueClient;
  readonly account: QueueAccount;
  /** Those that are still being filled, by level. */
  readonly batches: (BatchBuilder | undefined)[] = [];
  /** Sent and not yet answered. */
  pendingCommands = 0;
  readonly credit: Credit | undefined;
  readonly #terms: SenderLimits;

  constructor(queue: QueueClient, account: QueueAccount, terms: SenderLimits) {
    this.queue = queue;
    this.account = account;
    this.#terms = terms;
    this.credit = queue.record.type === "classic" ? new Credit(terms.credit) : undefined;
  }

  get isIdle(): boolean {
    return this.pendingCommands === 0 && !this.batches.some((batch) => batch);
  }

  get isBlocked(): boolean {
    return this.credit ? this.credit.isSpent : this.pendingCommands > this.#terms.softLimit;
  }

  get cause(): Cause {
    return { gate: this.credit ? "credit" : "soft_limit", account: this.queue.label };
  }

  /** The open parcel that can take one more message, if there is one. */
  batchFor(sizeBytes: number, traits: Traits): BatchBuilder | undefined {
    const batch = this.batches[levelIn(this.queue, traits)];
    if (!batch?.takes(sizeBytes)) return undefined;
    // A larger parcel would use up the credit of a queue that is not behind at all.
    return !this.credit || batch.sizes.length < this.#terms.credit.moreAfter ? batch : undefined;
  }
}
