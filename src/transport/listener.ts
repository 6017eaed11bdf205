import { AmqpError } from "../amqp/errors.ts";
import type { Timer } from "../platform/clock.ts";
import { type Address, formatAddress, type Network, type Server, type Socket } from "../platform/network/network.ts";
import type { TlsListenerOptions } from "../platform/network/tls.ts";
import { Signal } from "../primitives/signal.ts";
import { Connection } from "../protocols/amqp091/connection.ts";
import type { ConnectionContext } from "./context.ts";
import { TICK_MS } from "./heartbeats.ts";

/** Longer than an election, and short enough for clients to try another node before their users give up. */
const MAX_CUT_OFF_MS = 5000;
/** Each may cost a frame of 8 KiB and the state of a TLS handshake. */
const MAX_STRANGERS = 8192;

type Protocol = "amqp" | "amqp/ssl";

export interface Endpoint {
  readonly address: Address;
  readonly tls?: TlsListenerOptions;
}

/** Accepts AMQP clients, and keeps time for all of them with one timer. */
export class Listener {
  readonly connections = new Set<Connection>();
  readonly ports: [Protocol, Address][] = [];
  readonly #context: ConnectionContext;
  readonly maxConnections: number;
  readonly #someoneLeft = new Signal();
  /** Those who had not logged in when last looked at, the oldest first. */
  readonly #strangers = new Set<Connection>();
  #servers: Server[] = [];
  #isOpen = false;
  #timer: Timer | undefined;
  #cutOffMs = 0;
  #acceptedCount = 0;

  constructor(context: ConnectionContext, maxConnections: number) {
    this.#context = context;
    this.maxConnections = maxConnections;
    context.alarms.onChange(() => {
      for (const connection of this.connections) connection.alarmsChanged();
    });
    context.broker.groups.onAccessChanged(() => {
      for (const connection of this.connections) connection.reviewAccess();
    });
    context.broker.groups.peers.onLeaseRenewed(() => {
      this.#cutOffMs = 0;
      for (const connection of this.connections) connection.wake();
    });
  }

  get isServing(): boolean {
    return this.#isOpen && this.#cutOffMs < MAX_CUT_OFF_MS;
  }

  get isFull(): boolean {
    return this.connections.size >= this.maxConnections;
  }

  async open(network: Network, endpoints: readonly Endpoint[]): Promise<void> {
    const { settings, clock, logger } = this.#context;
    const backlog = settings["tcp_listen_options.backlog"];
    const accept = (socket: Socket): void => this.#accept(socket);
    if (endpoints.length === 0) logger.warn({}, "no AMQP client can connect, since the settings close every listener");
    for (const { address, tls } of endpoints) {
      const server = await (tls
        ? network.listenTls(address, backlog, accept, tls)
        : network.listen(address, backlog, accept));
      this.#servers.push(server);
      this.ports.push([tls ? "amqp/ssl" : "amqp", server.address]);
      this.#timer ??= clock.every(TICK_MS, () => this.#tick());
    }
    this.#isOpen = true;
  }

  addressesOf(protocol: Protocol): Address[] {
    return this.ports.filter(([spoken]) => spoken === protocol).map(([, address]) => address);
  }

  /** Stops accepting, tells every client why it must go, and resolves when all have. */
  async close(): Promise<void> {
    for (const server of this.#servers) server.close();
    this.#servers = [];
    this.#isOpen = false;
    const reason = new AmqpError("CONNECTION_FORCED", "broker forced connection closure with reason 'shutdown'");
    for (const connection of this.connections) connection.close(reason);
    await this.#someoneLeft.until(() => this.connections.size === 0);
    this.#timer?.cancel();
  }

  #tick(): void {
    const wasServing = this.isServing;
    this.#cutOffMs = this.#context.broker.groups.peers.hasLease ? 0 : this.#cutOffMs + TICK_MS;
    if (wasServing && !this.isServing) {
      this.#context.logger.error({}, "cut off from the majority of the cluster: clients are sent away until that ends");
      const reason = new AmqpError("CONNECTION_FORCED", "this node is cut off from the majority of its cluster");
      for (const connection of this.connections) connection.close(reason);
    }
    for (const connection of this.connections) connection.tick();
  }

  #accept(socket: Socket): void {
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
    const connection = new Connection(this.#context, socket, ++this.#acceptedCount);
    this.connections.add(connection);
    this.#strangers.add(connection);
    void connection.run().then(() => this.#forget(connection));
  }

  /** Whoever has been longest at logging in gives way, so that a crowd which never does locks nobody out. */
  #makeRoom(): void {
    for (const stranger of this.#strangers) {
      if (!this.isFull && this.#strangers.size < MAX_STRANGERS) return;
      this.#strangers.delete(stranger);
      if (stranger.isOpen) continue;
      stranger.drop("it had not logged in, and a newer client needed its place");
      this.#forget(stranger);
    }
  }

  #forget(connection: Connection): void {
    this.connections.delete(connection);
    this.#strangers.delete(connection);
    this.#someoneLeft.notify();
  }
}
