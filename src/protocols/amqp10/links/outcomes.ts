import type { AmqpError } from "../../../amqp/errors.ts";
import { encodeRefusal } from "../../../amqp10/frames/encode.ts";
import { JoinedAnswers } from "../../../broker/publish/answers.ts";
import type { Receipts } from "../../../broker/publish/receipts.ts";
import type { BatchPart } from "../../../groups/client/batch-builder.ts";
import { Coalescer } from "../../../primitives/coalescer.ts";
import type { IdRanges } from "../../../primitives/ids/id-ranges.ts";
import { fieldsOf } from "../errors.ts";
import type { LinkHost } from "./link.ts";

/**
 * A message's tag is its delivery id plus one, since 0 is no tag. A message that was sent settled needs a tag too, to keep
 * its place among the others of its batch. Its tag is this much higher, and gets no outcome.
 */
const SETTLED_TAGS = 2 ** 33;

/** Tells a publisher what has become of the messages of one link. Those that are accepted together share a frame. */
export class Outcomes implements Receipts {
  unsettledCount = 0;
  readonly #session: LinkHost;
  readonly #answers = new JoinedAnswers((tag) => this.#refuse(tag, "rejected"));
  readonly #flushSoon: Coalescer = Coalescer.untilTurnEnds(() => this.#flush());
  /** Of the message that is being published. */
  #tag = 0;
  #hasQueues = false;
  #unansweredParts = 0;
  #isClosed = false;

  constructor(session: LinkHost) {
    this.#session = session;
  }

  /** To be called before a message is published, and then `published`, `released` or `rejected`. */
  begin(deliveryId: number, isSettled: boolean): void {
    this.#tag = deliveryId + (isSettled ? SETTLED_TAGS : 0) + 1;
    if (!isSettled) this.unsettledCount++;
  }

  expect(queueCount: number): number {
    this.#hasQueues = queueCount > 0;
    this.#answers.expect(this.#tag, queueCount);
    if (this.#tag <= SETTLED_TAGS) this.#session.connection.caller.messageCounters.receivedToConfirm++;
    return this.#tag;
  }

  /** A direct reply is routed, though to no queue. */
  published(isRouted: boolean): void {
    if (this.#hasQueues) return;
    if (isRouted) this.#accept(this.#tag, this.#tag + 1);
    else this.released();
  }

  released(): void {
    this.#refuse(this.#tag, "released");
  }

  rejected(error: AmqpError): void {
    this.#refuse(this.#tag, "rejected", error);
  }

  opened(): void {
    this.#unansweredParts++;
  }

  answered(part: BatchPart, rejectedOffsets: IdRanges): void {
    this.#answers.add(part, rejectedOffsets);
    // The same sync may be about to answer the link's other parts, and one frame then covers them all.
    if (--this.#unansweredParts > 0) this.#flushSoon.request();
    else this.#flush();
  }

  /** Sends what is known, and nothing after that. */
  close(): void {
    this.#flush();
    this.#isClosed = true;
  }

  #flush(): void {
    this.#answers.accepted.forEachRange(this.#accept);
    this.#answers.accepted.clear();
  }

  readonly #accept = (from: number, to: number): void => {
    if (this.#isClosed || from > SETTLED_TAGS) return;
    const { writer, counts, connection } = this.#session;
    writer.accepted(from - 1, to - 2);
    this.unsettledCount -= to - from;
    counts.confirmedCount += to - from;
    connection.caller.messageCounters.confirmed += to - from;
  };

  #refuse(tag: number, outcome: "released" | "rejected", error?: AmqpError): void {
    if (this.#isClosed || tag > SETTLED_TAGS) return;
    this.unsettledCount--;
    this.#session.writer.send(encodeRefusal(this.#session.id, tag - 1, outcome, error && fieldsOf(error)));
  }
}
