import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { counted } from "../src/admin/diagnosis/figures.ts";
import { type Panel, renderChart } from "../src/cli/perf/chart.ts";
import type { LoadSample } from "../src/cli/perf/meter.ts";
import { describePlan, figure } from "../src/cli/perf/report.ts";
import type { Summary } from "../src/cli/perf/run.ts";
import { recommendationText, SWEEPS, type SweptOption, sweepChart, sweptLatencyMs } from "../src/cli/perf/sweep.ts";
import { BROKERS } from "./cluster.ts";
import type { Figures } from "./figures.ts";
import type { Result } from "./measure.ts";
import { fillRegions, table } from "./regions.ts";
import { BYSTANDER, SCENARIOS, STRATEGIES, TUNING } from "./scenarios.ts";

type Pair = readonly [rabbitmq: Result | undefined, weir: Result | undefined];

/** Writes a chart's file, and returns the Markdown that shows it. */
type AddChart = (name: string, description: string, svg: string) => string;

export function writePages(figures: Figures, docsDirectory: string): void {
  mkdirSync(join(docsDirectory, "charts"), { recursive: true });
  const addChart: AddChart = (name, description, svg) => {
    writeFileSync(join(docsDirectory, "charts", `${name}.svg`), svg);
    return `![${description}](charts/${name}.svg)`;
  };
  const options = Object.keys(SWEEPS) as SweptOption[];
  const storm = pairOf(figures, "storm");
  const regions = {
    throughput: throughputTable(figures),
    cpu: cpuTable(figures),
    fleet: loadTable(pairOf(figures, "fleet")),
    storm: loadTable(storm),
    "storm-chart": stormChart(storm, addChart),
    scenarios: scenarioTable(figures),
    bystander: `The bystander: ${describePlan(BYSTANDER)}.`,
    machine: machineTable(figures),
    "tuning-load": `Each run changes one thing of this load: ${describePlan(TUNING)}.`,
    strategies: strategyTable(figures),
    ...Object.fromEntries(options.map((option) => [option, sweepSection(figures, option, addChart)])),
  };
  for (const page of ["performance.md", "tuning.md"].map((name) => join(docsDirectory, name))) {
    writeFileSync(page, fillRegions(readFileSync(page, "utf8"), regions));
  }
}

function pairOf({ results }: Figures, scenario: string): Pair {
  return [results[`${scenario}/RabbitMQ`], results[`${scenario}/Weir`]];
}

function throughputTable(figures: Figures): string | undefined {
  const rows = SCENARIOS.flatMap(({ name }) => {
    const pair = pairOf(figures, name);
    const [theirs, ours] = pair.map((result) => result?.consumedPerSecond);
    const ratio = theirs && ours ? `${figure(ours / theirs)}×` : "-";
    const latencies = pair.map((result) => figure(result?.confirmLatencyMs?.p99));
    return pair.some(Boolean) ? [[`\`${name}\``, figure(theirs), figure(ours), ratio, ...latencies]] : [];
  });
  const latencyHead = BROKERS.map((broker) => `${broker} confirm p99, ms`);
  return table(["Scenario", ...BROKERS.map((broker) => `${broker}, messages/s`), "Ratio", ...latencyHead], rows);
}

function cpuTable(figures: Figures): string | undefined {
  const rows = SCENARIOS.flatMap(({ name }) => {
    const [theirs, ours] = pairOf(figures, name).map((result) => result?.cpuMicroseconds);
    return theirs && ours ? [[`\`${name}\``, figure(theirs), figure(ours), figure(ours / theirs)]] : [];
  });
  return table(["Scenario", ...BROKERS.map((broker) => `${broker}, µs`), "Ratio"], rows);
}

function loadTable(pair: Pair): string | undefined {
  if (!pair.some(Boolean)) return undefined;
  const measures: [name: string, read: (result: Result) => number | null | undefined][] = [
    ["Bystander's p99, ms", ({ bystander }) => bystander?.deliveryLatencyMs?.p99],
    ["Worst second", ({ worstSecond }) => worstSecond],
    ["Fairness", ({ fairness }) => fairness],
    ["Peak memory, MiB", ({ memoryMiB }) => Math.max(...memoryMiB)],
    ["Seconds blocked by an alarm", ({ blockedSeconds }) => blockedSeconds],
  ];
  const rows = measures.map(([name, read]) => [name, ...pair.map((result) => figure(result && read(result)))]);
  return table(["", ...BROKERS], rows);
}

