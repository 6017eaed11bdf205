import type { Clock } from "../../platform/clock.ts";
import { forEachInSlices, mapInSlices, sortInSlices } from "../../primitives/slices.ts";
import { sum } from "../../primitives/sum.ts";
import { buildStats, detailsOf, type HistorySample, type Readings, type SampleGrid, type Stats } from "./stats.ts";
import { FINE_AGE_MS, TimeSeries } from "./time-series.ts";

export const MIB: number = 1024 * 1024;

const THINNING_PERIOD_MS = 30_000;
/** What every object keeps whatever the budget, since the diagnosis judges by it. */
const MIN_AGE_MS = 60_000;
/** For so long after somebody has asked for an object's samples, its history is kept before that of busier ones. */
const INTEREST_MS = 3_600_000;

export interface RecorderOptions<Source, Name extends string> {
  /** These start at zero, and never fall. */
  readonly counters?: readonly Name[];
  readonly gauges?: readonly Name[];
  /** For all series together. Without one, the sources must be few. */
  readonly budgetBytes?: number;
  read(source: Source): Readings<Name>;
}

/** The figures of an object at one moment of its history. */
export type HistoryPoint<Name extends string> = Readings<Name> & { readonly ageMs: number };

/** Keeps a time series for each object of one kind, such as channels, for as long as the object exists. */
export class Recorder<Source extends object, Name extends string> {
  readonly #clock: Pick<Clock, "nowMs">;
  readonly #options: RecorderOptions<Source, Name>;
  /** The columns of each series: first the counters, then the gauges. */
  readonly #names: readonly Name[];
  readonly #counterCount: number;
  readonly #series = new WeakMap<Source, TimeSeries>();
  readonly #requestedMs = new WeakMap<TimeSeries, number>();
  #sampledMs: number;
  #thinnedMs: number;

  constructor(clock: Pick<Clock, "nowMs">, options: RecorderOptions<Source, Name>) {
    const { counters = [], gauges = [] } = options;
    this.#clock = clock;
    this.#options = options;
    this.#names = [...counters, ...gauges];
    this.#counterCount = counters.length;
    this.#sampledMs = clock.nowMs();
    this.#thinnedMs = this.#sampledMs;
  }

  /**
   * To be called once in each sample period, with all the sources that there are. If it is known which of them have
   * `changed`, the others are read only now and then, when the series are thinned.
   */
  async sample(
    all: Iterable<Source>,
    {
      changed = all,
      visit,
    }: { changed?: Iterable<Source>; visit?: (source: Source, readings: Readings<Name>) => void } = {},
  ): Promise<void> {
    const beganMs = this.#clock.nowMs();
    const isThinning = beganMs - this.#thinnedMs >= THINNING_PERIOD_MS;
    const thinned: TimeSeries[] = [];
    await forEachInSlices(isThinning ? all : changed, (source) => {
      const readings = this.#options.read(source);
      const series = this.record(source, readings);
      visit?.(source, readings);
      if (!isThinning || series.rowCount === 1) return;
      series.thin(beganMs);
      thinned.push(series);
    });
    this.#sampledMs = beganMs;
    if (!isThinning) return;
    this.#thinnedMs = beganMs;
    await this.#keepWithinBudget(thinned, beganMs);
  }

  /** For a source whose figures arrive at a time of their own, between two samples. */
  record(source: Source, readings: Readings<Name> = this.#options.read(source)): TimeSeries {
    const series = this.#seriesOf(source, readings);
    series.record(
      this.#clock.nowMs(),
      this.#names.map((name) => readings[name]),
    );
    return series;
  }

