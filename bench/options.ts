import { existsSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import yargs from "yargs";
import { choiceFlag, integerFlag, textFlag } from "../src/cli/flags.ts";
import { SWEEPS } from "../src/cli/perf/sweep.ts";
import { OperatorError } from "../src/platform/operator-error.ts";
import { BROKERS, type BrokerName } from "./cluster.ts";
import { SCENARIOS } from "./scenarios.ts";

const PARTS = [...SCENARIOS.map(({ name }) => name), "strategies", ...Object.keys(SWEEPS)];

export interface Options {
  readonly parts: readonly string[];
  readonly brokers: readonly BrokerName[];
  /** Replace the warm-up and the length of every run. */
  readonly times: { readonly warmupSeconds?: number; readonly seconds?: number };
  readonly runs: number;
  readonly rabbitmqServer: string;
  readonly dataDirectory: string;
  readonly docsDirectory: string;
}

export function readOptions(args: readonly string[]): Options {
  const flags = yargs(args)
    .scriptName("npm run bench --")
    .version(false)
    .strict()
    .options({
      only: textFlag(`Some of ${PARTS.join(", ")}, with commas between them`),
      broker: choiceFlag("broker", ["weir", "rabbitmq"], "Measure only"),
      time: integerFlag("time", 3600, "Seconds to measure each run"),
      warmup: integerFlag("warmup", 3600, "Seconds of load before that", 0),
      runs: { ...integerFlag("runs", 99, "Take the median of this many"), default: 1 },
      rabbitmq: textFlag("The path of rabbitmq-server; by default RABBITMQ_SERVER, or the one on PATH"),
      "data-dir": { ...textFlag("Where the brokers keep their data"), default: tmpdir() },
      docs: { ...textFlag("The directory with the pages to write into"), default: "docs" },
    })
    .parseSync();
  const parts = flags.only?.split(",").map((part) => part.trim()) ?? PARTS;
  if (!parts.every((part) => PARTS.includes(part))) throw new OperatorError(`--only takes ${PARTS.join(", ")}`);
  const isCompared = SCENARIOS.some(({ name }) => parts.includes(name));
  const brokers = BROKERS.filter((broker) => (flags.broker ?? broker.toLowerCase()) === broker.toLowerCase());
  return {
    parts,
    brokers,
    times: {
      ...(flags.time !== undefined && { seconds: flags.time }),
      ...(flags.warmup !== undefined && { warmupSeconds: flags.warmup }),
    },
    runs: flags.runs,
    rabbitmqServer: isCompared && brokers.includes("RabbitMQ") ? findRabbitmq(flags.rabbitmq) : "",
    dataDirectory: resolve(flags["data-dir"]),
    docsDirectory: flags.docs,
  };
}

function findRabbitmq(given = process.env.RABBITMQ_SERVER): string {
  const onPath = (process.env.PATH ?? "").split(delimiter).map((directory) => join(directory, "rabbitmq-server"));
  const found = (given ? [given] : onPath).find((path) => existsSync(path));
  if (found) return resolve(found);
  throw new OperatorError(
    `found no ${given ?? "rabbitmq-server on PATH"}: name it with --rabbitmq, or use --broker weir`,
  );
}
