// `rabbitmq-server`: a node on the files of RabbitMQ's image, which tells its state in the ways that RabbitMQ does.
import { formatAddress } from "../../platform/network/network.ts";
import { refuseRabbitmqData } from "../../platform/rabbitmq-data.ts";
import { UsageError } from "../command-line/flags.ts";
import type { RunningNode } from "../run-nodes.ts";
import { reloadSignal, stopSignal } from "../signals.ts";
import { readLayout } from "./layout.ts";
import { serveChecks } from "./node-status.ts";
import { stepDown } from "./step-down.ts";

export async function runServer(args: readonly string[]): Promise<void> {
  if (args.length > 0) throw new UsageError("Weir's rabbitmq-server takes no arguments, and runs in the foreground");
  const [signal, onSignal] = [stopSignal(), reloadSignal()];
  const layout = readLayout(process.env);
  for (const path of [...layout.volumes, layout.dataDir]) refuseRabbitmqData(path);
  const { WEIR_SERVER_USER: user } = process.env;
  if (user && process.getuid?.() === 0) stepDown(user, layout);

  const { loadSettings } = await import("../../settings/load.ts");
  const { runNodes } = await import("../run-nodes.ts");
  const { environment } = layout;
  const ignored = new Set(layout.ignored);
  const settings = loadSettings({ environment, ignored });
  const reloading = { onSignal, readSettings: () => loadSettings({ environment }) };
  await runNodes(settings, [...ignored], { started: report }, signal, reloading);
}

async function report({ daemon, logger, settings }: RunningNode): Promise<void> {
  // Applications start as soon as a ping succeeds, so a single node answers none before it serves. A member of a cluster
  // must answer sooner, since the start of its peers may wait for that.
  if (!settings.peers) await daemon.serving;
  await serveChecks(daemon.node);
  const { amqp, amqps } = await daemon.serving;
  // Testcontainers waits for these very words.
  for (const address of amqp) logger.info(`started TCP listener on ${formatAddress(address)}`);
  for (const address of amqps) logger.info(`started TLS (SSL) listener on ${formatAddress(address)}`);
  logger.info("Server startup complete");
}
