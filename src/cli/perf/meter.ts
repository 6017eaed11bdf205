import { sum } from "../../primitives/sum.ts";
import { Latencies, type Percentiles } from "./latency.ts";
import type { LoadCounters, LoadCounts } from "./load/counters.ts";

/** Null where no message was measured. */
export interface Speed {
  readonly publishedPerSecond: number;
  readonly confirmedPerSecond: number;
  readonly consumedPerSecond: number;
  readonly deliveryLatencyMs: Percentiles | null;
  readonly confirmLatencyMs: Percentiles | null;
}

/** About one second of a run. */
export interface LoadSample extends Speed {
  /** When the sample ends, counted from the start of the run. */
  readonly atSeconds: number;
  readonly isWarmup: boolean;
  readonly blockedConnections: number;
}

export interface Measurement extends Speed {
  readonly measuredSeconds: number;
  /** The deliveries of the slowest second, over those of the mean second. */
  readonly worstSecond: number | null;
  /** Jain's index over the producers' delivered messages: 1 if all had equal shares, 1/n if one had all. */
  readonly fairness: number | null;
  readonly blockedSeconds: number;
  readonly samples: readonly LoadSample[];
}

interface CountsAtTime {
  readonly atMs: number;
  readonly counts: LoadCounts;
  readonly deliveredByProducer: readonly number[];
}

/** Turns a run's counters into samples and a measurement. */
export class Meter {
  readonly #counters: LoadCounters;
  readonly #startMs: number;
  readonly #samples: LoadSample[] = [];
  readonly #deliveryLatencies = new Latencies();
  readonly #confirmLatencies = new Latencies();
  #first: CountsAtTime;
  #previous: CountsAtTime;
  #last: CountsAtTime | undefined;

  constructor(counters: LoadCounters) {
    this.#counters = counters;
    this.#startMs = performance.now();
    this.#first = this.#read(this.#startMs);
    this.#previous = this.#first;
  }

  sample(isWarmup: boolean, blockedConnections: number): LoadSample {
    const now = this.#read(performance.now());
    const sample = {
      atSeconds: Math.round(now.atMs - this.#startMs) / 1000,
      isWarmup,
      ...speed(this.#previous, now, this.#counters.deliveryLatencies, this.#counters.confirmLatencies),
      blockedConnections,
    };
    this.#samples.push(sample);
    this.#previous = now;
    if (isWarmup) this.#first = now;
    this.#moveLatencies(!isWarmup);
    return sample;
  }

  /** Ends the time over which rates are taken. Latencies still count, or the slowest messages would be left out. */
  stop(atMs: number): void {
    this.#last ??= this.#read(atMs);
  }

  measurement(): Measurement {
    this.#moveLatencies(true);
    const first = this.#first;
    const last = this.#last ?? this.#previous;
    const measured = this.#samples.filter(({ isWarmup }) => !isWarmup);
    const overall = speed(first, last, this.#deliveryLatencies, this.#confirmLatencies);
    const rates = measured.map(({ consumedPerSecond }) => consumedPerSecond);
    const shares = last.deliveredByProducer.map((count, i) => count - (first.deliveredByProducer[i] as number));
    const slowest = rates.reduce((least, rate) => Math.min(least, rate), Number.POSITIVE_INFINITY);
    return {
      measuredSeconds: Math.max(0, Math.round(last.atMs - first.atMs)) / 1000,
      ...overall,
      worstSecond: ratio(slowest * rates.length, sum(rates, Number)),
      fairness: ratio(sum(shares, Number) ** 2, shares.length * sum(shares, (share) => share ** 2)),
      blockedSeconds: measured.filter(({ blockedConnections }) => blockedConnections > 0).length,
      samples: this.#samples,
    };
  }

  #read(atMs: number): CountsAtTime {
    const { counts, records } = this.#counters;
    return { atMs, counts: { ...counts }, deliveredByProducer: records.map(({ delivered }) => delivered) };
  }

  #moveLatencies(areKept: boolean): void {
    const { deliveryLatencies, confirmLatencies } = this.#counters;
    if (areKept) {
      this.#deliveryLatencies.add(deliveryLatencies);
      this.#confirmLatencies.add(confirmLatencies);
    }
    deliveryLatencies.clear();
    confirmLatencies.clear();
  }
}

function speed(from: CountsAtTime, to: CountsAtTime, deliveries: Latencies, confirms: Latencies): Speed {
  const perSecond = (name: keyof LoadCounts): number =>
    Math.round(((to.counts[name] - from.counts[name]) * 10_000) / Math.max(1, to.atMs - from.atMs)) / 10;
  return {
    publishedPerSecond: perSecond("published"),
    confirmedPerSecond: perSecond("confirmed"),
    consumedPerSecond: perSecond("consumed"),
    deliveryLatencyMs: deliveries.percentilesMs(),
    confirmLatencyMs: confirms.percentilesMs(),
  };
}

function ratio(part: number, whole: number): number | null {
  return whole > 0 ? Math.round((part / whole) * 1000) / 1000 : null;
}
