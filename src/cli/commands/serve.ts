import { parseAssignment, type SettingAssignment } from "../../settings/assignment.ts";
import type { SettingKey } from "../../settings/schema.ts";
import { type CliCommand, defineCommand } from "../command-line/command.ts";
import {
  type FlagValues,
  integerFlag,
  repeatableFlag,
  switchFlag,
  textFlag,
  UsageError,
} from "../command-line/flags.ts";
import type { RunningNode } from "../run-nodes.ts";
import { reloadSignal, stopSignal } from "../signals.ts";

const FLAGS = {
  "data-dir": { ...textFlag("DIR", "Where messages and definitions are kept"), defaultText: "weir-data" },
  "node-name": { ...textFlag("NAME", "This node's name"), defaultText: "weir" },
  host: { ...textFlag("ADDRESS", "The address to listen on"), defaultText: "127.0.0.1" },
  "amqp-port": { ...textFlag("PORT", "The port for AMQP clients"), defaultText: "5672" },
  "management-port": { ...textFlag("PORT", "The port of the console and the HTTP API"), defaultText: "15672" },
  "metrics-port": { ...textFlag("PORT", "The port for Prometheus"), defaultText: "15692" },
  peers: textFlag("LIST", "Every node of the cluster, as NAME=HOST:PORT,... It needs WEIR_CLUSTER_SECRET to be set"),
  nodes: integerFlag(1, 5, "To try a cluster out, run this many nodes in one process, on consecutive ports"),
  ephemeral: switchFlag("For tests: keep the data in memory, take free ports, and write the URLs as a line of JSON"),
  config: {
    ...textFlag("FILE", "A settings file in the format of rabbitmq.conf, or a directory of them"),
    defaultText: "WEIR_CONFIG_FILE",
  },
  set: repeatableFlag("KEY=VALUE", "Any setting"),
};

const SETTING_FLAGS: readonly (readonly [Exclude<keyof typeof FLAGS, "set" | "nodes" | "ephemeral">, SettingKey])[] = [
  ["data-dir", "data_dir"],
  ["node-name", "node_name"],
  ["peers", "peers"],
  ["host", "host"],
  ["amqp-port", "listeners.tcp.default"],
  ["management-port", "management.tcp.port"],
  ["metrics-port", "prometheus.tcp.port"],
];

type ServeFlags = FlagValues<typeof FLAGS>;

export const serveCommand: CliCommand = defineCommand({
  describe: "Run a broker node, until SIGTERM or SIGINT",
  details:
    "Port 0 picks a free port. SIGHUP reloads the certificates, the signing keys, the cluster's secret and the log level.",
  examples: ["weir serve --data-dir /var/lib/weir", "weir serve --nodes 3", "weir serve --ephemeral"],
  flags: FLAGS,
  async run(flags): Promise<void> {
    // Listens before the imports, which take long, so that a signal during them stops the node cleanly too.
    const signal = stopSignal();
    const onSignal = reloadSignal();
    const { loadSettings } = await import("../../settings/load.ts");
    const defaults = flags.ephemeral ? (await import("../../daemon/ephemeral.ts")).EPHEMERAL_SERVE_DEFAULTS : {};
    const ignored = new Set<string>();
    const sources = { defaults, file: flags.config, environment: process.env, overrides: overrides(flags) };
    const settings = loadSettings({ ...sources, ignored });
    if (flags.ephemeral && (flags["data-dir"] !== undefined || settings.peers)) {
      throw new UsageError(
        `--ephemeral keeps no data, and does not go with ${settings.peers ? "--peers" : "--data-dir"}`,
      );
    }
    const { runNodes } = await import("../run-nodes.ts");
    await runNodes(settings, [...ignored], { ...flags, started: serveImageCheck }, signal, {
      onSignal,
      readSettings: () => loadSettings(sources),
    });
  },
});

/** Weir's image sets the variable, so that its health check finds the node whatever ports the node has. */
async function serveImageCheck({ daemon }: RunningNode): Promise<void> {
  if (process.env.WEIR_STATUS_SOCKET !== "true") return;
  const { serveChecks } = await import("../rabbitmq/node-status.ts");
  // Of several nodes in a container, the first is the one that is checked.
  await serveChecks(daemon.node).catch(() => {});
}

/** A setting's own flag comes last, so it beats `--set`. */
function overrides(flags: ServeFlags): SettingAssignment[] {
  const assignments = flags.set.map((text) => parseAssignment(text, "--set"));
  for (const [flag, key] of SETTING_FLAGS) {
    const value = flags[flag];
    if (value !== undefined) assignments.push({ key, value, origin: `--${flag}` });
  }
  return assignments;
}
