import type { IdRanges } from "../../primitives/ids/id-ranges.ts";
import type { Offer } from "../../queue/requests.ts";
import type { BatchShape } from "../../queue/state/batch.ts";
import type { Sender, Stamp } from "../../queue/state/senders.ts";
import type { BatchBuilder } from "./batch-builder.ts";

/** A batch that has been sent to its queue. Each new leader gets it again, with the same stamp, until one answers. */
export class PendingBatch implements Offer {
  readonly stamp: Stamp;
  readonly bytes: Buffer;
  readonly shape: BatchShape;
  readonly level: number;
  readonly transient: IdRanges;
  readonly isDeadLetter: boolean;
  readonly isMoved: boolean | undefined;
  readonly settling: IdRanges | undefined;
  readonly #batch: BatchBuilder;
  readonly #pending: PendingBatches;

  constructor(batch: BatchBuilder, stamp: Stamp, settling: IdRanges | undefined, pending: PendingBatches) {
    this.settling = settling;
    this.stamp = stamp;
    this.bytes = batch.bytes;
    this.shape = batch.shape;
    this.level = batch.level;
    this.transient = batch.transient;
    this.isDeadLetter = batch.isDeadLetter;
    this.isMoved = batch.isMoved;
    this.#batch = batch;
    this.#pending = pending;
  }

  handled(): void {
    for (const part of this.#batch.parts) part.sender.handled(part);
  }

  /** Only the first answer counts: a leader that was left behind may still give one. */
  answered(rejected: IdRanges): void {
    if (this.#pending.remove(this)) this.#batch.answered(rejected);
  }

  /** The queue is down or deleted, and will never get it. */
  turnAway(isRejected: boolean): void {
    if (this.#pending.remove(this)) this.#batch.turnAway(isRejected);
  }
}

/** Numbers the batches that this node sends to one queue, and keeps them until they are answered. */
export class PendingBatches {
  readonly #sender: Sender;
  /** By sequence, oldest first. */
  readonly #unanswered = new Map<number, PendingBatch>();
  #nextSequence = 1;
  /** Every batch with a lower sequence has been answered. Never above `#nextSequence`. */
  #answeredBelow = 1;

  constructor(sender: Sender) {
    this.#sender = sender;
  }

  get count(): number {
    return this.#unanswered.size;
  }

  get sentCount(): number {
    return this.#nextSequence - 1;
  }

  get all(): PendingBatch[] {
    return [...this.#unanswered.values()];
  }

  add(batch: BatchBuilder, settling: IdRanges | undefined): PendingBatch {
    const { member, boot } = this.#sender;
    const sequence = this.#nextSequence++;
    const pending = new PendingBatch(
      batch,
      { member, boot, sequence, answeredBelow: this.#answeredBelow },
      settling,
      this,
    );
    this.#unanswered.set(sequence, pending);
    return pending;
  }

  /** Returns whether it was still unanswered. */
  remove({ stamp }: PendingBatch): boolean {
    if (!this.#unanswered.delete(stamp.sequence)) return false;
    while (this.#answeredBelow < this.#nextSequence && !this.#unanswered.has(this.#answeredBelow)) {
      this.#answeredBelow++;
    }
    return true;
  }
}
