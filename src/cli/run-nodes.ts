import type { Logger } from "pino";
import { type Daemon, startDaemon } from "../daemon/daemon.ts";
import { ephemeralDisk, urlsOf } from "../daemon/ephemeral.ts";
import { localCluster } from "../daemon/local-cluster.ts";
import { warmUpSooner } from "../platform/compiler.ts";
import { keepHeapSmall } from "../platform/memory.ts";
import { formatAddress } from "../platform/network/network.ts";
import { OperatorError } from "../platform/operator-error.ts";
import { nodePlatform } from "../platform/platform.ts";
import { findRabbitmqData, refuseRabbitmqData } from "../platform/rabbitmq-data.ts";
import { changedKeys } from "../settings/changes.ts";
import { IGNORED_WARNING } from "../settings/load.ts";
import type { Settings } from "../settings/schema.ts";
import { createLogger, setLogLevel } from "./logger.ts";

export interface RunningNode {
  readonly daemon: Daemon;
  readonly logger: Logger;
  readonly settings: Settings;
}

export interface RunOptions {
  readonly nodes?: number | undefined;
  readonly ephemeral?: boolean;
  /** Called for each node once it has read its data. If it rejects, the nodes stop. */
  readonly started?: (node: RunningNode) => Promise<void>;
}

export interface Reloading {
  onSignal(handler: () => void): void;
  readSettings(): Settings;
}

/**
 * Runs one node, or a cluster of `nodes`, until the signal has stopped it. After a fatal fault it throws at once, and
 * stops nothing.
 */
export async function runNodes(
  settings: Settings,
  ignoredKeys: readonly string[],
  { nodes: count, ephemeral: isEphemeral = false, started }: RunOptions,
  stopSignal: Promise<NodeJS.Signals>,
  reloading: Reloading,
): Promise<void> {
  // A node checks only its own directory, which with `--nodes` lies inside this one.
  if (!isEphemeral) refuseRabbitmqData(settings.data_dir);
  keepHeapSmall();
  const machine = nodePlatform();
  const platform = isEphemeral ? { ...machine, disk: ephemeralDisk(settings, machine.memory) } : machine;
  const root = createLogger(settings, count, isEphemeral ? process.stderr : process.stdout);
  if (ignoredKeys.length > 0) root.warn({ keys: ignoredKeys }, IGNORED_WARNING);
  warnOfRabbitmqData(root);
  const nodes: RunningNode[] = [];
  const faults: Promise<never>[] = [];
  try {
    for (const own of count === undefined ? [settings] : await localCluster(settings, count, platform.random)) {
      const logger = root.child({ node: own.node_name });
      const daemon = await startDaemon(own, logger, platform, {
        keepsDefaultUser: isEphemeral,
        setLogLevel: (level) => setLogLevel(logger, level),
      });
      const node = { daemon, logger, settings: own };
      // If it cannot serve, `announce` reports that, once the other nodes have started too.
      node.daemon.serving.catch(() => {});
      nodes.push(node);
      faults.push(fatalFault(node));
    }
  } catch (error) {
    await stopAll(nodes);
    throw error;
  }
  warmUpSooner();
  reloading.onSignal(() => {
    for (const node of nodes) node.daemon.reload(() => withChanges(node.settings, settings, reloading.readSettings()));
  });
  const refused = Promise.all(nodes.flatMap((node) => [announce(node), started?.(node)]))
    .then(() => (isEphemeral ? printUrls(nodes) : undefined))
    .then(() => new Promise<never>(() => {}));
  const stopped = Promise.race([stopSignal, refused])
    .then((signal) => {
      for (const { logger } of nodes) logger.info({ signal }, "stopping");
    })
    .finally(() => stopAll(nodes));
  await Promise.race([stopped, ...faults]);
  for (const { logger } of nodes) logger.info("stopped");
}

/** The images name RabbitMQ's volume, which someone who has changed only the image's name still mounts. */
function warnOfRabbitmqData(logger: Logger): void {
  const { RABBITMQ_DATA_DIR: volume } = process.env;
  const path = volume && findRabbitmqData(volume);
  if (path) logger.warn({ path }, "Weir does not read this data of RabbitMQ's, and has none of its queues or users");
}

/** With `--nodes`, a node's own settings differ from those that were read. */
function withChanges(own: Settings, atStart: Settings, now: Settings): Settings {
  return { ...own, ...Object.fromEntries(changedKeys(atStart, now).map((key) => [key, now[key]])) };
}

async function announce({ daemon, logger }: RunningNode): Promise<void> {
  const addresses = await daemon.serving;
  const [amqp, ...morePlain] = addresses.amqp.map((address) => `amqp://${formatAddress(address)}`);
  const [amqps, ...moreTls] = addresses.amqps.map((address) => `amqps://${formatAddress(address)}`);
  const [management, ...moreManagement] = daemon.management.map(({ url }) => url);
  const [metrics, ...moreMetrics] = daemon.metrics.map(({ url }) => `${url}/metrics`);
  const more = [...morePlain, ...moreTls, ...moreManagement, ...moreMetrics];
  logger.info({ amqp, amqps, ...(more.length > 0 && { more }), management, metrics }, "listening");
}

/** One line for the program that started the broker, in the shape that `startBroker` returns. */
async function printUrls(running: readonly RunningNode[]): Promise<void> {
  const nodes = await Promise.all(running.map(({ settings, daemon }) => urlsOf(settings, daemon)));
  process.stdout.write(`${JSON.stringify({ ...nodes[0], name: undefined, nodes })}\n`);
}

async function fatalFault({ daemon, logger }: RunningNode): Promise<never> {
  const fault = await daemon.failed;
  logger.fatal({ err: fault }, "fatal fault");
  throw new OperatorError(`fatal fault: ${fault.message}`, { cause: fault });
}

function stopAll(nodes: readonly RunningNode[]): Promise<unknown> {
  return Promise.all(nodes.map(({ daemon }) => daemon.stop()));
}
