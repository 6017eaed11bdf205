import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { AmqpEndpoint } from "../src/amqp/client/endpoint.ts";
import type { LoadPlan } from "../src/cli/perf/plan.ts";
import { runLoad, type Summary } from "../src/cli/perf/run.ts";
import { OperatorError } from "../src/platform/operator-error.ts";
import type { Cluster } from "./cluster.ts";
import { BYSTANDER } from "./scenarios.ts";

export interface Result extends Summary {
  /** One for each sample. */
  readonly memoryMiB: readonly number[];
  /** Of all nodes, for each delivery. */
  readonly cpuMicroseconds: number;
  readonly bystander: Summary | undefined;
  /** How many runs this is the median of. */
  readonly runs: number;
}

/** Returns the run whose rate is the median, whole, so that its figures belong together. */
export async function measure(cluster: Cluster, plan: LoadPlan, hasBystander: boolean, runs: number): Promise<Result> {
  const results: Omit<Result, "runs">[] = [];
  while (results.length < runs) results.push(await measureOnce(cluster, plan, hasBystander));
  results.sort((a, b) => a.consumedPerSecond - b.consumedPerSecond);
  return { ...(results[(runs - 1) >> 1] as Result), runs };
}

async function measureOnce(cluster: Cluster, plan: LoadPlan, hasBystander: boolean): Promise<Omit<Result, "runs">> {
  const { warmupSeconds, seconds } = plan;
  const workerData = { url: cluster.urls[0], plan: { ...BYSTANDER, warmupSeconds, seconds } };
  const worker = hasBystander ? new Worker(new URL("./bystander.js", import.meta.url), { workerData }) : undefined;
  const memoryMiB: number[] = [];
  const cpuSeconds: number[] = [];
  try {
    if (worker) await once(worker, "message");
    const endpoints = cluster.urls.map((url) => new AmqpEndpoint(url));
    const [summary, bystander] = await Promise.all([
      runLoad(endpoints, plan, {
        onReady: () => worker?.postMessage("start"),
        onSample: () => {
          memoryMiB.push(cluster.memoryMiB());
          cpuSeconds.push(cluster.cpuSeconds());
        },
      }),
      worker && once(worker, "message").then(([answer]): Summary => answer),
    ]);
    for (const { failures, lost } of bystander ? [summary, bystander] : [summary]) {
      if (failures.length > 0 || lost) throw new OperatorError(failures.join("; ") || `${lost} messages were lost`);
    }
    return { ...summary, memoryMiB, cpuMicroseconds: cpuPerDelivery(summary, cpuSeconds), bystander };
  } finally {
    await worker?.terminate();
  }
}

/** `cpuSeconds` has a reading at the end of each sample. */
function cpuPerDelivery({ samples, consumedPerSecond, plan }: Summary, cpuSeconds: readonly number[]): number {
  const first = Math.max(
    0,
    samples.findLastIndex(({ isWarmup }) => isWarmup),
  );
  const last = samples.findLastIndex(({ atSeconds }) => Math.round(atSeconds) <= plan.warmupSeconds + plan.seconds);
  const seconds = Number(samples[last]?.atSeconds) - Number(samples[first]?.atSeconds);
  return (1e6 * (Number(cpuSeconds[last]) - Number(cpuSeconds[first]))) / (seconds * consumedPerSecond);
}
