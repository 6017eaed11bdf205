import type { Clock, Timer } from "../../platform/clock.ts";
import { SlicedLoops } from "../../primitives/scheduling/sliced-loops.ts";

export const RAFT_TICK_MS = 50;

export interface Ticked {
  tick(): void;
}

/** One timer for all groups that are awake, and none while all sleep. A stall of this node adds no ticks. */
export class Ticker {
  readonly #clock: Clock;
  readonly #awake = new Set<Ticked>();
  readonly #loops: SlicedLoops;
  #timer: Timer | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
    this.#loops = new SlicedLoops(clock);
  }

  get awakeCount(): number {
    return this.#awake.size;
  }

  set(group: Ticked, isAwake: boolean): void {
    if (isAwake) {
      this.#awake.add(group);
      this.#timer ??= this.#clock.every(RAFT_TICK_MS, () => this.#tick());
    } else if (this.#awake.delete(group) && this.#awake.size === 0) {
      this.#timer?.cancel();
      this.#timer = undefined;
    }
  }

  #tick(): void {
    if (this.#loops.isIdle) this.#loops.add(this.#awake.values(), (group) => group.tick());
  }
}
