import { Credit, type CreditTerms } from "../flow/credit.ts";
import type { Cause } from "../flow/holds.ts";
import type { QueueClient } from "../groups/queue-client.ts";
import { GrowingBuffer } from "../log/growing-buffer.ts";
import { IdRanges } from "../queue/id-ranges.ts";
import type { Publication } from "./publication.ts";

const FULL_PARCEL_BYTES = 64 * 1024;

export interface LaneTerms {
  readonly credit: CreditTerms;
  readonly softLimit: number;
}

/** The messages that one channel sends to one queue in one turn. They become one command. */
export class Parcel {
  readonly isLogged: boolean;
  readonly out: GrowingBuffer;
  readonly sizes: number[] = [];
  /** The confirm tag of each message, if the channel confirms. */
  readonly tags = new IdRanges();

  constructor(isLogged: boolean, expectedBytes: number) {
    this.isLogged = isLogged;
    this.out = new GrowingBuffer(Buffer.allocUnsafe(expectedBytes));
  }

  add(message: Publication): void {
    const at = this.out.extend(message.sizeBytes);
    message.writeTo(this.out.bytes, at);
    this.sizes.push(message.body.length);
  }
}

/** One channel's traffic to one queue, and the gate on it: credit for a classic queue, the soft limit for a quorum. */
export class Lane {
  readonly queue: QueueClient;
  /** Still being filled. */
  parcel: Parcel | undefined;
  /** Sent and not yet answered. */
  pendingCommands = 0;
  readonly credit: Credit | undefined;
  readonly #terms: LaneTerms;

  constructor(queue: QueueClient, terms: LaneTerms) {
    this.queue = queue;
    this.#terms = terms;
    this.credit = queue.record.type === "classic" ? new Credit(terms.credit) : undefined;
  }

  get isIdle(): boolean {
    return this.pendingCommands === 0 && !this.parcel;
  }

  get isBlocked(): boolean {
    return this.credit ? this.credit.isSpent : this.pendingCommands > this.#terms.softLimit;
  }

  get cause(): Cause {
    return { gate: this.credit ? "credit" : "soft_limit", account: this.queue.label };
  }

  /** Whether the open parcel can take one more message. */
  takes(sizeBytes: number, isLogged: boolean): boolean {
    const { parcel } = this;
    if (parcel?.isLogged !== isLogged || parcel.out.length + sizeBytes > FULL_PARCEL_BYTES) return false;
    // A larger parcel would use up the credit of a queue that is not behind at all.
    return !this.credit || parcel.sizes.length < this.#terms.credit.moreAfter;
  }
}
