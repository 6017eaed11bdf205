import { setTimeout as delay } from "node:timers/promises";
import { AmqpClient } from "../../amqp/client/client.ts";
import type { AmqpEndpoint } from "../../amqp/client/endpoint.ts";
import { ACCESS_REFUSED, ClientFailure, replyCode } from "../../amqp/client/errors.ts";
import { MessageChannel } from "../../amqp/client/message-channel.ts";
import { nodeClock } from "../../platform/clock.ts";
import { OperatorError } from "../../platform/operator-error.ts";
import { within } from "../../primitives/time-limit.ts";
import { tell } from "../terminal.ts";
import { Deferred } from "./deferred.ts";
import type { BrokerTarget } from "./target.ts";

const HEARTBEAT_SECONDS = 10;
const RETRY_PAUSE_MS = 250;
const CONNECT_TIMEOUT_SECONDS = 10;
const CLOSE_TIMEOUT_MS = 5000;

export interface LinkUser {
  /** The name under which the broker lists the connection. */
  readonly name: string;
  /** Called first on each new connection, to check or declare a queue. */
  prepare?(client: AmqpClient): Promise<void>;
  /** Called with the channel of each new connection, once that is prepared. */
  attach(channel: MessageChannel): void | Promise<void>;
  /** Called once, for a failure that reconnecting would not mend. */
  fail(error: OperatorError): void;
}

/** Keeps a channel open to one of a target's brokers, and connects again whenever the connection is lost. */
export class BrokerLink {
  readonly #target: BrokerTarget;
  readonly #user: LinkUser;
  /** The latest failure of each broker since the last connection. */
  readonly #failures = new Map<AmqpEndpoint, string>();
  #client: AmqpClient | undefined;
  #channel: MessageChannel | undefined;
  /** The address of the broker last connected to. */
  #address: string | undefined;
  #reconnectDeadline: NodeJS.Timeout | undefined;
  #hasEnded = false;

  constructor(target: BrokerTarget, user: LinkUser) {
    this.#target = target;
    this.#user = user;
    this.#keepConnected().catch((error: unknown) => {
      if (!(error instanceof OperatorError)) throw error;
      this.#fail(error);
    });
  }

  /** Undefined while there is no channel to write on. */
  get channel(): MessageChannel | undefined {
    return this.#channel;
  }

  /** Waits until the broker has read the last acks, but never for long, and never fails. */
  async close(): Promise<void> {
    const channel = this.#channel;
    this.#hasEnded = true;
    this.#channel = undefined;
    clearTimeout(this.#reconnectDeadline);
    if (channel) await within(nodeClock, CLOSE_TIMEOUT_MS, channel.close()).catch(() => {});
    this.#client?.abort();
  }

  async #keepConnected(): Promise<void> {
    const { endpoints } = this.#target;
    for (;;) {
      for (const endpoint of endpoints) {
        if (this.#hasEnded) return;
        await this.#useOnce(endpoint);
        // At the start each broker gets one try, since a wrong address is likelier than a restart.
        if (this.#address !== undefined) await delay(RETRY_PAUSE_MS);
      }
      if (this.#address === undefined) throw new OperatorError(`cannot connect to ${this.#describeFailures()}`);
    }
  }

  /** Connects, and returns when that has failed or the connection is lost. Throws if another try would not help. */
  async #useOnce(endpoint: AmqpEndpoint): Promise<void> {
    const ended = new Deferred();
    ended.promise.catch(() => {});
    const onFailure = (failure: unknown): void => {
      if (client === this.#client) this.#channel = undefined;
      ended.reject(failure);
    };
    const options = { name: this.#user.name, heartbeatSeconds: HEARTBEAT_SECONDS, onFailure, onBlocked: tellBlocked };
    const client = new AmqpClient(endpoint, options);
    this.#client = client;
    try {
      if (!(await this.#open(client, endpoint))) return;
      this.#attach(client, onFailure).catch(onFailure);
      await ended.promise;
    } catch (error) {
      if (!(error instanceof ClientFailure && error.isTransient)) throw error;
      if (!this.#hasEnded) this.#onLost(error);
    } finally {
      client.abort();
    }
  }

  /** Returns whether the connection is open. */
  async #open(client: AmqpClient, endpoint: AmqpEndpoint): Promise<boolean> {
    const opening = client.open().then(() => true);
    try {
      if (await within(nodeClock, CONNECT_TIMEOUT_SECONDS * 1000, opening)) {
        if (this.#address !== undefined) tell(`reconnected to ${endpoint.address}`);
        this.#address = endpoint.address;
        this.#failures.clear();
        return true;
      }
      this.#failures.set(endpoint, `no answer within ${CONNECT_TIMEOUT_SECONDS} s`);
    } catch (error) {
      if (!(error instanceof ClientFailure)) throw error;
      if (replyCode(error) === ACCESS_REFUSED) {
        throw new OperatorError(`${endpoint.address} refused the login: ${error.reason}`);
      }
      this.#failures.set(endpoint, error.reason);
    }
    return false;
  }

  async #attach(client: AmqpClient, onFailure: (failure: ClientFailure) => void): Promise<void> {
    await this.#user.prepare?.(client);
    const channel = new MessageChannel(client, onFailure);
    await channel.selectConfirms();
    if (this.#hasEnded || client.hasEnded) return;
    clearTimeout(this.#reconnectDeadline);
    this.#reconnectDeadline = undefined;
    this.#channel = channel;
    await this.#user.attach(channel);
  }

  #onLost({ reason }: ClientFailure): void {
    this.#channel = undefined;
    tell(`lost the connection to ${this.#address} (${reason}); reconnecting`);
    const seconds = this.#target.reconnectTimeoutSeconds;
    this.#reconnectDeadline ??= setTimeout(() => {
      this.#fail(new OperatorError(`could not reconnect within ${seconds} s to ${this.#describeFailures()}`));
    }, seconds * 1000);
  }

  #describeFailures(): string {
    const failures = [...this.#failures].map(([{ address }, reason]) => `${address} (${reason})`);
    return failures.join(" or ") || `${this.#address}`;
  }

  #fail(error: OperatorError): void {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    this.#user.fail(error);
  }
}

function tellBlocked(reason: string | undefined): void {
  tell(
    reason === undefined ? "the broker accepts publishing again" : `the broker blocks publishing (${reason}); waiting`,
  );
}
