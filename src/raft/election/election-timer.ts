import type { Random } from "../../platform/random.ts";

/** Once the leader is known to be gone, a member campaigns after a random delay of up to this many ticks. */
const FAST_ELECTION_TICKS: number = 3;

/**
 * Decides when a member campaigns. A leader that is merely silent gets one to two election timeouts. Once the leader is
 * known to be gone, the only reason to wait is to keep members from campaigning at the same moment, so the first try
 * comes within a few ticks. Retries wait twice as long each time, in case votes take longer than that to arrive.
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

  /** Returns whether it is time to campaign. */
  tick(): boolean {
    if (++this.#elapsedTicks < this.#shortestTicks) return false;
    this.#timeoutTicks ??= this.#shortestTicks + this.#random.below(this.#spreadTicks);
    return this.#elapsedTicks >= this.#timeoutTicks;
  }

  /** Restarts the timer with the full election timeout. */
  awaitSilence(): void {
    this.#restart(this.#electionTicks, this.#electionTicks);
  }

  /** Restarts the timer with the short delay for a leader that is known to be gone. */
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
