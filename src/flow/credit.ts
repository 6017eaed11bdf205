export interface CreditTerms {
  readonly initial: number;
  readonly moreAfter: number;
}

/**
 * What one sender may still send to one receiver, in messages. The receiver grants more for each share that it has
 * handled, but not while it is itself blocked, and so a block travels up the chain to the socket.
 */
export class Credit {
  readonly #moreAfter: number;
  #available: number;
  #handled = 0;

  constructor({ initial, moreAfter }: CreditTerms) {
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
  }

  /** Hands over every whole share that is due. The receiver calls it when it is not blocked. */
  grant(): void {
    if (this.#handled < this.#moreAfter) return;
    const rest = this.#handled % this.#moreAfter;
    this.#available += this.#handled - rest;
    this.#handled = rest;
  }
}
