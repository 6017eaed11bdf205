const CLEAR_BELOW = 0.95;
const CLEAR_AFTER_MS = 5000;

/**
 * Decides an alarm from readings of pressure, where 1 is the limit. It clears well below the limit, so that it does
 * not flap, or after a while just below it, so that it cannot stick.
 */
export class Watermark {
  #isRaised = false;
  #lastOverMs = 0;

  get isRaised(): boolean {
    return this.#isRaised;
  }

  observe(pressure: number, nowMs: number): void {
    if (pressure > 1) {
      this.#isRaised = true;
      this.#lastOverMs = nowMs;
    } else if (pressure < CLEAR_BELOW || nowMs - this.#lastOverMs >= CLEAR_AFTER_MS) {
      this.#isRaised = false;
    }
  }
}
