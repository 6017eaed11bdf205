import { AmqpError } from "../amqp/errors.ts";
import { Signal } from "../flow/signal.ts";
import type { Timer } from "../platform/clock.ts";
import { type Address, formatAddress, type Network, type Server, type Socket } from "../platform/network.ts";
import { Connection } from "./connection.ts";
import type { ConnectionContext } from "./context.ts";
import { TICK_MS } from "./pulse.ts";

/** Accepts AMQP clients, and keeps time for all of them with one timer. */
export class Listener {
  readonly connections = new Set<Connection>();
  readonly #context: ConnectionContext;
  readonly #maxConnections: number;
  readonly #someoneLeft = new Signal();
  #server: Server | undefined;
  #timer: Timer | undefined;

  constructor(context: ConnectionContext, maxConnections: number) {
    this.#context = context;
    this.#maxConnections = maxConnections;
    context.alarms.onChange(() => {
      for (const connection of this.connections) connection.alarmsChanged();
    });
  }

  get isListening(): boolean {
    return this.#server !== undefined;
  }

  get isFull(): boolean {
    return this.connections.size >= this.#maxConnections;
  }

  async listen(network: Network, address: Address): Promise<Address> {
    const { settings, clock } = this.#context;
    this.#server = await network.listen(address, settings["tcp_listen_options.backlog"], (socket) =>
      this.#accept(socket),
    );
    this.#timer = clock.every(TICK_MS, () => {
      for (const connection of this.connections) connection.tick();
    });
    return this.#server.address;
  }

  /** Stops accepting, tells every client why it must go, and resolves when all have. */
  async close(): Promise<void> {
    this.#server?.close();
    this.#server = undefined;
    const reason = new AmqpError("CONNECTION_FORCED", "broker forced connection closure with reason 'shutdown'");
    for (const connection of this.connections) connection.close(reason);
    await this.#someoneLeft.until(() => this.connections.size === 0);
    this.#timer?.cancel();
  }

  #accept(socket: Socket): void {
    if (this.isFull) {
      const fields = { client: formatAddress(socket.remote), limit: this.#maxConnections };
      this.#context.logger.warn(fields, "connection refused: this node has as many as it may");
      socket.destroy();
      return;
    }
    const connection = new Connection(this.#context, socket);
    this.connections.add(connection);
    void connection.run().then(() => {
      this.connections.delete(connection);
      this.#someoneLeft.notify();
    });
  }
}
