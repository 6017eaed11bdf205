import { AmqpError, causeOf, rethrowUnlessRefusal } from "../../amqp/errors.ts";
import { AMQP_FRAME, AMQP_HEADER, SASL_FRAME, SASL_HEADER } from "../../amqp10/frames/constants.ts";
import { encodeClose } from "../../amqp10/frames/encode.ts";
import { FrameReader } from "../../amqp10/frames/frame-reader.ts";
import { ABSENT, TransferFrame } from "../../amqp10/frames/transfer.ts";
import { ValueDecoder } from "../../amqp10/types/decoder.ts";
import { DESCRIPTORS } from "../../amqp10/types/descriptors.ts";
import type { Cause } from "../../flow/holds.ts";
import { AMQP10_PROTOCOL } from "../../transport/client.ts";
import type { Connection, WireProtocol } from "../../transport/connection.ts";
import type { ProtocolHandler } from "../../transport/handlers.ts";
import { firstFrameMaxBytes } from "../../transport/sasl.ts";
import { OpenConnection } from "../open-connection.ts";
import { fieldsOf } from "./errors.ts";
import { OpenHandshake, type OpenTerms } from "./handshake.ts";
import { Sessions } from "./sessions.ts";

export const AMQP_10: WireProtocol = {
  name: AMQP10_PROTOCOL,
  header: SASL_HEADER,
  recognizes: (header) => header.equals(SASL_HEADER) || header.equals(AMQP_HEADER),
  accept(connection: Connection, header: Buffer): ProtocolHandler | undefined {
    if (header.equals(SASL_HEADER)) return new Amqp10Handler(connection);
    connection.refuseHeader(SASL_HEADER, "an AMQP 1.0 client must log in through SASL");
    return undefined;
  },
};

/** Handles the frames of one connection: the handshake and `close` here, and all others through `Sessions`. */
class Amqp10Handler implements ProtocolHandler {
  readonly framer: FrameReader;
  /** The size of a message is not known ahead, so a large one is staged, and reserves nothing. */
  readonly hasReserved = false;
  readonly #connection: Connection;
  readonly #handshake: OpenHandshake;
  readonly #input = new ValueDecoder();
  /** The latest transfer. Its pieces, if it comes in several, have no fields of their own. */
  readonly #transfer = new TransferFrame();
  /** Of the current frame, once `gate` has read it, and `ABSENT` for an empty one. */
  #descriptor: number | undefined;
  /** Undefined until the broker has answered the `open`. */
  #sessions: Sessions | undefined;

  constructor(connection: Connection) {
    this.#connection = connection;
    this.framer = new FrameReader(firstFrameMaxBytes(connection.context.settings));
    this.#handshake = new OpenHandshake(connection, () => {
      this.framer.expectsHeader = true;
    });
  }

  gate(): Cause | undefined {
    const connection = this.#connection;
    const sessions = this.#sessions;
    if (!sessions) return connection.openingHold;
    this.#descriptor ??= this.#readDescriptor();
    if (connection.isClosing || this.#descriptor === ABSENT) return undefined;
    const cause = connection.auth.hold ?? sessions.gate();
    if (cause || this.#descriptor !== DESCRIPTORS.transfer) return cause;
    return sessions.gateTransfer(this.framer, this.#transfer, this.#input.at);
  }

  take(): void {
    const { framer } = this;
    const descriptor = this.#descriptor ?? this.#readDescriptor();
    this.#descriptor = undefined;
    try {
      if (descriptor === DESCRIPTORS.close) this.#takeClose();
      else if (this.#connection.isClosing) return;
      else if (!this.#sessions) this.#takeBeforeOpen(descriptor);
      else if (framer.type !== AMQP_FRAME) throw misplaced(framer);
      else if (descriptor === DESCRIPTORS.transfer) this.#sessions.takeTransfer(framer, this.#transfer, this.#input.at);
      else if (descriptor !== ABSENT) this.#sessions.take(framer, descriptor, this.#input);
    } catch (error) {
      rethrowUnlessRefusal(error);
      this.#connection.close(error);
    }
  }

  chunkEnded(): void {
    this.#input.reset();
  }

  garbled(error: AmqpError): void {
    this.#connection.close(error);
    // Its `close` could not be recognized, so it is not waited for.
    this.#connection.hangUp();
  }

  sendClose(error: AmqpError): boolean {
    if (!this.#handshake.refuse()) return false;
    this.#connection.outbox.send(encodeClose(fieldsOf(error)));
    return true;
  }

  alarmsChanged(): void {
    this.#sessions?.alarmsChanged();
  }

  /** Leaves the decoder at the performative's fields, or for a transfer at its payload. */
  #readDescriptor(): number {
    const { kind, bytes, start, end } = this.framer;
    const input = this.#input.reset(bytes, start, end);
    if (kind === "piece") return DESCRIPTORS.transfer;
    if (kind === "header" || start === end) return ABSENT;
    const descriptor = input.descriptor();
    if (descriptor === DESCRIPTORS.transfer) this.#transfer.read(input);
    return descriptor;
  }

  #takeBeforeOpen(descriptor: number): void {
    const { kind, type, bytes, start, end } = this.framer;
    if (kind === "header") this.#handshake.takeHeader(bytes.subarray(start, end));
    else if (type === SASL_FRAME) this.#handshake.takeSasl(descriptor, this.#input);
    else if (descriptor !== ABSENT) this.#open(this.#handshake.takeOpen(descriptor, this.#input));
  }

  #open(terms: OpenTerms): void {
    const connection = this.#connection;
    const renewToken = (token: Buffer): Promise<void> =>
      new Promise((resolve, reject) => {
        const refused = (error: AmqpError): void => {
          // The connection stays open, so no line about its end has the cause.
          const fields = { ...connection.logFields, error: error.explanation, cause: causeOf(error) };
          connection.context.logger.warn(fields, "new token refused");
          reject(error);
        };
        connection.auth.renew(token, { accepted: () => resolve(), refused });
      });
    const rules = { frameMax: terms.frameMax, channelMax: terms.channelMax, renewToken };
    void connection.open({ ...terms, protocol: AMQP_10.name }, 0, (caller) => {
      this.#handshake.accept();
      this.framer.maxFrameBytes = connection.context.settings.frame_max;
      this.#sessions = new Sessions(new OpenConnection(connection, caller, rules));
      return this.#sessions;
    });
  }

  #takeClose(): void {
    const connection = this.#connection;
    const sessions = this.#sessions;
    if (connection.isClosing || !sessions) {
      connection.hangUp();
      return;
    }
    // The answer waits until the client's messages have arrived and its outcomes are durable.
    void connection
      .closeAsAsked(() => sessions.finish())
      .then(() => {
        connection.outbox.send(encodeClose());
        connection.awaitEnd();
      });
  }
}

function misplaced({ type }: FrameReader): AmqpError {
  return new AmqpError("FRAME_ERROR", `a frame of type ${type} does not belong on an open connection`);
}
