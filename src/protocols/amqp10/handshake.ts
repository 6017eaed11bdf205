import { serverProperties } from "../../amqp/dialect.ts";
import { AmqpError } from "../../amqp/errors.ts";
import { tableToJson } from "../../amqp/field-json.ts";
import { AMQP_HEADER, EMPTY_FRAME, MIN_MAX_FRAME_BYTES, SASL_HEADER } from "../../amqp10/frames/constants.ts";
import {
  encodeOpen,
  encodeSaslChallenge,
  encodeSaslMechanisms,
  encodeSaslOutcome,
  SASL_CODES,
} from "../../amqp10/frames/encode.ts";
import { type OpenFrame, readOpen, readSaslInit, readSaslResponse } from "../../amqp10/frames/performatives.ts";
import type { ValueDecoder } from "../../amqp10/types/decoder.ts";
import { DESCRIPTORS } from "../../amqp10/types/descriptors.ts";
import { tableOfEntries } from "../../amqp10/types/fields.ts";
import { mapValue, stringValue } from "../../amqp10/types/value.ts";
import type { Principal } from "../../broker/access/principal.ts";
import { requireFeature } from "../../catalog/features/levels.ts";
import { AMQP_1_0 } from "../../catalog/features/table.ts";
import type { Connection, OpenRequest } from "../../transport/connection.ts";
import { TICK_MS } from "../../transport/heartbeats.ts";
import { mechanismsFor } from "../../transport/sasl.ts";
import { EndpointError } from "./errors.ts";

const CAPABILITIES = ["ANONYMOUS-RELAY", "LINK_PAIR_V1_0"];
const VHOST_PREFIX = "vhost:";
/** Empty frames go out at half the client's time-out, and cannot come more often than ticks. */
const MIN_IDLE_TIMEOUT_MS = 2 * TICK_MS;
/** The mechanisms in which the client must say something. */
const WITH_RESPONSE = ["PLAIN", "AMQPLAIN"];

export type OpenTerms = Omit<OpenRequest, "protocol">;

/** The steps from the SASL header to the answer to `open`. */
export class OpenHandshake {
  readonly #connection: Connection;
  readonly #loggedIn: () => void;
  /** What the client is to send next. In `answer` it is the broker's turn, and `done` follows the broker's `open`. */
  #step: "sasl-init" | "sasl-response" | "header" | "open" | "answer" | "done" = "sasl-init";
  #mechanism = "";
  #user: Principal | undefined;
  #channelMax = 0;
  #maxFrameBytes = MIN_MAX_FRAME_BYTES;

  /** `loggedIn` is called when a protocol header comes next, in place of a frame. */
  constructor(connection: Connection, loggedIn: () => void) {
    const { settings } = connection.context;
    this.#connection = connection;
    this.#loggedIn = loggedIn;
    connection.outbox.send(SASL_HEADER);
    connection.outbox.send(encodeSaslMechanisms(mechanismsFor(settings, connection.tls.certificate)));
  }

