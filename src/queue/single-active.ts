import type { Audience, Consumer } from "./consumers.ts";

/** What the choice of the active consumer depends on. */
export interface Circumstances {
  /** Whether some node has yet to say which consumers it has. */
  readonly isAnyResuming: boolean;
  readonly heldCount: number;
}

/**
 * Gives all messages to one consumer for as long as it stays. One of a higher priority takes over when nothing is
 * unacknowledged. Nothing is logged: only an active consumer receives, so a new leader knows it by that.
 */
export class SingleActive implements Audience {
  readonly #circumstances: Circumstances;
  /** Highest priority first, and then the oldest. */
  readonly #line: Consumer[] = [];
  #active: Consumer | undefined;

  constructor(circumstances: Circumstances) {
    this.#circumstances = circumstances;
  }

  get count(): number {
    return this.#line.length;
  }

  get active(): Consumer | undefined {
    if (!this.#active && this.#circumstances.isAnyResuming) return undefined;
    this.#active ??= this.#line.find(({ terms }) => terms.hasReceived) ?? this.#line[0];
    if (this.#isOutranked && this.#circumstances.heldCount === 0) this.#active = this.#line[0];
    return this.#active;
  }

  add(consumer: Consumer): void {
    const { priority, sinceMs } = consumer.terms;
    const before = this.#line.findLastIndex(
      ({ terms }) => terms.priority > priority || (terms.priority === priority && terms.sinceMs <= sinceMs),
    );
    this.#line.splice(before + 1, 0, consumer);
  }

  remove(consumer: Consumer): void {
    if (this.#line.includes(consumer)) this.#line.splice(this.#line.indexOf(consumer), 1);
    if (consumer === this.#active) this.#active = undefined;
  }

  wake(): void {}

  next(): Consumer | undefined {
    return this.room(1) > 0 ? this.#active : undefined;
  }

  endTurn(): void {}

  room(messageBytes: number): number {
    const { active } = this;
    return active && !this.#isOutranked ? active.room(messageBytes) : 0;
  }

  get #isOutranked(): boolean {
    return this.#active !== undefined && (this.#line[0] as Consumer).terms.priority > this.#active.terms.priority;
  }
}
