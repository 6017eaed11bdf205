import { NodeHistory } from "../admin/history/node-history.ts";
import type { HttpAddress, HttpServer } from "../admin/servers.ts";
import type { Release } from "../catalog/features/levels.ts";
import type { Logger } from "../platform/logger.ts";
import { nodePlatform, type Platform } from "../platform/platform.ts";
import { refuseHalfSwapped } from "../repair/swap.ts";
import { refuseHalfRestored } from "../repair/unfinished-restore.ts";
import type { Settings } from "../settings/schema.ts";
import { type BootDefinitions, bootDefinitionsOf } from "./boot-definitions.ts";
import { type AmqpAddresses, type Node, type NodeOptions, openNode } from "./node.ts";
import { loadTls } from "./tls-options.ts";

export interface DaemonOptions extends Pick<NodeOptions, "setLogLevel"> {
  /** What the node tells its cluster that it runs, if not this build. */
  readonly release?: Release;
  /** See `HttpOptions.isLazy`. */
  readonly isHttpLazy?: boolean;
  /** Without HTTP a node starts in half the time, since it does not load that code. */
  readonly hasHttp?: boolean;
  /** In place of those that the settings name. */
  readonly definitions?: BootDefinitions;
  /** Whether a new cluster gets the default user even if it starts on definitions. */
  readonly keepsDefaultUser?: boolean;
}

export interface Daemon extends Pick<Node, "reload"> {
  /** As in `HttpServer.addresses`. The management API has at least one, unless `hasHttp` is false. */
  readonly management: readonly HttpAddress[];
  readonly metrics: readonly HttpAddress[];
  /** Resolves when the node has joined its cluster and serves. If it rejects, the caller must still call `stop`. */
  readonly serving: Promise<AmqpAddresses>;
  /** Resolves on a fault, such as a failed sync, after which the process must end without stopping anything. */
  readonly failed: Promise<Error>;
  readonly node: Node;
  stop(): Promise<void>;
  /** Closes at once the sockets that the node did not get from its platform: those of HTTP and of shovels. */
  abort(): void;
}

/**
 * Opens a node's data and its HTTP ports. The AMQP ports open last, so that a client that can connect is also served.
 */
export async function startDaemon(
  settings: Settings,
  logger: Logger,
  platform: Platform = nodePlatform(),
  { release, setLogLevel, isHttpLazy = false, hasHttp = true, keepsDefaultUser, ...given }: DaemonOptions = {},
): Promise<Daemon> {
  const tls = loadTls(settings, logger, platform.clock);
  const definitions = given.definitions ?? bootDefinitionsOf(settings);
  const http = hasHttp ? await import("../admin/servers.ts") : undefined;
  const directory = await platform.disk.lock(settings.data_dir);
  let fail: (error: Error) => void = () => {};
  const failed = new Promise<Error>((resolve) => {
    fail = resolve;
  });
  let node: Node | undefined;
  const servers: HttpServer[] = [];
  const stop = async (): Promise<void> => {
    await node?.stop();
    for (const server of servers.splice(0)) server.close();
    await directory.close();
  };
  const abort = (): void => {
    node?.shovels.abort();
    for (const server of servers.splice(0)) server.close();
  };
  const keep = (server: HttpServer): readonly HttpAddress[] => {
    servers.push(server);
    return server.addresses;
  };

  try {
    await refuseHalfSwapped(directory);
    await refuseHalfRestored(directory);
    const opened = await Promise.race([
      openNode({ settings, logger, platform, directory, tls, release, setLogLevel, failed: fail }),
      failed,
    ]);
    if (opened instanceof Error) throw opened;
    node = opened;
    const history = http && new NodeHistory(node);
    const management = history ? keep(await http.serveManagement(node, history, { isLazy: isHttpLazy })) : [];
    const metrics = history ? keep(await http.serveMetrics(node, history, { isLazy: isHttpLazy })) : [];
    const serving = node.serve(definitions, keepsDefaultUser);
    return { management, metrics, serving, failed, node, stop, abort, reload: opened.reload.bind(opened) };
  } catch (error) {
    await stop();
    throw error;
  }
}
