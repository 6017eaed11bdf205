import { NodeHistory } from "../admin/history/node-history.ts";
import type { HttpAddress, HttpServer } from "../admin/servers.ts";
import { serveManagement, serveMetrics } from "../admin/servers.ts";
import type { Release } from "../catalog/features/levels.ts";
import type { Logger } from "../platform/logger.ts";
import { nodePlatform, type Platform } from "../platform/platform.ts";
import { refuseHalfSwapped } from "../repair/swap.ts";
import type { Settings } from "../settings/schema.ts";
import { readBootDefinitions } from "./boot-definitions.ts";
import { type AmqpAddresses, type Node, type NodeOptions, openNode } from "./node.ts";
import { loadTls } from "./tls-options.ts";

export interface DaemonOptions extends Pick<NodeOptions, "setLogLevel"> {
  /** What the node tells its cluster that it runs, if not this build. */
  readonly release?: Release;
  /** See `HttpOptions.isLazy`. */
  readonly isHttpLazy?: boolean;
}

export interface Daemon extends Pick<Node, "reload"> {
  /** As in `HttpServer.addresses`. The management API has at least one. */
  readonly management: readonly HttpAddress[];
  readonly metrics: readonly HttpAddress[];
  /** Resolves when the node has joined its cluster and serves. If it rejects, the caller must still call `stop`. */
  readonly serving: Promise<AmqpAddresses>;
  /** Resolves on a fault, such as a failed sync, after which the process must end without stopping anything. */
  readonly failed: Promise<Error>;
  stop(): Promise<void>;
}

/**
 * Opens a node's data and its HTTP ports. The AMQP ports open last, so that a client that can connect is also served.
 */
export async function startDaemon(
  settings: Settings,
  logger: Logger,
  platform: Platform = nodePlatform(),
  { release, setLogLevel, isHttpLazy = false }: DaemonOptions = {},
): Promise<Daemon> {
  const tls = loadTls(settings, logger);
  const definitionsPath = settings["definitions.local.path"];
  const definitions = definitionsPath === undefined ? undefined : readBootDefinitions(definitionsPath);
  const directory = await platform.disk.lock(settings.data_dir);
  let fail: (error: Error) => void = () => {};
  const failed = new Promise<Error>((resolve) => {
    fail = resolve;
  });
  let node: Node | undefined;
  const servers: HttpServer[] = [];
  const stop = async (): Promise<void> => {
    await node?.stop();
    for (const server of servers) server.close();
    await directory.close();
  };
  const keep = (server: HttpServer): readonly HttpAddress[] => {
    servers.push(server);
    return server.addresses;
  };

  try {
    await refuseHalfSwapped(directory);
    const opened = await Promise.race([
      openNode({ settings, logger, platform, directory, tls, release, setLogLevel, failed: fail }),
      failed,
    ]);
    if (opened instanceof Error) throw opened;
    node = opened;
    const history = new NodeHistory(node);
    const management = keep(await serveManagement(node, history, { isLazy: isHttpLazy }));
    const metrics = keep(await serveMetrics(node, history, { isLazy: isHttpLazy }));
    return { management, metrics, serving: node.serve(definitions), failed, stop, reload: opened.reload.bind(opened) };
  } catch (error) {
    await stop();
    throw error;
  }
}
