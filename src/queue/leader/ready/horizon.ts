import type { Clock } from "../../../platform/clock.ts";
import { Fifo } from "../../../primitives/fifo.ts";
import type { Journal } from "../journal.ts";

const MIN_LEAD = 32;
const MAX_LEAD = 65_536;
/** The *lead* is how many ids the horizon is ahead of the deliveries. It halves if it lasts longer than this. */
const AMPLE_MS = 200;
/** The lead doubles if it lasts less than this, since each move is a write. */
const SCANT_MS = 40;

/**
 * Keeps a logged mark ahead of the deliveries: no message at or above it has been delivered. After a crash or an
 * election, all that lies below is flagged as redelivered, so no delivery needs a write of its own. The messages
 * between the last delivery and the mark are flagged needlessly, so the mark is only as far ahead as the rate needs.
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
  #withheldIds: Fifo<number> | undefined;

  constructor(journal: Journal, clock: Clock, id: number) {
    this.#journal = journal;
    this.#clock = clock;
    this.#durableId = id;
    this.#askedId = id;
  }

  /** Whether a message may be delivered for the first time, which is so once the durable horizon is above it. */
  allows(id: number): boolean {
    if (id < this.#durableId) return id < (this.#withheldIds?.first ?? Number.POSITIVE_INFINITY);
    this.#hasStalled = true;
    return false;
  }

  /** Allows no first delivery from `id` on, wherever the horizon is, until the matching `endWithholding`. Ids must rise. */
  withhold(id: number): void {
    this.#withheldIds ??= new Fifo();
    this.#withheldIds.push(id);
  }

  /** Ends the oldest `withhold`. */
  endWithholding(): void {
    this.#withheldIds?.shift();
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

  /** Logs the horizon again where it is, for a leader that needs a commit to prove that it still leads. */
  restate(done: () => void): void {
    this.#journal.write({ kind: "horizon", id: this.#askedId }, undefined, done);
  }

  /** Moves the horizon back to the next fresh message, when nobody is left to deliver to. */
  retreatTo(freshId: number): void {
    if (freshId >= this.#askedId) return;
    this.#retreats++;
    this.#askedId = freshId;
    this.#durableId = Math.min(this.#durableId, freshId);
    this.#lead = MIN_LEAD;
    this.#journal.write({ kind: "horizon", id: freshId }, undefined, () => {});
  }
}
