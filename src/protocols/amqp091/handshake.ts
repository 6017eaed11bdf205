import { AmqpError, rethrowUnlessRefusal } from "../../amqp/errors.ts";
import { tableToJson } from "../../amqp/field-json.ts";
import { asBoolean, asTable, booleanField, type FieldTable, tableField, textField } from "../../amqp/field-table.ts";
import { FRAME_MIN_BYTES } from "../../amqp/frames.ts";
import type { Method, MethodOf } from "../../amqp/methods.ts";
import { Caller } from "../../broker/access/caller.ts";
import type { UserRecord } from "../../catalog/records.ts";
import { isLoopback, type Socket } from "../../platform/network/network.ts";
import type { ConnectionContext } from "../../transport/context.ts";
import { credentialsOf, mechanismsFor } from "./mechanisms.ts";
import type { Terms } from "./session.ts";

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

/** Celery changes its behaviour on these two, so they name the dialect and not the program. */
export const DIALECT = { product: "RabbitMQ", version: "4.2.5" } as const;

type Tuning = Omit<MethodOf<"connection.tune-ok">, "name">;

/** From the protocol header to `connection.open-ok`. */
export class Handshake {
  readonly #context: ConnectionContext;
  readonly #socket: Socket;
  readonly #send: (method: Method) => void;
  #capabilities: FieldTable | undefined;
  #client: Pick<Terms, "mechanism" | "clientProperties"> = { mechanism: "", clientProperties: {} };
  #user: UserRecord | undefined;
  #tuning: Tuning | undefined;

  constructor(context: ConnectionContext, socket: Socket, send: (method: Method) => void) {
    this.#context = context;
    this.#socket = socket;
    this.#send = send;
  }

  /** Whether the client understands a `connection.close` now. Without it, the socket is just closed. */
  get takesClose(): boolean {
    return this.#user !== undefined || this.#can("authentication_failure_close");
  }

  start(): void {
    const { settings, version } = this.#context;
    const serverProperties: FieldTable = new Map([
      ["capabilities", tableField(new Map(CAPABILITIES.map((name) => [name, booleanField(true)])))],
      ["cluster_name", textField(settings.cluster_name)],
      ["product", textField(DIALECT.product)],
      ["version", textField(DIALECT.version)],
      ["platform", textField(`Weir on Node.js ${process.versions.node}`)],
      ["weir_version", textField(version)],
    ]);
    const offers = {
      mechanisms: Buffer.from(mechanismsFor(settings, this.#socket.certificate).join(" ")),
      locales: Buffer.from("en_US"),
    };
    this.#send({ name: "connection.start", versionMajor: 0, versionMinor: 9, serverProperties, ...offers });
  }

  /** Answers the terms at `connection.open`: in a promise, if other nodes must count their connections first. */
  take(method: Method): Terms | Promise<Terms> | undefined {
    if (!this.#user) this.#logIn(expect(method, "connection.start-ok"));
    else if (!this.#tuning) this.#tune(expect(method, "connection.tune-ok"));
    else return this.#open(expect(method, "connection.open"), this.#user, this.#tuning);
    return undefined;
  }

  #logIn({ clientProperties, mechanism, response }: MethodOf<"connection.start-ok">): void {
    const { broker, settings } = this.#context;
    this.#capabilities = asTable(clientProperties.get("capabilities"));
    const { certificate, remote } = this.#socket;
    const offered = mechanismsFor(settings, certificate).find((name) => name === mechanism);
    if (!offered) {
      throw new AmqpError("COMMAND_INVALID", `unknown authentication mechanism '${mechanism}'`);
    }
    try {
      this.#user = broker.authenticate(credentialsOf(offered, response, settings, certificate), isLoopback(remote));
      broker.counters.logins.amqp091.succeeded++;
    } catch (cause) {
      rethrowUnlessRefusal(cause);
      broker.counters.logins.amqp091.failed++;
      const refusal = `Login was refused using authentication mechanism ${mechanism}. For details see the broker logfile.`;
      throw new AmqpError("ACCESS_REFUSED", refusal, { cause });
    }
    this.#client = { mechanism, clientProperties: tableToJson(clientProperties) };
    const { channel_max: channelMax, frame_max: frameMax, heartbeat } = settings;
    this.#send({ name: "connection.tune", channelMax, frameMax, heartbeat });
  }

  #tune({ channelMax, frameMax, heartbeat }: Tuning): void {
    const { settings } = this.#context;
    this.#tuning = {
      channelMax: negotiate("channel_max", channelMax, 1, settings.channel_max),
      frameMax: negotiate("frame_max", frameMax, FRAME_MIN_BYTES, settings.frame_max),
      heartbeat,
    };
  }

  #open({ virtualHost }: MethodOf<"connection.open">, user: UserRecord, tuning: Tuning): Terms | Promise<Terms> {
    const caller = new Caller(this.#context.broker, user, virtualHost);
    const terms: Terms = {
      ...this.#client,
      caller,
      frameMax: tuning.frameMax,
      channelMax: tuning.channelMax,
      heartbeatSeconds: tuning.heartbeat,
      notifiesOfCancel: this.#can("consumer_cancel_notify"),
      notifiesOfBlock: this.#can("connection.blocked"),
    };
    const admit = (): Terms => {
      caller.checkMayEnter();
      return terms;
    };
    const refuse = (error: unknown): never => {
      caller.quota.vacate();
      throw error;
    };
    try {
      admit();
      // Its permission may be gone by the time that the others have answered.
      return caller.quota.take(caller.user, caller.vhost.record)?.then(admit).catch(refuse) ?? terms;
    } catch (error) {
      return refuse(error);
    }
  }

  #can(capability: string): boolean {
    return asBoolean(this.#capabilities?.get(capability)) === true;
  }
}

function expect<Name extends Method["name"]>(method: Method, name: Name): MethodOf<Name> {
  if (method.name !== name) throw new AmqpError("COMMAND_INVALID", `expected '${name}', got '${method.name}'`);
  return method as MethodOf<Name>;
}

/** A client's 0 means that it has no limit of its own. */
function negotiate(field: string, asked: number, min: number, max: number): number {
  const refuse = (problem: string): AmqpError =>
    new AmqpError("NOT_ALLOWED", `negotiated ${field} = ${asked} is ${problem}`);
  if (asked > max) throw refuse(`higher than the maximum allowed value (${max})`);
  if (asked !== 0 && asked < min) throw refuse(`lower than the minimum allowed value (${min})`);
  return asked || max;
}