  takeSasl(descriptor: number, input: ValueDecoder): void {
    if (this.#step === "sasl-response" && descriptor === DESCRIPTORS.saslResponse) {
      this.#logIn(readSaslResponse(input));
      return;
    }
    if (this.#step !== "sasl-init" || descriptor !== DESCRIPTORS.saslInit) throw this.#unexpected();
    const { mechanism, response } = readSaslInit(input);
    this.#mechanism = mechanism;
    if (response || !WITH_RESPONSE.includes(mechanism)) {
      this.#logIn(response ?? Buffer.alloc(0));
    } else {
      this.#step = "sasl-response";
      this.#connection.outbox.send(encodeSaslChallenge());
    }
  }

  takeHeader(header: Buffer): void {
    this.#connection.outbox.send(AMQP_HEADER);
    if (!header.equals(AMQP_HEADER)) throw this.#unexpected();
    this.#step = "open";
  }

  /** Returns what the client asks for, or throws if it cannot have that. */
  takeOpen(descriptor: number, input: ValueDecoder): OpenTerms {
    if (this.#step !== "open" || descriptor !== DESCRIPTORS.open || !this.#user) throw this.#unexpected();
    const { settings, broker } = this.#connection.context;
    const open = readOpen(input);
    const { containerId, hostname, properties, idleTimeoutMs } = open;
    const given = properties?.type === "map" ? tableToJson(tableOfEntries(properties.value)) : {};
    const clientProperties = { connection_name: containerId, ...given, container_id: containerId };
    this.#connection.identify(clientProperties);
    this.#step = "answer";
    this.#channelMax = Math.min(open.channelMax, settings.session_max_per_connection - 1);
    this.#maxFrameBytes = open.maxFrameBytes;
    checkTerms(open);
    requireFeature(broker.catalog.nodes, AMQP_1_0);
    return {
      user: this.#user,
      mechanism: this.#mechanism,
      vhost: hostname?.startsWith(VHOST_PREFIX) ? hostname.slice(VHOST_PREFIX.length) : settings.default_vhost,
      clientProperties,
      frameMax: Math.min(open.maxFrameBytes, settings.frame_max),
      channelMax: this.#channelMax,
      heartbeatSeconds: settings.heartbeat,
      heartbeats: {
        frame: EMPTY_FRAME,
        sendAfterMs: idleTimeoutMs / 2 || Number.POSITIVE_INFINITY,
        maxSilenceMs: 2 * 1000 * settings.heartbeat || Number.POSITIVE_INFINITY,
        explainsTimeout: true,
      },
    };
  }

  accept(): void {
    this.#sendOpen(false);
  }

  /** Says as much of a refusal as this step allows. Returns whether the client will understand a `close` after that. */
  refuse(): boolean {
    if (this.#step.startsWith("sasl")) this.#connection.outbox.send(encodeSaslOutcome(SASL_CODES.auth));
    else if (this.#step === "open" || this.#step === "answer") this.#sendOpen(true);
    return this.#step === "done";
  }

  #logIn(response: Buffer): void {
    const connection = this.#connection;
    connection.auth.logIn(this.#mechanism, response, connection.context.broker.counters.logins.amqp10, {
      accepted: (user) => {
        this.#user = user;
        this.#step = "header";
        connection.outbox.send(encodeSaslOutcome(SASL_CODES.ok));
        this.#loggedIn();
      },
      refused: (error) => connection.close(error),
    });
  }

  /**
   * A `close` must follow an `open`. So a refused client gets one too, with the property that tells it to read on,
   * unless it takes no frame of that size.
   */
  #sendOpen(isRefused: boolean): void {
    const { settings, version } = this.#connection.context;
    const texts = { ...serverProperties(settings.cluster_name, version), node: settings.node_name };
    const properties = mapValue("symbol", {
      ...Object.fromEntries(Object.entries(texts).map(([name, text]) => [name, stringValue(text)])),
      "amqp:connection-establishment-failed": isRefused ? { type: "boolean", value: true } : undefined,
    });
    const limits = {
      maxFrameBytes: settings.frame_max,
      channelMax: this.#channelMax,
      idleTimeoutMs: (1000 * settings.heartbeat) / 2,
    };
    const frame = encodeOpen({ ...limits, containerId: settings.node_name, capabilities: CAPABILITIES, properties });
    if (isRefused && frame.length > this.#maxFrameBytes) return;
    this.#step = "done";
    this.#connection.outbox.send(frame);
  }

  #unexpected(): AmqpError {
    return new AmqpError("COMMAND_INVALID", `the client's handshake is out of order: its ${this.#step} was expected`);
  }
}

function checkTerms({ maxFrameBytes, idleTimeoutMs }: OpenFrame): void {
  const tooLow = (field: string, given: number, least: number): AmqpError =>
    new EndpointError("connection", "invalid-field", `${field} is ${given}, and must be at least ${least}`);
  if (maxFrameBytes < MIN_MAX_FRAME_BYTES) throw tooLow("max-frame-size", maxFrameBytes, MIN_MAX_FRAME_BYTES);
  if (idleTimeoutMs > 0 && idleTimeoutMs < MIN_IDLE_TIMEOUT_MS) {
    throw tooLow("idle-time-out", idleTimeoutMs, MIN_IDLE_TIMEOUT_MS);
  }
}
