import type { Random } from "../../platform/random.ts";

/** The spread of the first delay once a leader is known to be missing. */
const FAST_ELECTION_TICKS: number = 3;

/**
 * When to campaign. Silence takes a whole election timeout to mean anything, but with the leader gone only collisions
 * are left to avoid. So retries start within a few ticks, and back off in case votes take longer than that.
 */
export class ElectionTimer {
  readonly #random: Random;
  readonly #electionTicks: number;
  #retryTicks: number = 0;
  #elapsedTicks: number = 0;
  #shortestTicks: number = 0;
  #spreadTicks: number = 0;
  /** Drawn only once it could matter, since a follower restarts its timer on every append. */
  #timeoutTicks: number | undefined;

  constructor(random: Random, electionTicks: number) {
    this.#random = random;
    this.#electionTicks = electionTicks;
    this.awaitSilence();
  }

  get elapsedTicks(): number {
    return this.#elapsedTicks;
  }

  /** Whether time is up. */
  tick(): boolean {
    if (++this.#elapsedTicks < this.#shortestTicks) return false;
    this.#timeoutTicks ??= this.#shortestTicks + this.#random.below(this.#spreadTicks);
    return this.#elapsedTicks >= this.#timeoutTicks;
  }

  awaitSilence(): void {
    this.#restart(this.#electionTicks, this.#electionTicks);
  }

  hurry(): void {
    this.forgetRetries();
    this.#restart(1, FAST_ELECTION_TICKS);
  }

  backOff(): void {
    this.#retryTicks = Math.min(Math.max(2 * this.#retryTicks, FAST_ELECTION_TICKS), this.#electionTicks);
    this.awaitVotes();
  }

  awaitVotes(): void {
    const ticks = Math.max(this.#retryTicks, FAST_ELECTION_TICKS);
    this.#restart(ticks, ticks);
  }

  forgetRetries(): void {
    this.#retryTicks = 0;
  }

  #restart(shortestTicks: number, spreadTicks: number): void {
    this.#elapsedTicks = 0;
    this.#shortestTicks = shortestTicks;
    this.#spreadTicks = spreadTicks;
    this.#timeoutTicks = undefined;
  }
}
