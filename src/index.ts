// The package's entry for programs. Its declarations are shipped alone, so the public types refer to no other file.
import { checkOptions } from "./embedded/options.ts";
import { BrokerThread } from "./embedded/thread-handle.ts";

export interface StartOptions {
  /** The AMQP port. The default, 0, picks a free one. The nodes of a cluster take consecutive ports. */
  readonly port?: number | undefined;
  /** Opens the console, the HTTP API and the metrics, on free ports or on these. They are closed by default. */
  readonly http?: boolean | HttpPorts | undefined;
  /** How many nodes to run as a cluster, from 1 to 5. */
  readonly nodes?: number | undefined;
  /** Keeps the data in this directory, and not in memory. */
  readonly dataDir?: string | undefined;
  /** What to declare at each start: definitions in RabbitMQ's format, or the path of a file or a directory of them. */
  readonly definitions?: object | string | undefined;
  /** Settings by their keys in the settings file, such as `{ heartbeat: 5, max_message_size: "1MiB" }`. */
  readonly settings?: Readonly<Record<string, string | number | boolean | undefined>> | undefined;
  /** Gets the broker's log, which otherwise goes nowhere. */
  readonly onLog?: ((record: BrokerLogRecord) => void) | undefined;
}

export interface HttpPorts {
  readonly managementPort?: number | undefined;
  readonly metricsPort?: number | undefined;
}

export interface BrokerLogRecord {
  readonly level: "debug" | "info" | "warn" | "error";
  readonly node: string;
  readonly msg: string;
  readonly [field: string]: unknown;
}

/** They stay the same until the broker stops. */
export interface BrokerUrls {
  /** For AMQP clients, with the default user, its password and the default virtual host. */
  readonly url: string;
  /** The console, with the HTTP API under `/api`. Undefined without the option `http`. */
  readonly managementUrl: string | undefined;
  /** For Prometheus. Undefined without the option `http`. */
  readonly metricsUrl: string | undefined;
}

export interface EmbeddedNode extends BrokerUrls {
  readonly name: string;
  /** Ends the node as a crash would, with no word to its clients or peers. Its data is kept. */
  kill(): Promise<void>;
  /**
   * Stops the node if it runs, and starts it on its data. Resolves when it serves, or sooner if most nodes are killed,
   * since it cannot serve without them.
   */
  restart(): Promise<void>;
}

/** Its URLs are those of its first node. Calls take effect in the order in which they are made. */
export interface EmbeddedBroker extends BrokerUrls, AsyncDisposable {
  readonly nodes: readonly [EmbeddedNode, ...EmbeddedNode[]];
  /** Resolves if the broker ends by a fault, such as a failed write. Every method then rejects with that error. */
  readonly failed: Promise<Error>;
  /** Closes the connections, and makes the broker as it was at its start. Refused with a `dataDir`. */
  reset(): Promise<void>;
  /** Stops all nodes and starts them again. What is durable stays. */
  restart(): Promise<void>;
  /** Blocks publishers until `clearAlarm`, `reset` or `restart`. The default is `memory`. */
  raiseAlarm(resource?: "memory" | "disk"): Promise<void>;
  /** Takes back an alarm that `raiseAlarm` raised. The default is both. */
  clearAlarm(resource?: "memory" | "disk"): Promise<void>;
  /** Cuts the socket of every AMQP client, as a failing network would. */
  dropConnections(): Promise<void>;
  /** Closes the connections and the ports, and frees the memory. A second call does nothing more. */
  stop(): Promise<void>;
}

/** Starts a broker in a thread of this process, and resolves when clients can connect. */
export async function startBroker(options: StartOptions = {}): Promise<EmbeddedBroker> {
  const launch = checkOptions(options);
  const thread = new BrokerThread(options.onLog);
  const nodes = (await thread.start(launch)).map(
    (node, index): EmbeddedNode => ({
      ...node,
      kill: () => thread.call("killNode", index),
      restart: () => thread.call("restartNode", index),
    }),
  ) as [EmbeddedNode, ...EmbeddedNode[]];
  const [{ url, managementUrl, metricsUrl }] = nodes;
  return {
    url,
    managementUrl,
    metricsUrl,
    nodes,
    failed: thread.failed,
    reset: () => thread.call("reset"),
    restart: () => thread.call("restart"),
    raiseAlarm: (resource = "memory") => thread.call("raiseAlarm", resource),
    clearAlarm: (resource) => thread.call("clearAlarm", resource),
    dropConnections: () => thread.call("dropConnections"),
    stop: () => thread.stop(),
    [Symbol.asyncDispose]: () => thread.stop(),
  };
}
