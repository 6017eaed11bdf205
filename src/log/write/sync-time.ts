import type { Clock } from "../../platform/clock.ts";

/** The average forgets what lies behind about this much time of syncing, or ten syncs. */
const MEMORY_MS = 200;
const MIN_WEIGHT = 0.1;
const IDLE_AFTER_MS = 3000;

/** How long the disk takes these days, which a histogram since the start cannot tell. */
export class SyncTime {
  readonly #clock: Clock;
  #averageMs = 0;
  #beganMs: number | undefined;
  #endedMs = Number.NEGATIVE_INFINITY;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** A sync that hangs counts while it does. An idle log has no figure. */
  get recentMs(): number | undefined {
    const nowMs = this.#clock.nowMs();
    const averageMs = nowMs - this.#endedMs < IDLE_AFTER_MS ? this.#averageMs : undefined;
    return this.#beganMs === undefined ? averageMs : Math.max(averageMs ?? 0, nowMs - this.#beganMs);
  }

  begin(): void {
    this.#beganMs = this.#clock.nowMs();
  }

  end(): void {
    const nowMs = this.#clock.nowMs();
    const tookMs = nowMs - (this.#beganMs ?? nowMs);
    const weight = nowMs - this.#endedMs < IDLE_AFTER_MS ? Math.min(1, MIN_WEIGHT + tookMs / MEMORY_MS) : 1;
    this.#averageMs += weight * (tookMs - this.#averageMs);
    this.#beganMs = undefined;
    this.#endedMs = nowMs;
  }
}
