import { AmqpClient } from "../../amqp/client/client.ts";
import { ClientFailure, explain } from "../../amqp/client/errors.ts";
import type { Clock } from "../../platform/clock.ts";
import { within } from "../../primitives/time-limit.ts";
import type { ShovelEndpoints } from "./endpoint.ts";
import type { ShovelUri } from "./uri.ts";

const CLOSE_TIMEOUT_MS = 2000;

/** One connection of an end. */
export interface EndConnection {
  readonly client: AmqpClient;
  /** Ends the connection at once, so that nothing more that the broker has sent counts. */
  fail(failure: Pick<ClientFailure, "reason">): void;
}

export interface EndOptions {
  readonly uris: readonly ShovelUri[];
  readonly connectionName: string;
  readonly clock: Clock;
  readonly endpoints: ShovelEndpoints;
  /** Declares what the end needs on a new connection, and starts to use it. Rejects with a `ClientFailure`. */
  prepare(connection: EndConnection): Promise<void>;
}

/** A shovel's source or destination: a connection to the first of its URIs that works. */
export class ShovelEnd {
  /** The URI in use, or the one that was tried last. */
  uri: ShovelUri;
  /** Why it is not connected. Undefined before its first failure, and once it is connected again. */
  failure: string | undefined;
  /** Why the broker has blocked the connection's publishes, while it has. */
  blockedBy: string | undefined;
  readonly #options: EndOptions;
  #connection: EndConnection | undefined;
  #isPrepared = false;
  #isClosed = false;

  constructor(options: EndOptions) {
    this.#options = options;
    this.uri = options.uris[0] as ShovelUri;
  }

  get isConnected(): boolean {
    return this.#isPrepared && this.#connection?.client.hasEnded === false;
  }

  /** Tries each URI once, calls `connected` if one works, and resolves when none does or that connection has ended. */
  async serve(connected: () => void): Promise<void> {
    this.#isPrepared = false;
    for (const uri of this.#options.uris) {
      if (this.#isClosed || this.#isPrepared) return;
      this.uri = uri;
      this.blockedBy = undefined;
      this.failure = await new Promise<string>((ended) => void this.#connect(uri, connected, ended));
    }
  }

  /** For good, and within a few seconds. If the end is connected, it makes `lastCall` and waits until its acks are stored. */
  async close(lastCall?: (client: AmqpClient) => Promise<unknown>): Promise<void> {
    const connection = this.#connection;
    this.#isClosed = true;
    if (connection && this.isConnected) {
      const { client } = connection;
      client.resume();
      const closing = Promise.resolve(lastCall?.(client)).then(() => client.close());
      await within(this.#options.clock, CLOSE_TIMEOUT_MS, closing).catch(rethrowUnlessFailure);
    }
    this.abort();
  }

  /** For good, and at once. */
  abort(): void {
    this.#isClosed = true;
    this.#connection?.fail({ reason: "the shovel has stopped" });
  }

  async #connect(uri: ShovelUri, connected: () => void, ended: (reason: string) => void): Promise<void> {
    const { clock, prepare } = this.#options;
    const connection = await this.#dial(uri, ended).catch((error: unknown) => ended(explain(error)));
    if (!connection) return;
    const timer = clock.after(uri.timeoutMs, () => connection.fail({ reason: `no answer within ${uri.timeoutMs} ms` }));
    try {
      await connection.client.open().finally(() => timer.cancel());
      await prepare(connection);
    } catch (error) {
      rethrowUnlessFailure(error);
      connection.fail(error);
    }
    if (connection.client.hasEnded) return;
    this.#isPrepared = true;
    this.failure = undefined;
    connected();
  }

  /** Rejects if the files for TLS are missing or unusable. */
  async #dial(uri: ShovelUri, ended: (reason: string) => void): Promise<EndConnection> {
    const endpoint = await this.#options.endpoints.of(uri);
    if (this.#isClosed) throw new Error("the shovel has stopped");
    const fail: EndConnection["fail"] = ({ reason }) => {
      ended(reason);
      client.abort();
    };
    const client = new AmqpClient(endpoint, {
      name: this.#options.connectionName,
      heartbeatSeconds: uri.heartbeatSeconds,
      onFailure: fail,
      onBlocked: (reason) => {
        this.blockedBy = reason;
      },
    });
    this.#connection = { client, fail };
    return this.#connection;
  }
}

/** For a `catch`: anything but a `ClientFailure` is a fault in this program, which ends the node. */
function rethrowUnlessFailure(error: unknown): asserts error is ClientFailure {
  if (!(error instanceof ClientFailure)) throw error;
}
