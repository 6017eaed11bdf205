import { readEndpoints } from "../client/target.ts";
import { type CliCommand, defineCommand } from "../command-line/command.ts";
import { measureOnce, measureSweep } from "../perf/measure.ts";
import { PERF_OPTIONS, readPlan, readSweepValues } from "../perf/options.ts";
import { stopSignal } from "../signals.ts";

export const perfCommand: CliCommand = defineCommand({
  describe: "Measure the throughput and latency of any AMQP 0-9-1 broker",
  details: "The flags have the names and letters of RabbitMQ's PerfTest. The exit status is 1 if a message is lost.",
  examples: ["weir perf --quorum-queue --flag persistent --time 30", "weir perf --sweep qos"],
  flags: PERF_OPTIONS,
  async run(flags): Promise<void> {
    const stopping = new AbortController();
    void stopSignal().then(() => stopping.abort());
    // With its output closed, as by `| head`, the run still has queues to remove.
    for (const output of [process.stdout, process.stderr]) output.on("error", () => stopping.abort());
    const uris = flags.uri.flatMap((list) => list.split(",").map((uri) => uri.trim()));
    const endpoints = readEndpoints("--uri", uris, process.env);
    const setup = { endpoints, plan: readPlan(flags), asJson: flags.json, signal: stopping.signal };
    const option = flags.sweep;
    if (option === undefined) return measureOnce(setup);
    const values = readSweepValues(flags, option, setup.plan);
    return measureSweep(setup, { option, values, chartPath: flags.chart ?? `weir-perf-${option}.svg` });
  },
});
