import type { CommandModule, InferredOptionTypes } from "yargs";
import { parseAssignment, type SettingAssignment } from "../../settings/assignment.ts";
import type { SettingKey } from "../../settings/schema.ts";
import { integerFlag, textFlag } from "../flags.ts";
import { stopSignal } from "../signals.ts";

const FLAGS = {
  "data-dir": textFlag("Where messages and definitions are kept"),
  "node-name": textFlag("This node's name"),
  host: textFlag("The address to listen on"),
  "amqp-port": textFlag("The port for AMQP clients; 0 picks a free one"),
  "management-port": textFlag("The port of the HTTP API"),
  "metrics-port": textFlag("The port for Prometheus"),
  peers: textFlag("Every node of the cluster, as NAME=HOST:PORT,...; needs WEIR_CLUSTER_SECRET"),
  nodes: integerFlag("nodes", 5, "Run a cluster of this many nodes in one process, on consecutive ports"),
  config: textFlag("A settings file in the format of rabbitmq.conf, or a directory of them"),
  set: { type: "string", array: true, requiresArg: true, describe: "Any setting, as key=value; repeatable" },
} as const;

const SETTING_FLAGS: readonly (readonly [Exclude<keyof typeof FLAGS, "set" | "nodes">, SettingKey])[] = [
  ["data-dir", "data_dir"],
  ["node-name", "node_name"],
  ["peers", "peers"],
  ["host", "host"],
  ["amqp-port", "listeners.tcp.default"],
  ["management-port", "management.tcp.port"],
  ["metrics-port", "prometheus.tcp.port"],
];

type ServeFlags = InferredOptionTypes<typeof FLAGS>;

export const serveCommand: CommandModule<object, ServeFlags> = {
  command: "serve",
  describe: "Run a broker node",
  builder: (parser) => parser.options(FLAGS),
  async handler(flags: ServeFlags): Promise<void> {
    // Before the imports, which take a good part of the start.
    const signal = stopSignal();
    const { loadSettings } = await import("../../settings/load.ts");
    const ignored = new Set<string>();
    const sources = { file: flags.config, environment: process.env, overrides: overrides(flags) };
    const settings = loadSettings({ ...sources, ignored });
    const { runNodes } = await import("../run-nodes.ts");
    await runNodes(settings, [...ignored], flags.nodes, signal);
  },
};

/** A setting's own flag comes last, so it beats `--set`. */
function overrides(flags: ServeFlags): SettingAssignment[] {
  const assignments = (flags.set ?? []).map((text) => parseAssignment(text, "--set"));
  for (const [flag, key] of SETTING_FLAGS) {
    const value = flags[flag];
    if (value !== undefined) assignments.push({ key, value, origin: `--${flag}` });
  }
  return assignments;
}
