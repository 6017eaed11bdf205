import type { Clock } from "../../../platform/clock.ts";
import { forEachInSlices } from "../../../primitives/slices.ts";

/** A rate is measured from the sample before the last until now, which is one to two periods. */
export const SAMPLE_PERIOD_MS = 2500;

export type Readings<Name extends string> = Readonly<Record<Name, number>>;

/** RabbitMQ's form: `publish` is a total, and `publish_details.rate` is how much it grows in a second. */
export type Stats<Name extends string> = Readings<Name> & Readonly<Record<`${Name}_details`, { rate: number }>>;

interface TimedReadings<Name extends string> {
  readonly atMs: number;
  readonly totals: Readings<Name>;
}

interface SampleRound<Name extends string> {
  readonly beganMs: number;
  readonly readings: WeakMap<object, TimedReadings<Name>>;
}

/** Turns figures into rates. A source that a sample lacks is newer than it: its counters stood at zero then. */
export class Rates<Source extends object, Name extends string> {
  readonly #clock: Clock;
  readonly #totalsOf: (source: Source) => Readings<Name>;
  readonly #kind: "counters" | "gauges";
  #older: SampleRound<Name>;
  #newer: SampleRound<Name>;

  constructor(clock: Clock, totalsOf: (source: Source) => Readings<Name>, kind: "counters" | "gauges" = "counters") {
    this.#clock = clock;
    this.#totalsOf = totalsOf;
    this.#kind = kind;
    this.#newer = { beganMs: clock.nowMs(), readings: new WeakMap() };
    this.#older = this.#newer;
  }

  async sample(sources: Iterable<Source>): Promise<void> {
    const sample: SampleRound<Name> = { beganMs: this.#clock.nowMs(), readings: new WeakMap() };
    await forEachInSlices(sources, (source) =>
      sample.readings.set(source, { atMs: this.#clock.nowMs(), totals: this.#totalsOf(source) }),
    );
    this.#older = this.#newer;
    this.#newer = sample;
  }

  of(source: Source): Stats<Name> {
    const before = this.#older.readings.get(source);
    const seconds = Math.max(SAMPLE_PERIOD_MS, this.#clock.nowMs() - (before?.atMs ?? this.#older.beganMs)) / 1000;
    const stats: Record<string, unknown> = {};
    for (const [name, total] of Object.entries<number>(this.#totalsOf(source))) {
      const earlier = before?.totals[name as Name] ?? (this.#kind === "counters" ? 0 : total);
      stats[name] = total;
      stats[`${name}_details`] = { rate: rounded((total - earlier) / seconds) };
    }
    return stats as Stats<Name>;
  }
}

/** The same totals, as of a source that has stopped. */
export function atRest<Name extends string>(stats: Stats<Name>): Stats<Name> {
  const entries = Object.entries(stats).map(([name, value]) => [name, typeof value === "number" ? value : { rate: 0 }]);
  return Object.fromEntries(entries);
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

export function rounded(rate: number): number {
  return Math.round(rate * 10) / 10;
}
