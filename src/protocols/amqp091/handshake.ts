import { DIALECT } from "../../amqp/dialect.ts";
import { AmqpError, rethrowUnlessRefusal } from "../../amqp/errors.ts";
import { tableToJson } from "../../amqp/field-json.ts";
import { asBoolean, asTable, booleanField, type FieldTable, tableField, textField } from "../../amqp/field-table.ts";
import { FRAME_MIN_BYTES } from "../../amqp/frames.ts";
import type { AmqpMethod, MethodOf } from "../../amqp/methods.ts";
import { INTERNAL_USER } from "../../broker/access/internal-user.ts";
import { isLoopback } from "../../platform/network/network.ts";
import type { Connection, OpenRequest } from "../../transport/connection.ts";
import { credentialsOf, mechanismsFor } from "../../transport/sasl.ts";

const CAPABILITIES: readonly string[] = [
  "publisher_confirms",
  "exchange_exchange_bindings",
  "basic.nack",
  "consumer_cancel_notify",
  "connection.blocked",
  "consumer_priorities",
  "authentication_failure_close",
  "per_consumer_qos",
  "direct_reply_to",
];

export type HandshakeResult = Omit<OpenRequest, "protocol" | "heartbeats">;

type Tuning = Pick<HandshakeResult, "channelMax" | "frameMax" | "heartbeatSeconds">;

/** The steps from `connection.start` to `connection.open`: logging in, agreeing on limits, and naming a virtual host. */
export class Handshake {
  readonly #connection: Connection;
  readonly #send: (method: AmqpMethod) => void;
  #capabilities: FieldTable | undefined;
  /** Set by a `connection.start-ok` with valid credentials. */
  #client: Pick<HandshakeResult, "user" | "mechanism" | "clientProperties"> | undefined;
  /** Set by `connection.tune-ok`. */
  #tuning: Tuning | undefined;

  constructor(connection: Connection, send: (method: AmqpMethod) => void) {
    this.#connection = connection;
    this.#send = send;
  }

  /** Whether the client understands a `connection.close` at this step. */
  get understandsClose(): boolean {
    return this.#client !== undefined || this.supports("authentication_failure_close");
  }

  /** Whether the client has announced this capability. */
  supports(capability: string): boolean {
    return asBoolean(this.#capabilities?.get(capability)) === true;
  }

  start(): void {
    const { settings, version } = this.#connection.context;
    const serverProperties: FieldTable = new Map([
      ["capabilities", tableField(new Map(CAPABILITIES.map((name) => [name, booleanField(true)])))],
      ["cluster_name", textField(settings.cluster_name)],
      ["product", textField(DIALECT.product)],
      ["version", textField(DIALECT.version)],
      ["platform", textField(`Weir on Node.js ${process.versions.node}`)],
      ["weir_version", textField(version)],
    ]);
    const offers = {
      mechanisms: Buffer.from(mechanismsFor(settings, this.#connection.tls.certificate).join(" ")),
      locales: Buffer.from("en_US"),
    };
    this.#send({ name: "connection.start", versionMajor: 0, versionMinor: 9, serverProperties, ...offers });
  }

  /** Takes the client's next method, and returns the result if that was the last. Throws if it is refused. */
  take(method: AmqpMethod): HandshakeResult | undefined {
    if (!this.#client) this.#logIn(expect(method, "connection.start-ok"));
    else if (!this.#tuning) this.#tune(expect(method, "connection.tune-ok"));
    else return { ...this.#client, ...this.#tuning, vhost: expect(method, "connection.open").virtualHost };
    return undefined;
  }

  #logIn({ clientProperties, mechanism, response }: MethodOf<"connection.start-ok">): void {
    const { context, isTrusted } = this.#connection;
    const properties = tableToJson(clientProperties);
    this.#connection.identify(properties);
    this.#capabilities = asTable(clientProperties.get("capabilities"));
    const user = isTrusted ? INTERNAL_USER : this.#authenticate(mechanism, response);
    this.#client = { user, mechanism, clientProperties: properties };
    const { channel_max: channelMax, frame_max: frameMax, heartbeat } = context.settings;
    this.#send({ name: "connection.tune", channelMax, frameMax, heartbeat });
  }

  #authenticate(mechanism: string, response: Buffer): HandshakeResult["user"] {
    const { context, tls, remote } = this.#connection;
    const { broker, settings } = context;
    const { certificate } = tls;
    const offered = mechanismsFor(settings, certificate).find((name) => name === mechanism);
    if (!offered) {
      throw new AmqpError("COMMAND_INVALID", `unknown authentication mechanism '${mechanism}'`);
    }
    try {
      const user = broker.authenticate(credentialsOf(offered, response, settings, certificate), isLoopback(remote));
      broker.counters.logins.amqp091.succeeded++;
      return user;
    } catch (cause) {
      rethrowUnlessRefusal(cause);
      broker.counters.logins.amqp091.failed++;
      const refusal = `Login was refused using authentication mechanism ${mechanism}. For details see the broker logfile.`;
      throw new AmqpError("ACCESS_REFUSED", refusal, { cause });
    }
  }

  #tune({ channelMax, frameMax, heartbeat }: MethodOf<"connection.tune-ok">): void {
    const { settings } = this.#connection.context;
    this.#tuning = {
      channelMax: negotiate("channel_max", channelMax, 1, settings.channel_max),
      frameMax: negotiate("frame_max", frameMax, FRAME_MIN_BYTES, settings.frame_max),
      heartbeatSeconds: heartbeat,
    };
  }
}

function expect<Name extends AmqpMethod["name"]>(method: AmqpMethod, name: Name): MethodOf<Name> {
  if (method.name !== name) throw new AmqpError("COMMAND_INVALID", `expected '${name}', got '${method.name}'`);
  return method as MethodOf<Name>;
}

/** Returns the agreed value of a limit, or throws if the client asks for too much or too little. Its 0 accepts ours. */
function negotiate(field: string, asked: number, min: number, max: number): number {
  const refuse = (problem: string): AmqpError =>
    new AmqpError("NOT_ALLOWED", `negotiated ${field} = ${asked} is ${problem}`);
  if (asked > max) throw refuse(`higher than the maximum allowed value (${max})`);
  if (asked !== 0 && asked < min) throw refuse(`lower than the minimum allowed value (${min})`);
  return asked || max;
}
