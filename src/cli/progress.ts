import { tell } from "./terminal.ts";

const PERIOD_MS = 2000;

/** Tells the progress of long work on stderr: nothing at first, and then at most one line for each period. */
export class ProgressTeller {
  #toldAtMs = performance.now();
  #told: string | undefined;

  update(text: string): void {
    if (text === this.#told || performance.now() - this.#toldAtMs < PERIOD_MS) return;
    this.#toldAtMs = performance.now();
    this.#told = text;
    tell(text);
  }

  /** `share` goes from 0 to 1. */
  updateShare(step: string, share: number): void {
    this.update(`${step}: ${Math.floor(100 * share)}%`);
  }
}
