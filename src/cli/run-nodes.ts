import type { Logger } from "pino";
import { type Daemon, startDaemon } from "../daemon/daemon.ts";
import { localCluster } from "../daemon/local-cluster.ts";
import { warmUpSooner } from "../platform/compiler.ts";
import { keepHeapSmall } from "../platform/memory.ts";
import { formatAddress } from "../platform/network/network.ts";
import { OperatorError } from "../platform/operator-error.ts";
import { nodePlatform } from "../platform/platform.ts";
import type { Settings } from "../settings/schema.ts";
import { createLogger } from "./logger.ts";

interface Running {
  readonly daemon: Daemon;
  readonly logger: Logger;
}

/**
 * Runs one node, or a cluster of `count`, until the signal has stopped it. After a fatal fault it throws at once, and
 * stops nothing.
 */
export async function runNodes(
  settings: Settings,
  ignoredKeys: readonly string[],
  count: number | undefined,
  stopSignal: Promise<NodeJS.Signals>,
): Promise<void> {
  keepHeapSmall();
  const platform = nodePlatform();
  const root = createLogger(settings, count);
  if (ignoredKeys.length > 0) root.warn({ keys: ignoredKeys }, "these settings of RabbitMQ have no effect in Weir");
  const nodes: Running[] = [];
  const faults: Promise<never>[] = [];
  try {
    for (const own of count === undefined ? [settings] : await localCluster(settings, count, platform.random)) {
      const logger = root.child({ node: own.node_name });
      const node = { daemon: await startDaemon(own, logger, platform), logger };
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
  const refused = Promise.all(nodes.map(announce)).then(() => new Promise<never>(() => {}));
  const stopped = Promise.race([stopSignal, refused])
    .then((signal) => {
      for (const { logger } of nodes) logger.info({ signal }, "stopping");
    })
    .finally(() => stopAll(nodes));
  await Promise.race([stopped, ...faults]);
  for (const { logger } of nodes) logger.info("stopped");
}

async function announce({ daemon, logger }: Running): Promise<void> {
  const addresses = await daemon.serving;
  const [amqp, ...morePlain] = addresses.amqp.map((address) => `amqp://${formatAddress(address)}`);
  const [amqps, ...moreTls] = addresses.amqps.map((address) => `amqps://${formatAddress(address)}`);
  const more = [...morePlain, ...moreTls];
  const management = `http://${formatAddress(daemon.management)}`;
  const metrics = `http://${formatAddress(daemon.metrics)}/metrics`;
  logger.info({ amqp, amqps, ...(more.length > 0 && { more }), management, metrics }, "listening");
}

async function fatalFault({ daemon, logger }: Running): Promise<never> {
  const fault = await daemon.failed;
  logger.fatal({ err: fault }, "fatal fault");
  throw new OperatorError(`fatal fault: ${fault.message}`, { cause: fault });
}

function stopAll(nodes: readonly Running[]): Promise<unknown> {
  return Promise.all(nodes.map(({ daemon }) => daemon.stop()));
}
