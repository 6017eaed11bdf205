import type { Clock } from "../platform/clock.ts";
import type { QueueAccount } from "./budget.ts";

/** What a heavy connection may publish in each round, which is what one read of a socket gives. */
export const TURN_BYTES = 64 * 1024;
const HALF_LIFE_MS = 500;
const LIGHT_BYTES = 16 * 1024;

/** How much one connection has published, lately and in its current turn. The scheduler shares turns out by it. */
export class Share {
  /** What it took beyond its turns, with a large message or a wide fan-out. It sits out rounds to pay that off. */
  debtBytes = 0;
  isBudgeted = false;
  /** Where its last message went. */
  destination: object | undefined;
  /** The accounts of the queues that were stuck when one of its channels last published to them. */
  readonly stuckAccounts = new Set<QueueAccount>();
  readonly #clock: Clock;
  #recentBytes = 0;
  #asOfMs = 0;
  #turnBytes = 0;
  #assuredBytes = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get isLight(): boolean {
    if (this.#recentBytes === 0) return true;
    const nowMs = this.#clock.nowMs();
    this.#recentBytes *= 0.5 ** ((nowMs - this.#asOfMs) / HALF_LIFE_MS);
    this.#asOfMs = nowMs;
    return this.#recentBytes < LIGHT_BYTES;
  }

  /** Whether the current turn may take another message even if the budget is spent. */
  get isAssured(): boolean {
    return this.#turnBytes < this.#assuredBytes;
  }

  add(bytes: number): void {
    this.#turnBytes += bytes;
  }

  beginTurn(isBudgeted: boolean): void {
    this.isBudgeted = isBudgeted;
    if (isBudgeted) this.#assuredBytes = TURN_BYTES;
    else this.#assuredBytes = this.isLight ? LIGHT_BYTES - this.#recentBytes : 0;
  }

  endTurn(): void {
    if (this.#turnBytes > 0) {
      if (this.isLight) this.debtBytes = 0;
      this.#asOfMs = this.#clock.nowMs();
      this.#recentBytes += this.#turnBytes;
      this.debtBytes += Math.max(0, this.#turnBytes - (this.isBudgeted ? TURN_BYTES : 0));
    }
    this.isBudgeted = false;
    this.#turnBytes = 0;
    this.#assuredBytes = 0;
  }
}
