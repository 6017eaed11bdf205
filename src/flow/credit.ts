import { broken } from "../platform/assert.ts";

export interface CreditTerms {
  readonly initial: number;
  readonly moreAfter: number;
}

/**
 * How many messages one sender may still send to one receiver. The receiver grants more each time that it has handled
 * `moreAfter`, but not while it is itself blocked, and so a block travels up the chain to the socket.
 */
export class Credit {
  readonly #initial: number;
  readonly #moreAfter: number;
  /** `#available`, `#handled` and the messages under way always add up to `#initial`. */
  #available: number;
  #handled = 0;

  constructor({ initial, moreAfter }: CreditTerms) {
    this.#initial = initial;
    this.#available = initial;
    this.#moreAfter = moreAfter;
  }

  get available(): number {
    return this.#available;
  }

  get isSpent(): boolean {
    return this.#available <= 0;
  }

  spend(count: number): void {
    this.#available -= count;
  }

  handled(count: number): void {
    this.#handled += count;
    const underWay = this.#initial - this.#available - this.#handled;
    if (underWay < 0) broken("no more messages are handled than were sent", { underWay, count });
  }

  /**
   * Gives back the credit for the handled messages, in whole steps of `moreAfter`. A blocked receiver does not call it.
   */
  grant(): void {
    if (this.#handled < this.#moreAfter) return;
    const rest = this.#handled % this.#moreAfter;
    this.#available += this.#handled - rest;
    this.#handled = rest;
  }
}
