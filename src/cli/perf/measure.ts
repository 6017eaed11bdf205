// What `weir perf` shows. Progress goes to stderr, so that stdout holds the result alone.

import { access, constants, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { counted } from "../../admin/diagnosis/figures.ts";
import type { AmqpEndpoint } from "../../amqp/client/endpoint.ts";
import { explain } from "../../amqp/client/errors.ts";
import { OperatorError } from "../../platform/operator-error.ts";
import { escapeControls } from "../terminal.ts";
import type { LoadPlan } from "./plan.ts";
import { describePlan, figure, sampleLine, speedLine, summaryText, tableHead } from "./report.ts";
import { type RunHooks, runLoad, type Summary } from "./run.ts";
import { planWith, recommend, recommendationText, type SweepStep, type SweptOption, sweepChart } from "./sweep.ts";

export interface PerfSetup {
  readonly endpoints: readonly AmqpEndpoint[];
  readonly plan: LoadPlan;
  readonly asJson: boolean;
  readonly signal: AbortSignal;
}

export interface Sweep {
  readonly option: SweptOption;
  readonly values: readonly number[];
  readonly chartPath: string;
}

export async function measureOnce(setup: PerfSetup): Promise<void> {
  const summary = await runLoad(setup.endpoints, setup.plan, liveLines(setup, setup.plan, ""));
  console.error();
  await print(setup.asJson ? toJson(summary) : summaryText(summary));
  failOnFaults([summary]);
}

export async function measureSweep(setup: PerfSetup, { option, values, chartPath }: Sweep): Promise<void> {
  const unwritable = (error: unknown): never => {
    throw new OperatorError(`cannot write the chart: ${explain(error)}`);
  };
  await access(dirname(chartPath), constants.W_OK).catch(unwritable);
  const steps: (SweepStep & Summary)[] = [];
  const summaries: Summary[] = [];
  try {
    for (const [index, value] of values.entries()) {
      if (setup.signal.aborted || summaries.at(-1)?.failures.length) break;
      const plan = planWith(setup.plan, option, value);
      const progress = `[${index + 1}/${values.length}] --${option} ${value} on `;
      const summary = await runLoad(setup.endpoints, plan, liveLines(setup, plan, progress));
      summaries.push(summary);
      if (!summary.interrupted && summary.failures.length === 0) steps.push({ value, ...summary });
    }
  } catch (error) {
    if (!setup.signal.aborted) throw error;
  } finally {
    const [first, ...others] = steps;
    if (first) {
      const result = { option, recommended: recommend(steps)?.value ?? null, chart: chartPath, steps };
      console.error();
      await print(setup.asJson ? toJson(result) : sweepText(option, steps));
      await writeFile(chartPath, sweepChart(option, [first, ...others])).catch(unwritable);
      console.error(`The chart is in ${escapeControls(chartPath)}.`);
    }
  }
  failOnFaults(summaries);
  if (steps.length === 0) throw new OperatorError("interrupted before the first value was measured");
}

function sweepText(option: SweptOption, steps: readonly (SweepStep & Summary)[]): string {
  const lines = steps.map((step) =>
    speedLine(figure(step.value), step, [
      step.blockedSeconds > 0 && `blocked: ${step.blockedSeconds} s`,
      Boolean(step.lost) && `lost: ${figure(step.lost)}`,
      step.repeated > 0 && `repeated: ${figure(step.repeated)}`,
    ]),
  );
  return [tableHead("value"), ...lines, "", recommendationText(option, steps)].join("\n");
}

function liveLines({ signal }: PerfSetup, plan: LoadPlan, prefix: string): RunHooks {
  return {
    signal,
    onReady: (broker) =>
      console.error(`${prefix}${escapeControls(broker)}: ${describePlan(plan)}\n${tableHead("time")}`),
    onSample: (sample) => console.error(sampleLine(sample)),
    onDraining: (outstanding) => console.error(`waiting for ${counted(outstanding, "message")}`),
  };
}

function failOnFaults(summaries: readonly Summary[]): void {
  const lost = summaries.reduce((total, summary) => total + (summary.lost ?? 0), 0);
  const faults = summaries.flatMap(({ failures }) => failures);
  if (lost > 0) faults.unshift(`the broker lost ${counted(lost, "message")}`);
  if (faults.length > 0) throw new OperatorError(faults.join("; "));
}

function toJson(result: object): string {
  return escapeControls(JSON.stringify(result));
}

/** Waits for the write, because the process exits outright and a pipe may be full. */
function print(text: string): Promise<void> {
  return new Promise((resolve) => process.stdout.write(`${text}\n`, () => resolve()));
}
