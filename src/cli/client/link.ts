import { type AmqpConnectionManager, connect } from "amqp-connection-manager";
import { type Channel, type ChannelModel, type ConfirmChannel, credentials } from "amqplib";
import { nodeClock } from "../../platform/clock.ts";
import { OperatorError } from "../../platform/operator-error.ts";
import { within } from "../../primitives/time-limit.ts";
import { tell } from "../terminal.ts";
import { CONNECTION_FORCED, explain, isLoginRefused, NOT_FOUND, replyCode } from "./errors.ts";
import { brokerAddress, loginOf, type Target } from "./target.ts";

const HEARTBEAT_SECONDS = 10;
const RETRY_PAUSE_SECONDS = 0.25;
const CONNECT_TIMEOUT_MS = 10_000;
const CLOSE_TIMEOUT_MS = 5000;

export interface LinkUser {
  /** Called with a new channel after each connection, once the queue exists. */
  attach(channel: ConfirmChannel): void | Promise<void>;
  /** Called for a failure that reconnecting would not mend. */
  fail(error: OperatorError): void;
}

/**
 * Keeps a channel to the target's queue open across reconnections.
 *
 * The manager's own ChannelWrapper is not used: it rejects the publishes in flight when a connection drops, sends an
 * old channel's acks on the new one, and after a channel error waits for ever.
 */
export class BrokerLink {
  readonly #target: Target;
  readonly #user: LinkUser;
  readonly #manager: AmqpConnectionManager;
  /** The latest failure of each URL since the last connection. */
  readonly #failures = new Map<string, string>();
  /** Of the broker last connected to. */
  #address: string | undefined;
  #channel: ConfirmChannel | undefined;
  #reconnectDeadline: NodeJS.Timeout | undefined;

  constructor(target: Target, user: LinkUser) {
    this.#target = target;
    this.#user = user;
    this.#manager = connect(target.urls.map(withOptions), {
      heartbeatIntervalInSeconds: HEARTBEAT_SECONDS,
      reconnectTimeInSeconds: RETRY_PAUSE_SECONDS,
    })
      .on("connect", ({ url }) => this.#onConnect(String(url)))
      .on("connectFailed", ({ err, url }) => this.#onConnectFailed(err, String(url)))
      .on("disconnect", ({ err }) => this.#onDisconnect(err))
      .on("blocked", ({ reason }) => tell(`the broker blocks publishing (${reason}); waiting`))
      .on("unblocked", () => tell("the broker accepts publishing again"));
  }

  /** Undefined while there is no channel to write on. */
  get channel(): ConfirmChannel | undefined {
    return this.#channel;
  }

  /** Closes the channel first, which makes the broker take in its acks. Never fails, and never waits for long. */
  async close(): Promise<void> {
    const channel = this.#channel;
    this.#channel = undefined;
    const closed = Promise.allSettled([channel?.close()]).then(() => {
      clearTimeout(this.#reconnectDeadline);
      const connected = this.#manager.isConnected();
      const managerClosed = this.#manager.close().catch(() => {});
      // Between two attempts, the manager's promise never settles.
      return connected ? managerClosed : undefined;
    });
    await within(nodeClock, CLOSE_TIMEOUT_MS, closed);
  }

  #onConnect(url: string): void {
    const connection = this.#manager.connection;
    if (connection === undefined) return;
    if (this.#address !== undefined) tell(`reconnected to ${brokerAddress(url)}`);
    this.#address = brokerAddress(url);
    this.#failures.clear();
    this.#attach(connection).catch((error: unknown) => {
      // If the connection has gone meanwhile, the next one starts over.
      if (this.#manager.connection === connection) this.#fail(`cannot use ${this.#target.queue}`, error);
    });
  }

  async #attach(connection: ChannelModel): Promise<void> {
    await ensureQueue(connection, this.#target);
    const channel = await connection.createConfirmChannel();
    if (this.#manager.connection !== connection) return;
    clearTimeout(this.#reconnectDeadline);
    this.#reconnectDeadline = undefined;
    this.#channel = channel;
    channel.on("error", (error) => this.#fail("the broker closed the channel", error));
    // Ahead of amqplib's own listener, which fails the open confirms: they must not look like nacks.
    channel.prependOnceListener("close", () => {
      this.#channel = undefined;
    });
    await this.#user.attach(channel);
  }

  #onConnectFailed(error: Error, url: string): void {
    if (isLoginRefused(error)) {
      this.#fail(`${brokerAddress(url)} refused the login`, error);
      return;
    }
    this.#failures.set(url, `${brokerAddress(url)} (${explain(error)})`);
    // At the start each URL gets one try, since a wrong address is likelier than a restart.
    if (this.#address === undefined && this.#target.urls.every((each) => this.#failures.has(each))) {
      this.#user.fail(new OperatorError(`cannot connect to ${this.#describeFailures()}`));
    }
  }

  #onDisconnect(error: Error | undefined): void {
    const code = replyCode(error);
    // Any other code is an objection to what was sent, and sending it again would only repeat that.
    if (code !== undefined && code !== CONNECTION_FORCED) {
      this.#fail("the broker closed the connection", error);
      return;
    }
    tell(`lost the connection to ${this.#address} (${explain(error ?? "closed")}); reconnecting`);
    const seconds = this.#target.reconnectTimeoutSeconds;
    this.#reconnectDeadline ??= setTimeout(() => {
      this.#user.fail(new OperatorError(`could not reconnect within ${seconds} s to ${this.#describeFailures()}`));
    }, seconds * 1000);
  }

  #describeFailures(): string {
    return [...this.#failures.values()].join(" or ") || `${this.#address}`;
  }

  #fail(what: string, cause: unknown): void {
    this.#user.fail(new OperatorError(`${what}: ${explain(cause)}`, { cause }));
  }
}

/** Left to itself, amqplib reads a URL's percent-encoded bytes as Latin-1, which breaks a login that is not ASCII. */
function withOptions(url: string): { url: string; connectionOptions: object } {
  const { user, password } = loginOf(url);
  const options = { timeout: CONNECT_TIMEOUT_MS, noDelay: true, credentials: credentials.plain(user, password) };
  return { url, connectionOptions: options };
}

/** Looks before it declares, because a declare fails on a queue that exists with other arguments. */
async function ensureQueue(connection: ChannelModel, { queue, queueType, declares }: Target): Promise<void> {
  try {
    await onSpareChannel(connection, (channel) => channel.checkQueue(queue));
  } catch (error) {
    if (declares === "never" || replyCode(error) !== NOT_FOUND) throw error;
    if (declares === "with-type" && queueType === undefined) {
      throw new OperatorError(`${explain(error)}; to have it declared, give --queue-type classic or quorum`);
    }
    const options = { durable: true, arguments: queueType === undefined ? {} : { "x-queue-type": queueType } };
    await onSpareChannel(connection, (channel) => channel.assertQueue(queue, options));
  }
}

/** A refusal closes the channel that it comes on. */
async function onSpareChannel(connection: ChannelModel, call: (channel: Channel) => Promise<unknown>): Promise<void> {
  const channel = await connection.createChannel();
  // The call's promise carries the same error.
  channel.on("error", () => {});
  await call(channel);
  await channel.close();
}
