import { existsSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { choiceFlag, integerFlag, textFlag, withDefault } from "../src/cli/command-line/flags.ts";
import { SWEEPS } from "../src/cli/perf/sweep.ts";
import { OperatorError } from "../src/platform/operator-error.ts";
import { BROKERS, type BrokerName } from "./cluster.ts";
import { scriptFlags } from "./flags.ts";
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
  const syntax = {
    describe: "Measure Weir beside RabbitMQ, and write the figures into the docs",
    flags: {
      only: textFlag("LIST", `Some of ${PARTS.join(", ")}, with commas between them`),
      broker: choiceFlag("NAME", ["weir", "rabbitmq"], "Measure only"),
      time: integerFlag(1, 3600, "Seconds to measure each run"),
      warmup: integerFlag(0, 3600, "Seconds of load before that"),
      runs: withDefault(1, integerFlag(1, 99, "Take the median of this many")),
      rabbitmq: textFlag("PATH", "The path of rabbitmq-server; by default RABBITMQ_SERVER, or the one on PATH"),
      "data-dir": withDefault(tmpdir(), textFlag("DIR", "Where the brokers keep their data")),
      docs: withDefault("docs", textFlag("DIR", "The directory with the pages to write into")),
    },
  };
  const flags = scriptFlags("bench", syntax, args);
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
