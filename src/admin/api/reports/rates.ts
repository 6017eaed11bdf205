import type { Clock } from "../../../platform/clock.ts";

/** A rate is measured from the sample before the last until now, which is one to two periods. */
export const SAMPLE_PERIOD_MS = 2500;

export type Totals<Name extends string> = Readonly<Record<Name, number>>;

/** RabbitMQ's form: `publish` is a total, and `publish_details.rate` is how much it grows in a second. */
export type Stats<Name extends string> = Totals<Name> & Readonly<Record<`${Name}_details`, { rate: number }>>;

interface Sample<Name extends string> {
  readonly atMs: number;
  readonly totals: WeakMap<object, Totals<Name>>;
}

/** Turns counters into rates. A source that a sample lacks is newer than it, and so stood at zero. */
export class Rates<Source extends object, Name extends string> {
  readonly #clock: Clock;
  readonly #totalsOf: (source: Source) => Totals<Name>;
  #older: Sample<Name>;
  #newer: Sample<Name>;

  constructor(clock: Clock, totalsOf: (source: Source) => Totals<Name>) {
    this.#clock = clock;
    this.#totalsOf = totalsOf;
    this.#newer = { atMs: clock.nowMs(), totals: new WeakMap() };
    this.#older = this.#newer;
  }

  sample(sources: Iterable<Source>): void {
    this.#older = this.#newer;
    this.#newer = { atMs: this.#clock.nowMs(), totals: new WeakMap() };
    for (const source of sources) this.#newer.totals.set(source, this.#totalsOf(source));
  }

  of(source: Source): Stats<Name> {
    const before = this.#older.totals.get(source);
    const seconds = Math.max(SAMPLE_PERIOD_MS, this.#clock.nowMs() - this.#older.atMs) / 1000;
    const stats: Record<string, unknown> = {};
    for (const [name, total] of Object.entries<number>(this.#totalsOf(source))) {
      stats[name] = total;
      stats[`${name}_details`] = { rate: rounded((total - (before?.[name as Name] ?? 0)) / seconds) };
    }
    return stats as Stats<Name>;
  }
}

export function addStats<Name extends string>(all: readonly Stats<Name>[]): Stats<Name> {
  const sums: Record<string, number | { rate: number }> = {};
  for (const [name, value] of all.flatMap((stats) => Object.entries<number | { rate: number }>(stats))) {
    const sum = sums[name];
    sums[name] =
      typeof value === "number"
        ? value + ((sum as number | undefined) ?? 0)
        : { rate: rounded(value.rate + ((sum as typeof value | undefined)?.rate ?? 0)) };
  }
  return sums as Stats<Name>;
}

function rounded(rate: number): number {
  return Math.round(rate * 10) / 10;
}
