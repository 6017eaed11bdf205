import type { Clock } from "../platform/clock.ts";

export const GATES = [
  "credit",
  "soft_limit",
  "budget",
  "mailbox",
  "outbox",
  "memory_alarm",
  "disk_alarm",
  "lease",
] as const;
export type Gate = (typeof GATES)[number];

/**
 * Why a connection, channel or queue is held: the gate, and whose doing it is, such as `queue 'orders' in vhost '/'`.
 */
export interface Cause {
  readonly gate: Gate;
  readonly account: string;
}

export function isAlarm(cause: Pick<Cause, "gate"> | undefined): boolean {
  return cause?.gate === "memory_alarm" || cause?.gate === "disk_alarm";
}

const FLOW_STATE_MS = 1000;

/** The time for which each gate has held one kind of party, such as connections, summed over all of them. */
export class HoldTotals {
  readonly clock: Clock;
  readonly #endedMs = new Map<Gate, number>();
  readonly #running = new Set<Holds>();

  constructor(clock: Clock) {
    this.clock = clock;
  }

  heldMs(gate: Gate): number {
    let totalMs = this.#endedMs.get(gate) ?? 0;
    for (const holds of this.#running) if (holds.current?.gate === gate) totalMs += holds.currentMs;
    return totalMs;
  }

  began(holds: Holds): void {
    this.#running.add(holds);
  }

  ended(holds: Holds, gate: Gate, durationMs: number): void {
    this.#running.delete(holds);
    this.#endedMs.set(gate, (this.#endedMs.get(gate) ?? 0) + durationMs);
  }
}

/** What holds, or lately held, one connection, channel or queue. */
export class Holds {
  readonly #totals: HoldTotals;
  #cause: Cause | undefined;
  #isHeld = false;
  #changedAtMs = 0;
  #earlierMs = 0;

  constructor(totals: HoldTotals) {
    this.#totals = totals;
  }

  get current(): Cause | undefined {
    return this.#isHeld ? this.#cause : undefined;
  }

  get currentMs(): number {
    return this.#isHeld ? this.#sinceChangeMs() : 0;
  }

  /** The cause of any hold in the last second. A party that has one is shown in state `flow`. */
  get recent(): Cause | undefined {
    return this.#isHeld || this.#sinceChangeMs() < FLOW_STATE_MS ? this.#cause : undefined;
  }

  /** How long the recent cause has held, over all its holds that came within a second of each other. */
  get recentMs(): number {
    return this.#earlierMs + this.currentMs;
  }

  /** Records what holds the party from now on, or that nothing does. */
  set(cause: Cause | undefined): void {
    if (isSame(cause, this.current)) return;
    if (this.current) {
      const durationMs = this.currentMs;
      this.#totals.ended(this, this.current.gate, durationMs);
      this.#earlierMs += durationMs;
    }
    if (cause) {
      if (!isSame(cause, this.recent)) this.#earlierMs = 0;
      this.#cause = cause;
      this.#totals.began(this);
    }
    this.#isHeld = cause !== undefined;
    this.#changedAtMs = this.#totals.clock.nowMs();
  }

  #sinceChangeMs(): number {
    return this.#totals.clock.nowMs() - this.#changedAtMs;
  }
}

function isSame(a: Cause | undefined, b: Cause | undefined): boolean {
  return a?.gate === b?.gate && a?.account === b?.account;
}