function stormChart([theirs, ours]: Pair, addChart: AddChart): string | undefined {
  if (!theirs || !ours) return undefined;
  const seconds = Array.from({ length: ours.plan.warmupSeconds + ours.plan.seconds }, (_, index) => index + 1);
  const panel = (title: string, read: (result: Result, second: number) => number | undefined): Panel => ({
    title,
    series: [
      { name: "Weir", values: seconds.map((second) => read(ours, second) ?? null) },
      { name: "RabbitMQ", values: seconds.map((second) => read(theirs, second) ?? null) },
    ],
  });
  const indexAt = ({ samples }: Summary, second: number): number =>
    samples.findIndex(({ atSeconds }) => Math.round(atSeconds) === second);
  const sampleAt = (summary: Summary | undefined, second: number): LoadSample | undefined =>
    summary?.samples[indexAt(summary, second)];
  const waits = panel(
    "Bystander's longest wait in ms (a gap: no delivery)",
    ({ bystander }, second) => sampleAt(bystander, second)?.deliveryLatencyMs?.max,
  );
  const svg = renderChart({
    title: "The storm, second by second",
    subtitle: describePlan(ours.plan),
    xTitle: "Seconds since the producers started",
    xs: seconds,
    mark: ours.plan.warmupSeconds > 0 ? { x: ours.plan.warmupSeconds, label: "the end of the warm-up" } : undefined,
    panels: [
      panel("Messages delivered a second", (result, second) => sampleAt(result, second)?.consumedPerSecond),
      { ...waits, isLogarithmic: true },
      panel("Resident memory in MiB", (result, second) => result.memoryMiB[indexAt(result, second)]),
    ],
  });
  return addChart("storm", "Deliveries, the bystander's wait and memory during the storm, for both brokers", svg);
}

function scenarioTable(figures: Figures): string | undefined {
  const rows = SCENARIOS.map(({ name, nodes, plan }) => {
    const results = pairOf(figures, name).filter((result) => result !== undefined);
    const methods = [...new Set(results.map(method))].join("; ") || "not yet";
    return [`\`${name}\``, `${describePlan(results[0]?.plan ?? plan)}, ${counted(nodes, "node")}`, methods];
  });
  return table(["Scenario", "Load", "Measured"], rows, 3);
}

function method({ plan, runs }: Result): string {
  return `${plan.seconds} s after ${plan.warmupSeconds} s of warm-up, ${runs === 1 ? "one run" : `median of ${runs} runs`}`;
}

function machineTable({ machine, results }: Figures): string | undefined {
  const all = Object.values(results);
  if (all.length === 0) return undefined;
  const distinct = (key: "broker" | "date"): string => [...new Set(all.map((result) => result[key]))].sort().join(", ");
  return table(["", ""], Object.entries({ ...machine, Brokers: distinct("broker"), Date: distinct("date") }), 2);
}

function strategyTable({ results }: Figures): string | undefined {
  const measured = STRATEGIES.flatMap((strategy) => results[`strategy/${strategy}`] ?? []);
  const rows = measured.map((result) => [`\`${result.plan.confirmStrategy}\``, ...speedCells("confirm", result)]);
  return measured[0] && `${table(["Strategy", ...speedHead("confirm")], rows)}\n\nEach row: ${method(measured[0])}.`;
}

function sweepSection({ results }: Figures, option: SweptOption, addChart: AddChart): string | undefined {
  const { title, values } = SWEEPS[option];
  const steps = values.flatMap((value: number) => {
    const result = results[`${option}/${value}`];
    return result ? { ...result, value } : [];
  });
  const [first, ...others] = steps;
  if (!first) return undefined;
  const rows = steps.map((step) => [figure(step.value), ...speedCells(option, step)]);
  return [
    addChart(option, `Throughput and latency by ${title.toLowerCase()}`, sweepChart(option, [first, ...others])),
    table([title, ...speedHead(option)], rows, 0),
    `${recommendationText(option, steps).replace(/^--\S+ \d+/, "`$&`")} Each row: ${method(first)}.`,
  ].join("\n\n");
}

function speedHead(option: SweptOption): string[] {
  const latency = option === "confirm" ? "Confirm" : "Delivery";
  return ["Messages/s", `${latency} p50, ms`, `${latency} p99, ms`];
}

function speedCells(option: SweptOption, result: Result): string[] {
  const latency = sweptLatencyMs(option, result);
  return [result.consumedPerSecond, latency?.p50, latency?.p99].map(figure);
}
