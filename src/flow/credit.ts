import { broken } from "../platform/assert.ts";

export interface CreditTerms {
  readonly initial: number;
  readonly moreAfter: number;
}

/**
 * What one sender may still send to one receiver, in messages. The receiver grants more for each share that it has
 * handled, but not while it is itself blocked, and so a block travels up the chain to the socket.
 */
export class Credit {
  readonly #initial: number;
  readonly #moreAfter: number;
  /** A whole batch may take the last of it, so this can be below 0 by less than a batch. */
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

  /** Hands over every whole share that is due. The receiver calls it when it is not blocked. */
  grant(): void {
    if (this.#handled < this.#moreAfter) return;
    const rest = this.#handled % this.#moreAfter;
    this.#available += this.#handled - rest;
    this.#handled = rest;
  }
}
