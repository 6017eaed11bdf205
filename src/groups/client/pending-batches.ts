import { IdRanges, NO_IDS } from "../../primitives/ids/id-ranges.ts";
import type { Offer } from "../../queue/requests.ts";
import type { Sender } from "../../queue/state/senders.ts";

export type Unstamped = Omit<Offer, "stamp">;

/** The batches that this node has sent to one queue, numbered, until they are answered. */
export class Offers {
  readonly #sender: Sender;
  /** By sequence, oldest first. */
  readonly #unanswered = new Map<number, Offer>();
  #nextSequence = 1;
  #answeredBelow = 1;

  constructor(sender: Sender) {
    this.#sender = sender;
  }

  get count(): number {
    return this.#unanswered.size;
  }

  get all(): Offer[] {
    return [...this.#unanswered.values()];
  }

  add({ bytes, shape, level, transient, isDeadLetter, handled, answered }: Unstamped): Offer {
    const { member, boot } = this.#sender;
    const sequence = this.#nextSequence++;
    const offer: Offer = {
      stamp: { member, boot, sequence, answeredBelow: this.#answeredBelow },
      bytes,
      shape,
      level,
      transient,
      isDeadLetter,
      handled,
      answered: (rejected) => {
        if (!this.#unanswered.delete(sequence)) return;
        while (this.#answeredBelow < this.#nextSequence && !this.#unanswered.has(this.#answeredBelow)) {
          this.#answeredBelow++;
        }
        answered(rejected);
      },
    };
    this.#unanswered.set(sequence, offer);
    return offer;
  }
}

/** Answers for a queue that will not get the batch. */
export function turnAway({ shape, answered }: Unstamped, isRejected: boolean): void {
  answered(isRejected ? new IdRanges([0, shape.count]) : NO_IDS);
}
