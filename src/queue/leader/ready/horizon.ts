import type { Clock } from "../../../platform/clock.ts";
import type { Journal } from "../journal.ts";

const MIN_LEAD = 32;
const MAX_LEAD = 65_536;
/** A lead that lasts longer than this is more than the consumers need. */
const AMPLE_MS = 200;
/** One that lasts less than this costs too many writes. */
const SCANT_MS = 40;

/**
 * Keeps a durable mark ahead of the deliveries, so that after a crash all that may have been delivered is flagged as
 * redelivered, without a write for each delivery. The lead is what gets flagged needlessly, so it follows the demand.
 */
export class Horizon {
  readonly #journal: Journal;
  readonly #clock: Clock;
  #durableId: number;
  #askedId: number;
  #askedAtMs = 0;
  #retreats = 0;
  #lead = MIN_LEAD;
  #hasStalled = false;

  constructor(journal: Journal, clock: Clock, id: number) {
    this.#journal = journal;
    this.#clock = clock;
    this.#durableId = id;
    this.#askedId = id;
  }

  /** Whether a fresh message may be delivered. */
  allows(id: number): boolean {
    if (id < this.#durableId) return true;
    this.#hasStalled = true;
    return false;
  }

  /** Moves on once `freshId` has used up half of the lead, and calls `moved` when that is durable. */
  keepAheadOf(freshId: number, moved: () => void): void {
    if (freshId + this.#lead / 2 < this.#askedId) return;
    const nowMs = this.#clock.nowMs();
    if (this.#hasStalled || nowMs - this.#askedAtMs < SCANT_MS) this.#lead = Math.min(2 * this.#lead, MAX_LEAD);
    else if (nowMs - this.#askedAtMs > AMPLE_MS) this.#lead = Math.max(this.#lead / 2, MIN_LEAD);
    this.#hasStalled = false;
    this.#askedAtMs = nowMs;
    const id = Math.max(freshId + this.#lead, this.#askedId);
    const retreats = this.#retreats;
    this.#askedId = id;
    this.#journal.write({ kind: "horizon", id }, undefined, () => {
      if (retreats === this.#retreats) this.#durableId = id;
      moved();
    });
  }

  /** Writes the horizon where it is, for the sake of the commit. */
  restate(done: () => void): void {
    this.#journal.write({ kind: "horizon", id: this.#askedId }, undefined, done);
  }

  /** Gives up the lead, when nobody is left to deliver to. */
  retreatTo(freshId: number): void {
    if (freshId >= this.#askedId) return;
    this.#retreats++;
    this.#askedId = freshId;
    this.#durableId = Math.min(this.#durableId, freshId);
    this.#lead = MIN_LEAD;
    this.#journal.write({ kind: "horizon", id: freshId }, undefined, () => {});
  }
}
