import type { MessageCounters } from "../../../broker/counters.ts";
import { JoinedAnswers } from "../../../broker/publish/answers.ts";
import type { Receipts } from "../../../broker/publish/receipts.ts";
import type { BatchPart } from "../../../groups/client/batch-builder.ts";
import { Coalescer } from "../../../primitives/coalescer.ts";
import type { IdRanges } from "../../../primitives/ids/id-ranges.ts";

export interface ConfirmWriter {
  confirm(tag: number, multiple: boolean, isAck: boolean): void;
}

/** The publisher confirms of one channel. They are tracked for each part of a batch. */
export class Confirms implements Receipts {
  confirmedCount = 0;
  readonly #counters: MessageCounters;
  /** The first tag of each unanswered part of a batch. Parts are added as they begin, so the lowest tag is first. */
  readonly #unanswered = new Map<BatchPart, number>();
  readonly #answers = new JoinedAnswers((tag) => this.#nack(tag));
  readonly #flushSoon: Coalescer = Coalescer.untilTurnEnds(() => this.flush());
  #writer: ConfirmWriter | undefined;
  #nextTag = 1;
  #nackedCount = 0;
  /** The tag of the last message, if it was routed to no queue and is not confirmed yet. Otherwise 0. */
  #unroutedTag = 0;

  constructor(writer: ConfirmWriter, counters: MessageCounters) {
    this.#writer = writer;
    this.#counters = counters;
  }

  get unconfirmedCount(): number {
    return this.#nextTag - 1 - this.confirmedCount - this.#nackedCount;
  }

  expect(queueCount: number): number {
    const tag = this.#nextTag++;
    this.#counters.receivedToConfirm++;
    this.#answers.expect(tag, queueCount);
    if (queueCount === 0) this.#unroutedTag = tag;
    return tag;
  }

  /**
   * Confirms the last message if it was routed nowhere. Some clients pair each `basic.return` with the next confirm, so
   * this one goes out at once and by itself, not as part of a `multiple`.
   */
  confirmUnrouted(): void {
    if (this.#unroutedTag === 0) return;
    if (!this.#answers.accepted.isEmpty) this.flush();
    this.#writer?.confirm(this.#unroutedTag, false, true);
    this.#counters.confirmed++;
    this.confirmedCount++;
    this.#unroutedTag = 0;
  }

  opened(part: BatchPart, tag: number): void {
    this.#unanswered.set(part, tag);
  }

  answered(part: BatchPart, rejectedOffsets: IdRanges): void {
    this.#unanswered.delete(part);
    this.#answers.add(part, rejectedOffsets);
    // The same sync may be about to answer the channel's other parts, and one `multiple` then covers them all.
    if (this.#unanswered.size > 0) this.#flushSoon.request();
    else this.flush();
  }

  /** One `multiple` covers all that lies below the lowest unanswered tag. What lies above it is acked one by one. */
  flush(): void {
    const lowestUnanswered =
      this.#unanswered.size > 0 ? (this.#unanswered.values().next().value as number) : this.#nextTag;
    let highest = 0;
    let coveredCount = 0;
    this.#answers.accepted.forEachRange((from, to) => {
      if (from < lowestUnanswered) {
        highest = Math.max(highest, to - 1);
        coveredCount += to - from;
      } else {
        for (let tag = from; tag < to; tag++) this.#writer?.confirm(tag, false, true);
      }
      this.#counters.confirmed += to - from;
      this.confirmedCount += to - from;
    });
    if (coveredCount > 0) this.#writer?.confirm(highest, coveredCount > 1, true);
    this.#answers.accepted.clear();
  }

  /** Sends what is known, and nothing after that. */
  close(): void {
    this.flush();
    this.#writer = undefined;
  }

  /** A nack goes out at once, ahead of any `multiple` that would cover it. */
  #nack(tag: number): void {
    this.#nackedCount++;
    this.#writer?.confirm(tag, false, false);
  }
}