  /** Its figures as they stand now, with their rates. Without `names`, all of them. */
  stats<Some extends Name = Name>(source: Source, grid?: SampleGrid, names?: readonly Some[]): Stats<Some> {
    const readings = this.#options.read(source);
    const rateOf = this.rates(source, readings);
    return buildStats<Some>(names ?? (this.#names as readonly Some[]), readings, (name) =>
      detailsOf(rateOf(name), grid && this.samples(source, name, grid)),
    );
  }

  /** Returns what gives the growth of each figure in a second. */
  rates(source: Source, readings: Readings<Name> = this.#options.read(source)): (name: Name) => number {
    const [series, nowMs] = [this.#seriesOf(source, readings), this.#clock.nowMs()];
    return (name) => series.rate(this.#names.indexOf(name), nowMs, readings[name]);
  }

  /** The newest first. A gauge has none from before its series began, since nobody knows what it stood at. */
  samples(source: Source, name: Name, { newestTimestamp, newestAgeMs, stepMs, count }: SampleGrid): HistorySample[] {
    const readings = this.#options.read(source);
    const [series, nowMs, column] = [this.#seriesOf(source, readings), this.#clock.nowMs(), this.#names.indexOf(name)];
    const isCounter = column < this.#counterCount;
    const samples: HistorySample[] = [];
    this.#requestedMs.set(series, nowMs);
    for (let i = 0; i < count; i++) {
      const atMs = nowMs - newestAgeMs - i * stepMs;
      if (!isCounter && atMs < series.beganMs) break;
      const sample = isCounter
        ? Math.round(series.interpolate(column, atMs, nowMs, readings[name]))
        : series.valueIn(series.rowAt(atMs), column);
      samples.push({ sample, timestamp: newestTimestamp - i * stepMs });
    }
    return samples;
  }

  /** Whether no sample of that span of time has found a change. */
  isSettled(source: Source, spanMs: number): boolean {
    const series = this.#series.get(source);
    if (!series || series.rowCount === 1) return true;
    return this.#clock.nowMs() - series.timeOf(series.rowCount - 1) > spanMs;
  }

  /** How it stood `spanMs` ago or when its series began, each change since then, and last how it stands now. */
  points(source: Source, spanMs: number): HistoryPoint<Name>[] {
    const readings = this.#options.read(source);
    const [series, nowMs] = [this.#seriesOf(source, readings), this.#clock.nowMs()];
    const points: HistoryPoint<Name>[] = [];
    for (let row = series.rowAt(nowMs - spanMs); row < series.rowCount; row++) {
      const point: Record<string, number> = { ageMs: Math.min(spanMs, nowMs - series.timeOf(row)) };
      for (const [column, name] of this.#names.entries()) point[name] = series.valueIn(row, column);
      points.push(point as HistoryPoint<Name>);
    }
    points.push({ ageMs: 0, ...readings });
    return points;
  }

  /** A source that the last sample did not find is newer than that, so its counters stood at zero then. */
  #seriesOf(source: Source, readings: Readings<Name>): TimeSeries {
    let series = this.#series.get(source);
    if (!series) {
      const first = this.#names.map((name, column) => (column < this.#counterCount ? 0 : readings[name]));
      series = new TimeSeries(this.#sampledMs, first);
      this.#series.set(source, series);
    }
    series.confirm(this.#sampledMs);
    return series;
  }

  /** Those that were asked for keep their history first, and then the busiest. */
  async #keepWithinBudget(all: readonly TimeSeries[], nowMs: number): Promise<void> {
    let roomBytes = this.#options.budgetBytes ?? Number.POSITIVE_INFINITY;
    if (sum(all, ({ bytes }) => bytes) <= roomBytes) return;
    const rated = await mapInSlices(all, (series) => ({
      series,
      interest: Number(nowMs - (this.#requestedMs.get(series) ?? Number.NEGATIVE_INFINITY) < INTEREST_MS),
      activity: this.#activityOf(series, nowMs),
    }));
    const ranked = await sortInSlices(rated, (a, b) => b.interest - a.interest || b.activity - a.activity);
    await forEachInSlices(ranked, ({ series }) => {
      if (series.bytes <= roomBytes) roomBytes -= series.bytes;
      else series.forgetBefore(nowMs - MIN_AGE_MS);
    });
  }

  /** What its counters have lately gained, and what its gauges stand at. */
  #activityOf(series: TimeSeries, nowMs: number): number {
    const [earlier, last] = [series.rowAt(nowMs - FINE_AGE_MS), series.rowCount - 1];
    return sum(
      this.#names.keys(),
      (column) => series.valueIn(last, column) - (column < this.#counterCount ? series.valueIn(earlier, column) : 0),
    );
  }
}
