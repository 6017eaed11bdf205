import type { Clock } from "../../../platform/clock.ts";
import type { Consumer, ConsumerSelector } from "./consumer.ts";

/** What the choice of the active consumer depends on. */
export interface Circumstances {
  /** Whether some node has yet to say which consumers it has. */
  readonly isAnyResuming: boolean;
  readonly heldCount: number;
}

/**
 * Gives all messages to one consumer for as long as it stays. One of a higher priority takes over when nothing is
 * unacknowledged. The choice is not logged: each consumer keeps the time at which it became active, and a new leader
 * picks the one with the latest. Several can have such a time, since a consumer whose node was away comes back to wait
 * in line.
 */
export class SingleActive implements ConsumerSelector {
  readonly #circumstances: Circumstances;
  readonly #clock: Clock;
  /** Highest priority first, and then the oldest. */
  readonly #line: Consumer[] = [];
  #active: Consumer | undefined;
  #lastFed: Consumer | undefined;

  constructor(circumstances: Circumstances, clock: Clock) {
    this.#clock = clock;
    this.#circumstances = circumstances;
  }

  get count(): number {
    return this.#line.length;
  }

  get active(): Consumer | undefined {
    if (!this.#active && this.#circumstances.isAnyResuming) return undefined;
    this.#active ??= this.#latestActive();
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
    if (consumer === this.#lastFed) this.#lastFed = undefined;
  }

  wake(): void {}

  next(messageBytes: number = 1): Consumer | undefined {
    return this.room(messageBytes) > 0 ? this.#active : undefined;
  }

  /**
   * A consumer counts as active from its first delivery, since a leader that is deposed without knowing it can choose
   * one but cannot deliver.
   */
  endTurn(): void {
    if (this.#active && this.#active !== this.#lastFed) this.#active.terms.activeSinceMs = this.#clock.wallMs();
    this.#lastFed = this.#active;
  }

  room(messageBytes: number): number {
    const { active } = this;
    return active && !this.#isOutranked ? active.room(messageBytes) : 0;
  }

  /** The consumer that was active most recently, or the first in line if none has been. */
  #latestActive(): Consumer | undefined {
    const timeOf = (consumer: Consumer | undefined): number => consumer?.terms.activeSinceMs ?? 0;
    return this.#line.reduce((latest, next) => (timeOf(next) > timeOf(latest) ? next : latest), this.#line[0]);
  }

  get #isOutranked(): boolean {
    return this.#active !== undefined && (this.#line[0] as Consumer).terms.priority > this.#active.terms.priority;
  }
}
