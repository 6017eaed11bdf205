import type { Clock } from "../../platform/clock.ts";
import { Deadline } from "../../primitives/scheduling/deadline.ts";

const BURST_MS = 1000;
/** A rate that holds a queue refuses a delivery at least once a second. After a longer gap it has not held it throughout. */
const MAX_GAP_MS = 2000;

/** Keeps a queue to its `x-delivery-rate`, with a token bucket that has room for a second's worth of deliveries. */
export class DeliveryRate {
  readonly #clock: Clock;
  readonly #nextToken: Deadline;
  #perSecond = 0;
  #tokens = 0;
  #filledAtMs: number;
  #holdingSinceMs = 0;
  #refusedAtMs = Number.NEGATIVE_INFINITY;

  /** The bucket was empty at `emptyAtMs`. `refilled` is called when a delivery that was refused may be made. */
  constructor(clock: Clock, emptyAtMs: number, refilled: () => void) {
    this.#clock = clock;
    this.#filledAtMs = emptyAtMs;
    this.#nextToken = new Deadline(clock, refilled);
  }

  /** For how long consumers with room have had to wait for the rate. Undefined if they do not now. */
  get holdingMs(): number | undefined {
    const nowMs = this.#clock.nowMs();
    return nowMs - this.#refusedAtMs > MAX_GAP_MS ? undefined : nowMs - this.#holdingSinceMs;
  }

  /** Brings the bucket up to date, and returns how many deliveries may be made now. */
  refill(perSecond: number): number {
    const nowMs = this.#clock.nowMs();
    const gained = (Math.min(nowMs - this.#filledAtMs, BURST_MS) * perSecond) / 1000;
    this.#tokens = Math.min(this.#tokens + gained, perSecond);
    this.#filledAtMs = nowMs;
    this.#perSecond = perSecond;
    return Math.floor(this.#tokens);
  }

  /** Whether a delivery may be made, as of the last `refill`. If not, `refilled` follows, unless the rate is 0. */
  allows(): boolean {
    if (this.#tokens >= 1) return true;
    const nowMs = this.#clock.nowMs();
    if (nowMs - this.#refusedAtMs > MAX_GAP_MS) this.#holdingSinceMs = nowMs;
    this.#refusedAtMs = nowMs;
    this.#nextToken.setIn((1000 * (1 - this.#tokens)) / this.#perSecond);
    return false;
  }

  spend(): void {
    this.#tokens--;
  }

  stop(): void {
    this.#nextToken.clear();
  }
}
