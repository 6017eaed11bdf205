import type { CommandModule } from "yargs";
import { readUrls } from "../client/target.ts";
import { Endpoint } from "../perf/endpoint.ts";
import { PERF_OPTIONS, type PerfFlags, readPlan, readSweepValues } from "../perf/options.ts";
import { measureOnce, measureSweep } from "../perf/session.ts";
import type { SweptOption } from "../perf/sweep.ts";
import { stopSignal } from "../signals.ts";

export const perfCommand: CommandModule<object, PerfFlags> = {
  command: "perf",
  describe: "Measure the throughput and latency of any AMQP 0-9-1 broker",
  builder: (parser) => parser.options(PERF_OPTIONS),
  async handler(flags: PerfFlags): Promise<void> {
    const stopping = new AbortController();
    void stopSignal().then(() => stopping.abort());
    // With its output closed, as by `| head`, the run still has queues to remove.
    for (const output of [process.stdout, process.stderr]) output.on("error", () => stopping.abort());
    const uris = flags.uri?.flatMap((list) => list.split(",").map((uri) => uri.trim()));
    const endpoints = readUrls("--uri", uris, process.env).map((url) => new Endpoint(url));
    const session = { endpoints, plan: readPlan(flags), asJson: flags.json ?? false, signal: stopping.signal };
    const option = flags.sweep as SweptOption | undefined;
    if (option === undefined) return measureOnce(session);
    const values = readSweepValues(flags, option, session.plan);
    return measureSweep(session, { option, values, chartPath: flags.chart ?? `weir-perf-${option}.svg` });
  },
};
