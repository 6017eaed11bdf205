import { AmqpError, rethrowUnlessRefusal } from "../../amqp/errors.ts";
import {
  FRAME_BODY,
  FRAME_HEARTBEAT,
  FRAME_METHOD,
  HEARTBEAT_FRAME,
  PROTOCOL_HEADER,
  PROTOCOL_HEADER_0_9,
} from "../../amqp/frames.ts";
import { type Frame, FrameStream } from "../../amqp/framing/frame-stream.ts";
import { decodeMethod, encodeMethodFrame } from "../../amqp/method-codec.ts";
import { type AmqpMethod, methodKey } from "../../amqp/methods.ts";
import type { Cause } from "../../flow/holds.ts";
import type { Connection, WireProtocol } from "../../transport/connection.ts";
import type { ProtocolHandler } from "../../transport/handlers.ts";
import { firstFrameMaxBytes } from "../../transport/sasl.ts";
import { OpenConnection } from "../open-connection.ts";
import { Channels, methodKeyOf } from "./channel/channels.ts";
import { Handshake, type HandshakeResult } from "./handshake.ts";

const OPEN: number = methodKey("connection.open");
const UPDATE_SECRET: number = methodKey("connection.update-secret");
const CLOSE: number = methodKey("connection.close");
const CLOSE_OK: number = methodKey("connection.close-ok");

export const AMQP_091: WireProtocol = {
  name: "AMQP 0-9-1",
  header: PROTOCOL_HEADER,
  recognizes: (header) => header.equals(PROTOCOL_HEADER) || header.equals(PROTOCOL_HEADER_0_9),
  accept: (connection) => new Amqp091Handler(connection),
};

/** Handles the frames of one connection: those of channel 0 here, and all others through `Channels`. */
class Amqp091Handler implements ProtocolHandler {
  readonly framer: FrameStream;
  readonly #connection: Connection;
  readonly #handshake: Handshake;
  /** Undefined until `connection.open-ok`. */
  #channels: Channels | undefined;
  #isToldBlocked = false;

  constructor(connection: Connection) {
    this.#connection = connection;
    this.framer = new FrameStream(firstFrameMaxBytes(connection.context.settings));
    this.#handshake = new Handshake(connection, (method) => this.#send(method));
    this.#handshake.start();
  }

  get hasReserved(): boolean {
    return this.#connection.bodies.hasReserved;
  }

  gate(): Cause | undefined {
    const connection = this.#connection;
    if (!this.#channels) return connection.openingHold;
    const cause = connection.isClosing ? undefined : (connection.auth.hold ?? this.#channels.gate(this.framer));
    if (cause && cause === connection.context.alarms.cause) this.#tellBlocked(true);
    return cause;
  }

  take(): void {
    const frame = this.framer;
    try {
      const { type, channel } = frame;
      if (this.#connection.isClosing) this.#takeWhileClosing(frame);
      else if (type >= FRAME_METHOD && type <= FRAME_BODY && channel !== 0) this.#takeForChannel(frame);
      else if (type === FRAME_METHOD) this.#takeMethod(decodeMethod(frame.bytes.subarray(frame.start, frame.end)));
      else if (type !== FRAME_HEARTBEAT || channel !== 0) throw misplaced(frame);
    } catch (error) {
      rethrowUnlessRefusal(error);
      this.#connection.close(error, methodKeyOf(frame));
    }
  }

  chunkEnded(): void {
    this.#channels?.detachFromChunk();
  }

  garbled(error: AmqpError): void {
    this.#connection.close(error);
    // Its `connection.close-ok` could not be recognized, so it is not waited for.
    this.#connection.hangUp();
  }

  /** `during` is the key of the method at fault, or 0. */
  sendClose({ replyCode, replyText }: AmqpError, during: number): boolean {
    if (!this.#handshake.understandsClose) return false;
    this.#send({ name: "connection.close", replyCode, replyText, classId: during >>> 16, methodId: during & 0xffff });
    return true;
  }

  alarmsChanged(): void {
    if (!this.#connection.context.alarms.cause) this.#tellBlocked(false);
  }

  #takeForChannel(frame: Frame): void {
    if (!this.#channels) throw new AmqpError("CHANNEL_ERROR", "a channel cannot be used before the connection is open");
    if (frame.type !== FRAME_METHOD) this.#connection.reader.share.add(frame.end - frame.start);
    this.#channels.take(frame);
  }

  #takeMethod(method: AmqpMethod): void {
    if (method.name === "connection.close") {
      // The answer waits until the client's publishes have arrived and its acks are durable.
      void this.#connection.closeAsAsked(() => this.#channels?.finish()).then(() => this.#confirmClose());
    } else if (!this.#channels) {
      const result = this.#handshake.take(method);
      if (result) this.#open(result);
    } else if (method.name === "connection.update-secret") {
      this.#connection.auth.renew(method.newSecret, {
        accepted: () => this.#send({ name: "connection.update-secret-ok" }),
        refused: (error) => this.#connection.close(error, UPDATE_SECRET),
      });
    } else {
      throw new AmqpError("COMMAND_INVALID", `unexpected method ${method.name} on channel 0`);
    }
  }

  #open(result: HandshakeResult): void {
    const { frameMax, channelMax, heartbeatSeconds } = result;
    const intervalMs = heartbeatSeconds * 1000 || Number.POSITIVE_INFINITY;
    const heartbeats = { frame: HEARTBEAT_FRAME, sendAfterMs: intervalMs / 2, maxSilenceMs: 2 * intervalMs };
    void this.#connection.open({ ...result, protocol: AMQP_091.name, heartbeats }, OPEN, (caller) => {
      const agreed = { frameMax, channelMax, notifiesOfCancel: this.#handshake.supports("consumer_cancel_notify") };
      this.#send({ name: "connection.open-ok" });
      this.framer.maxPayloadBytes = frameMax;
      this.#channels = new Channels(new OpenConnection(this.#connection, caller, agreed));
      return this.#channels;
    });
  }

  #takeWhileClosing(frame: Frame): void {
    const key = frame.channel === 0 ? methodKeyOf(frame) : undefined;
    if (key === CLOSE) this.#confirmClose();
    else if (key === CLOSE_OK) this.#connection.hangUp();
  }

  /** It is left to the client to close the socket: some report an error if its end comes right behind the `close-ok`. */
  #confirmClose(): void {
    this.#send({ name: "connection.close-ok" });
    this.#connection.awaitEnd();
  }

  #tellBlocked(isBlocked: boolean): void {
    const { isClosing, context } = this.#connection;
    if (isBlocked === this.#isToldBlocked || isClosing || !this.#handshake.supports("connection.blocked")) return;
    this.#isToldBlocked = isBlocked;
    if (isBlocked) this.#send({ name: "connection.blocked", reason: context.alarms.reason });
    else this.#send({ name: "connection.unblocked" });
  }

  #send(method: AmqpMethod): void {
    this.#connection.outbox.send(encodeMethodFrame(0, method));
  }
}

/** The error for a frame of an unknown type, or of a type that does not belong on its channel. */
function misplaced({ type, channel }: Frame): AmqpError {
  const isKnown = (type >= FRAME_METHOD && type <= FRAME_BODY) || type === FRAME_HEARTBEAT;
  if (!isKnown) return new AmqpError("FRAME_ERROR", `type ${type}: unknown_frame`);
  return new AmqpError("UNEXPECTED_FRAME", `a frame of type ${type} does not belong on channel ${channel}`);
}
