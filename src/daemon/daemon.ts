import { NodeHistory } from "../admin/history/node-history.ts";
import type { HttpPort } from "../admin/servers.ts";
import { serveManagement, serveMetrics } from "../admin/servers.ts";
import type { Release } from "../catalog/features/levels.ts";
import type { Logger } from "../platform/logger.ts";
import type { Address, Server } from "../platform/network/network.ts";
import { nodePlatform, type Platform } from "../platform/platform.ts";
import { refuseHalfSwapped } from "../repair/swap.ts";
import type { Settings } from "../settings/schema.ts";
import { readBootDefinitions } from "./boot-definitions.ts";
import { type AmqpAddresses, type Node, openNode } from "./node.ts";
import { tlsOptionsOf } from "./tls-options.ts";

export interface DaemonOptions {
  /** What the node tells its cluster that it runs, if not this build. */
  readonly release?: Release;
  /** See `HttpPort.isLazy`. */
  readonly isHttpLazy?: boolean;
}

export interface Daemon {
  readonly management: Address;
  readonly metrics: Address;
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
  { release, isHttpLazy = false }: DaemonOptions = {},
): Promise<Daemon> {
  const tls = tlsOptionsOf(settings, logger);
  const definitionsPath = settings["definitions.local.path"];
  const definitions = definitionsPath === undefined ? undefined : readBootDefinitions(definitionsPath);
  const directory = await platform.disk.lock(settings.data_dir);
  let fail: (error: Error) => void = () => {};
  const failed = new Promise<Error>((resolve) => {
    fail = resolve;
  });
  let node: Node | undefined;
  const servers: Server[] = [];
  const stop = async (): Promise<void> => {
    await node?.stop();
    for (const server of servers) server.close();
    await directory.close();
  };
  const keep = (server: Server): Address => {
    servers.push(server);
    return server.address;
  };

  try {
    const portOf = (server: "management" | "prometheus"): HttpPort => ({
      address: { host: settings[`${server}.tcp.ip`] ?? settings.host, port: settings[`${server}.tcp.port`] },
      isLazy: isHttpLazy,
    });
    await refuseHalfSwapped(directory);
    const opened = await Promise.race([
      openNode({ settings, logger, platform, directory, tls, release, failed: fail }),
      failed,
    ]);
    if (opened instanceof Error) throw opened;
    node = opened;
    const history = new NodeHistory(node);
    const management = keep(await serveManagement(node, history, portOf("management")));
    const metrics = keep(await serveMetrics(node, history, portOf("prometheus")));
    return { management, metrics, serving: node.serve(definitions), failed, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
