import type { BatchPart } from "../../groups/client/batch-builder.ts";
import { IdRanges } from "../../primitives/ids/id-ranges.ts";
import { IdSet } from "../../primitives/ids/id-set.ts";

/**
 * Joins the answers of a message's queues into one, by the message's tag. A single message is tracked only if it goes to
 * several queues.
 */
export class JoinedAnswers {
  /** The messages that all their queues have taken. Its reader clears it. */
  readonly accepted = new IdRanges();
  readonly #refused: (tag: number) => void;
  /** For a message that goes to several queues, how many have not answered. */
  readonly #awaited = new Map<number, number>();
  readonly #refusedSomewhere = new Set<number>();

  /** `refused` is called when all queues of a message have answered, and one or more have not taken it. */
  constructor(refused: (tag: number) => void) {
    this.#refused = refused;
  }

  expect(tag: number, queueCount: number): void {
    if (queueCount > 1) this.#awaited.set(tag, queueCount);
  }

  add(part: BatchPart, rejectedOffsets: IdRanges): void {
    if (rejectedOffsets.isEmpty && this.#awaited.size === 0) {
      this.accepted.addAll(part.tags);
      return;
    }
    const rejected = IdSet.of(rejectedOffsets);
    let offset = 0;
    part.tags.forEachId((tag) => this.#addOne(tag, rejected.has(offset++)));
  }

  #addOne(tag: number, isRejected: boolean): void {
    const awaited = this.#awaited.get(tag) ?? 1;
    if (awaited > 1) {
      this.#awaited.set(tag, awaited - 1);
      if (isRejected) this.#refusedSomewhere.add(tag);
      return;
    }
    this.#awaited.delete(tag);
    if (this.#refusedSomewhere.delete(tag) || isRejected) this.#refused(tag);
    else this.accepted.add(tag);
  }
}
