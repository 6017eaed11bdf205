import type { Clock } from "../platform/clock.ts";
import { Fifo } from "./fifo.ts";
import { Gather } from "./gather.ts";

/** How long readers may run before timers, the disk and the outboxes get the event loop back. */
const SLICE_MS = 2;

/** Hands out turns to read, one at a time and round robin, with light senders first. */
export class ReadScheduler {
  readonly #clock: Clock;
  readonly #nextSlice: Gather;
  readonly #light = new Fifo<() => void>();
  readonly #heavy = new Fifo<() => void>();
  #sliceEndMs: number | undefined;
  #isTurnTaken = false;

  constructor(clock: Clock) {
    this.#clock = clock;
    this.#nextSlice = Gather.untilLoopTurns(clock, () => {
      this.#sliceEndMs = undefined;
      // Each slice opens with a heavy sender, so that a crowd of light ones cannot starve them.
      this.#grant(this.#heavy, this.#light);
    });
  }

  /** Resolves when it is the caller's turn, which it must end with `endTurn` before it waits for anything. */
  turn(isLight: boolean): Promise<void> {
    return new Promise((begin) => {
      (isLight ? this.#light : this.#heavy).push(begin);
      this.#grant(this.#light, this.#heavy);
    });
  }

  endTurn(): void {
    this.#isTurnTaken = false;
    this.#grant(this.#light, this.#heavy);
  }

  #grant(first: Fifo<() => void>, second: Fifo<() => void>): void {
    if (this.#isTurnTaken || first.length + second.length === 0) return;
    this.#nextSlice.request();
    const nowMs = this.#clock.nowMs();
    this.#sliceEndMs ??= nowMs + SLICE_MS;
    if (nowMs >= this.#sliceEndMs) return;
    this.#isTurnTaken = true;
    (first.shift() ?? second.shift())?.();
  }
}

const HALF_LIFE_MS = 500;
const LIGHT_BYTES = 16 * 1024;

/** How much one connection has published lately. */
export class Appetite {
  readonly #clock: Clock;
  #bytes = 0;
  #asOfMs = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get isLight(): boolean {
    const nowMs = this.#clock.nowMs();
    this.#bytes *= 0.5 ** ((nowMs - this.#asOfMs) / HALF_LIFE_MS);
    this.#asOfMs = nowMs;
    return this.#bytes < LIGHT_BYTES;
  }

  add(bytes: number): void {
    this.#bytes += bytes;
  }
}
