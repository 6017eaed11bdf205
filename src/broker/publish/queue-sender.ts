import type { QueueAccount } from "../../flow/budget.ts";
import type { CreditTerms } from "../../flow/credit.ts";
import { Credit } from "../../flow/credit.ts";
import type { Cause } from "../../flow/holds.ts";
import type { BatchPart, PartSender, Traits } from "../../groups/client/batch-builder.ts";
import type { QueueClient } from "../../groups/client/queue-client.ts";
import type { IdRanges } from "../../primitives/ids/id-ranges.ts";
import type { Counters } from "../counters.ts";
import type { Publication } from "./publication.ts";
import type { Receipts } from "./receipts.ts";

export interface SenderLimits {
  readonly credit: CreditTerms;
  readonly softLimit: number;
}

/** The channel that a sender belongs to. */
export interface SenderOwner {
  readonly receipts: Receipts | undefined;
  readonly counters: Counters;
  /** The sender has become blocked, unblocked or idle. */
  changed(sender: QueueSender): void;
}

/**
 * One channel's traffic to one queue, and the gate on it: credit for a classic queue, and the soft limit on pending
 * commands for a quorum queue. It lasts while any of its messages is unanswered.
 */
export class QueueSender implements PartSender {
  readonly queue: QueueClient;
  /** The queue's share of the node's budget, which has the bytes of every unanswered message. */
  readonly account: QueueAccount;
  /** How many parts of batches are unanswered. */
  pendingCommands = 0;
  /** Whether the gate is closed. The owner is told of each change. */
  isBlocked = false;
  readonly #credit: Credit | undefined;
  readonly #softLimit: number;
  readonly #owner: SenderOwner;

  constructor(queue: QueueClient, account: QueueAccount, limits: SenderLimits, owner: SenderOwner) {
    this.queue = queue;
    this.account = account;
    this.#credit = queue.behaviour.gate === "credit" ? new Credit(limits.credit) : undefined;
    this.#softLimit = limits.softLimit;
    this.#owner = owner;
  }

  get cause(): Cause {
    return { gate: this.queue.behaviour.gate, account: this.queue.label };
  }

  /** `tag` is 0 for a message that needs no confirm. */
  send(message: Publication, traits: Traits, tag: number): void {
    const { queue } = this;
    const credit = this.#credit;
    const part = queue.enqueue(this, message, traits);
    if (part.count === 1) {
      this.pendingCommands++;
      this.#owner.receipts?.opened(part, tag);
    }
    if (tag > 0) part.tags.add(tag);
    this.account.take(message.sizeBytes);
    if (!queue.leader) this.account.markStuck();
    credit?.spend(1);
    // Credit comes back only once the queue has the batch, so a sender that has none left sends the batch now.
    if (credit?.isSpent) queue.sendBatches();
    this.#reviewGate();
  }

  handled(part: BatchPart): void {
    if (part.isHandled) return;
    part.isHandled = true;
    this.#credit?.handled(part.count);
    this.#credit?.grant();
    this.#reviewGate();
  }

  answered(part: BatchPart, rejected: IdRanges): void {
    const owner = this.#owner;
    this.pendingCommands--;
    owner.counters.rejected += rejected.count;
    this.account.giveBack(part.sizeBytes);
    owner.receipts?.answered(part, rejected, this.queue);
    this.handled(part);
    if (this.pendingCommands === 0) owner.changed(this);
  }

  #reviewGate(): void {
    const isBlocked = this.#credit ? this.#credit.isSpent : this.pendingCommands > this.#softLimit;
    if (isBlocked === this.isBlocked) return;
    this.isBlocked = isBlocked;
    this.#owner.changed(this);
  }
}
