import { counted } from "../../admin/diagnosis/figures.ts";
import { renderChart } from "./chart.ts";
import type { Percentiles } from "./latency.ts";
import type { Speed } from "./meter.ts";
import type { LoadPlan } from "./plan.ts";
import { figure } from "./report.ts";

/** The sweeps, by the name of the flag whose value each varies. */
export const SWEEPS = {
  confirm: { field: "inFlight", title: "In-flight limit", values: [1, 3, 10, 30, 100, 300, 1000, 3000, 10_000] },
  qos: { field: "prefetch", title: "Prefetch", values: [1, 3, 10, 30, 100, 300, 1000, 3000] },
  "multi-ack-every": { field: "ackEvery", title: "Ack interval", values: [1, 3, 10, 30, 100, 300, 1000] },
} as const satisfies Record<string, { field: keyof LoadPlan; title: string; values: readonly number[] }>;

export type SweptOption = keyof typeof SWEEPS;

export interface SweepStep extends Speed {
  readonly value: number;
  readonly broker: string;
  readonly plan: LoadPlan;
}

const GOOD_SHARE_OF_BEST = 0.95;

export function planWith(plan: LoadPlan, option: SweptOption, value: number): LoadPlan {
  return { ...plan, [SWEEPS[option].field]: value };
}

/** The rate of deliveries or, in a run without consumers, of what the broker took. */
export function throughput(step: SweepStep): number {
  return step.plan.consumers > 0 ? step.consumedPerSecond : step.confirmedPerSecond;
}

/** The latency that the swept option bears on. */
export function sweptLatencyMs(option: SweptOption, speed: Speed): Percentiles | null {
  return option === "confirm" ? speed.confirmLatencyMs : speed.deliveryLatencyMs;
}

/** Of steps in ascending order, the first within 5% of the best rate. Undefined if nothing got through. */
export function recommend(steps: readonly SweepStep[]): SweepStep | undefined {
  const best = Math.max(...steps.map(throughput));
  return best > 0 ? steps.find((step) => throughput(step) >= GOOD_SHARE_OF_BEST * best) : undefined;
}

export function recommendationText(option: SweptOption, steps: readonly SweepStep[]): string {
  const chosen = recommend(steps);
  if (chosen === undefined) return "No message got through, so there is no value to recommend.";
  const rates = `${figure(throughput(chosen))}/s against ${figure(Math.max(...steps.map(throughput)))}/s`;
  const caveat = chosen === steps.at(-1) ? " It is also the largest tried, so a larger one may be faster." : "";
  return `--${option} ${chosen.value} is the smallest value within 5% of the best rate (${rates}).${caveat}`;
}

export function sweepChart(option: SweptOption, steps: readonly [SweepStep, ...SweepStep[]]): string {
  const { title } = SWEEPS[option];
  const [{ broker, plan }] = steps;
  const chosen = recommend(steps);
  const clients = `${counted(plan.producers, "producer")}, ${counted(plan.consumers, "consumer")}`;
  const latencies = (["p50", "p99"] as const).map((name) => ({
    name,
    values: steps.map((step) => sweptLatencyMs(option, step)?.[name] ?? null),
  }));
  return renderChart({
    title: `${title}: throughput and latency`,
    subtitle: `${broker}; ${clients}, ${plan.queueType} queue, ${figure(plan.sizeBytes)} bytes`,
    xTitle: title,
    xs: steps.map(({ value }) => value),
    isLogarithmic: true,
    mark: chosen && { x: chosen.value, label: "the smallest within 5% of the best rate" },
    panels: [
      { title: "Messages a second", series: [{ name: "rate", values: steps.map(throughput) }] },
      {
        title: `${option === "confirm" ? "Confirm" : "Delivery"} latency in ms`,
        isLogarithmic: true,
        series: latencies,
      },
    ],
  });
}
