import { Counter, Gauge, type Metric, Registry } from "prom-client";
import { Histogram } from "../../primitives/histogram.ts";

export type Labels = Record<string, string>;
/** One value, or one for each set of labels. */
export type Samples = number | Iterable<readonly [Labels, number]>;

/** Metrics that read the broker's plain fields when they are scraped, so the path of a message never calls prom-client. */
export class MetricSet {
  readonly registry = new Registry();
  readonly #rename: (name: string) => string | undefined;

  /** `rename` returns the name under which a metric is served, or nothing to leave it out. */
  constructor(rename: (name: string) => string | undefined = (name) => name) {
    this.#rename = rename;
  }

  gauge(given: string, help: string, labelNames: string[], read: () => Samples): void {
    const name = this.#rename(given);
    if (!name) return;
    const gauge: Gauge = new Gauge({
      name,
      help,
      labelNames,
      registers: [this.registry],
      collect(): void {
        gauge.reset();
        for (const [labels, value] of listed(read())) gauge.set(labels, value);
      },
    });
  }

  counter(given: string, help: string, labelNames: string[], read: () => Samples): void {
    const name = this.#rename(given);
    if (!name) return;
    const counter: Counter = new Counter({
      name,
      help,
      labelNames,
      registers: [this.registry],
      collect(): void {
        counter.reset();
        for (const [labels, value] of listed(read())) counter.inc(labels, value);
      },
    });
  }

  /** prom-client's own histogram can only be told of observations one by one, so this stands in for it. */
  histogram(name: string, help: string, given: Histogram | readonly (readonly [Labels, Histogram])[]): void {
    const valuesOf = ([labels, histogram]: readonly [Labels, Histogram]): object[] => {
      let count = 0;
      const buckets = [...histogram.counts].map((inBucket, i) => {
        count += inBucket;
        return { metricName: `${name}_bucket`, labels: { ...labels, le: histogram.bounds[i] ?? "+Inf" }, value: count };
      });
      const totals = [
        { metricName: `${name}_sum`, labels, value: histogram.sum },
        { metricName: `${name}_count`, labels, value: count },
      ];
      return [...buckets, ...totals];
    };
    const get = (): object => {
      const values = given instanceof Histogram ? valuesOf([{}, given]) : given.flatMap(valuesOf);
      return { name, help, type: "histogram", values };
    };
    this.registry.registerMetric({ name, get } as unknown as Metric);
  }
}

export function byLabel(label: string, counts: Readonly<Record<string, number>>): [Labels, number][] {
  return Object.entries(counts).map(([value, count]) => [{ [label]: value }, count]);
}

function listed(samples: Samples): Iterable<readonly [Labels, number]> {
  return typeof samples === "number" ? [[{}, samples]] : samples;
}
