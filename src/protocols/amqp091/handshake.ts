import { serverProperties } from "../../amqp/dialect.ts";
import { AmqpError } from "../../amqp/errors.ts";
import { tableToJson } from "../../amqp/field-json.ts";
import { asBoolean, asTable, booleanField, type FieldTable, tableField, textField } from "../../amqp/field-table.ts";
import { FRAME_MIN_BYTES } from "../../amqp/frames.ts";
import { type AmqpMethod, type MethodOf, methodKey } from "../../amqp/methods.ts";
import type { Connection, OpenRequest } from "../../transport/connection.ts";
import { mechanismsFor } from "../../transport/sasl.ts";

const START_OK: number = methodKey("connection.start-ok");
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
    const texts = Object.entries(serverProperties(settings.cluster_name, version));
    const properties: FieldTable = new Map([
      ["capabilities", tableField(new Map(CAPABILITIES.map((name) => [name, booleanField(true)])))],
      ...texts.map(([name, text]) => [name, textField(text)] as const),
    ]);
    const offers = {
      mechanisms: Buffer.from(mechanismsFor(settings, this.#connection.tls.certificate).join(" ")),
      locales: Buffer.from("en_US"),
    };
    this.#send({ name: "connection.start", versionMajor: 0, versionMinor: 9, serverProperties: properties, ...offers });
  }

  /** Takes the client's next method, and returns the result if that was the last. Throws if it is refused. */
  take(method: AmqpMethod): HandshakeResult | undefined {
    if (!this.#client) this.#logIn(expect(method, "connection.start-ok"));
    else if (!this.#tuning) this.#tune(expect(method, "connection.tune-ok"));
    else return { ...this.#client, ...this.#tuning, vhost: expect(method, "connection.open").virtualHost };
    return undefined;
  }

  #logIn({ clientProperties, mechanism, response }: MethodOf<"connection.start-ok">): void {
    const connection = this.#connection;
    const { broker, settings } = connection.context;
    const properties = tableToJson(clientProperties);
    connection.identify(properties);
    this.#capabilities = asTable(clientProperties.get("capabilities"));
    connection.auth.logIn(mechanism, response, broker.counters.logins.amqp091, {
      accepted: (user) => {
        this.#client = { user, mechanism, clientProperties: properties };
        const { channel_max: channelMax, frame_max: frameMax, heartbeat } = settings;
        this.#send({ name: "connection.tune", channelMax, frameMax, heartbeat });
      },
      refused: (error) => connection.close(error, START_OK),
    });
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
