import { AmqpError } from "../amqp/errors.ts";
import type { Timer } from "../platform/clock.ts";
import { type Address, formatAddress, type Network, type Server, type Socket } from "../platform/network/network.ts";
import type { TlsTerminator } from "../platform/network/tls-terminator.ts";
import { Signal } from "../primitives/signal.ts";
import type { ClientConnection } from "./client.ts";
import { Connection, type WireProtocols } from "./connection.ts";
import type { ConnectionContext } from "./context.ts";
import { TICK_MS } from "./heartbeats.ts";
import { ProxiedSockets } from "./proxied-sockets.ts";

/**
 * A node that has been cut off from the majority for this long closes its connections. That is longer than an election,
 * and short enough for clients to try another node before their users give up.
 */
const MAX_CUT_OFF_MS = 5000;
/** The limit on connections that have not logged in. Each may cost a frame of 8 KiB and the state of a TLS handshake. */
const MAX_NOT_LOGGED_IN = 8192;

/** As RabbitMQ's API calls a port without and with TLS. */
type PortProtocol = "amqp" | "amqp/ssl";

export interface ListenerOptions {
  readonly address: Address;
  readonly tls?: TlsTerminator;
}

/** Accepts clients on all AMQP ports, and runs the time-outs of all their connections from one timer. */
export class Listener {
  readonly ports: [PortProtocol, Address][] = [];
  readonly #context: ConnectionContext;
  readonly maxConnections: number;
  readonly #protocols: WireProtocols;
  readonly #connections = new Set<Connection>();
  readonly #connectionEnded = new Signal();
  /** The connections that had not logged in when `#makeRoom` last looked at them, the oldest first. */
  readonly #notLoggedIn = new Set<Connection>();
  readonly #proxied: ProxiedSockets;
  #servers: Server[] = [];
  #isOpen = false;
  #timer: Timer | undefined;
  #cutOffMs = 0;
  #acceptedCount = 0;

  constructor(context: ConnectionContext, maxConnections: number, protocols: WireProtocols) {
    this.#protocols = protocols;
    this.#context = context;
    this.maxConnections = maxConnections;
    this.#proxied = new ProxiedSockets(context, () => maxConnections - this.#connections.size);
    context.alarms.onChange(() => {
      for (const connection of this.#connections) connection.alarmsChanged();
    });
    context.broker.groups.onAccessChanged(() => {
      for (const connection of this.#connections) connection.reviewAccess();
    });
    context.broker.groups.peers.onLeaseRenewed(() => {
      this.#cutOffMs = 0;
      for (const connection of this.#connections) connection.reader.wake();
    });
  }

  /** In the order of their serial numbers. */
  get connections(): ReadonlySet<ClientConnection> {
    return this.#connections;
  }

  get isServing(): boolean {
    return this.#isOpen && this.#cutOffMs < MAX_CUT_OFF_MS;
  }

  get isFull(): boolean {
    return this.#connections.size >= this.maxConnections;
  }

  async open(network: Network, endpoints: readonly ListenerOptions[]): Promise<void> {
    const { settings, clock, logger } = this.#context;
    const backlog = settings["tcp_listen_options.backlog"];
    const accept = (socket: Socket): void => this.accept(socket);
    const proxy = settings.proxy_protocol ? this.#proxied.watch.bind(this.#proxied) : undefined;
    if (endpoints.length === 0) logger.warn({}, "no AMQP client can connect, since the settings close every listener");
    this.#timer = clock.every(TICK_MS, () => this.#tick());
    for (const { address, tls } of endpoints) {
      const server = await network.listen(address, backlog, accept, { proxy, tls });
      this.#servers.push(server);
      this.ports.push([tls ? "amqp/ssl" : "amqp", server.address]);
    }
    this.#isOpen = true;
  }

  addressesOf(protocol: PortProtocol): Address[] {
    return this.ports.filter(([kind]) => kind === protocol).map(([, address]) => address);
  }

  /** Stops accepting, tells every client why it must go, and resolves when all have. */
  async close(): Promise<void> {
    for (const server of this.#servers) server.close();
    this.#servers = [];
    this.#proxied.close();
    this.#isOpen = false;
    const reason = new AmqpError("CONNECTION_FORCED", "broker forced connection closure with reason 'shutdown'");
    for (const connection of this.#connections) connection.close(reason);
    await this.#connectionEnded.until(() => this.#connections.size === 0);
    this.#timer?.cancel();
  }

  /** Cuts the sockets of all clients but the node's own, and resolves when they are gone. */
  async dropClients(reason: string): Promise<void> {
    const clients = [...this.#connections].filter(({ isTrusted }) => !isTrusted);
    for (const client of clients) client.drop(reason);
    await this.#connectionEnded.until(() => !clients.some((client) => this.#connections.has(client)));
  }

  #tick(): void {
    const wasServing = this.isServing;
    this.#cutOffMs = this.#context.broker.groups.peers.hasLease ? 0 : this.#cutOffMs + TICK_MS;
    if (wasServing && !this.isServing) {
      this.#context.logger.error({}, "cut off from the majority of the cluster: clients are sent away until that ends");
      const reason = new AmqpError("CONNECTION_FORCED", "this node is cut off from the majority of its cluster");
      for (const connection of this.#connections) connection.close(reason);
    }
    for (const connection of this.#connections) connection.tick();
  }

  /** Serves a client of one of the ports, or one in this process. */
  accept(socket: Socket): void {
    if (this.#cutOffMs >= MAX_CUT_OFF_MS) {
      socket.destroy();
      return;
    }
    this.#makeRoom();
    if (this.isFull) {
      const fields = { client: formatAddress(socket.remote), limit: this.maxConnections };
      this.#context.logger.warn(fields, "connection refused: this node has as many as it may");
      socket.destroy();
      return;
    }
    const connection = new Connection(this.#context, socket, ++this.#acceptedCount, this.#protocols);
    this.#connections.add(connection);
    this.#notLoggedIn.add(connection);
    void connection.run().then(() => this.#forget(connection));
  }

  /** At a limit, drops the oldest connection that has not logged in, so that idle sockets cannot lock clients out. */
  #makeRoom(): void {
    for (const connection of this.#notLoggedIn) {
      if (!this.isFull && this.#notLoggedIn.size < MAX_NOT_LOGGED_IN) return;
      this.#notLoggedIn.delete(connection);
      if (connection.login) continue;
      connection.drop("it had not logged in, and a newer client needed its place");
      this.#forget(connection);
    }
  }

  #forget(connection: Connection): void {
    this.#connections.delete(connection);
    this.#notLoggedIn.delete(connection);
    this.#connectionEnded.notify();
  }
}
