import { encodeFlow, type LinkFlow } from "../../amqp10/frames/encode.ts";
import { serialPlus } from "../../amqp10/frames/serial.ts";
import {
  ACCEPTED_FRAME_BYTES,
  TRANSFER_HEAD_BYTES,
  type TransferHead,
  writeAccepted,
  writeTransferHead,
} from "../../amqp10/frames/transfer.ts";
import { forSize } from "../../flow/pools/pools.ts";
import { Signal } from "../../primitives/signal.ts";
import type { Outbox } from "../../transport/outbox.ts";
import { EndpointError } from "./errors.ts";
import type { SessionConnection } from "./rules.ts";
import type { Windows } from "./windows.ts";

/** The encoded sections of a message. */
export interface TransferPayload {
  readonly length: number;
  /** Returns where the copy ends. */
  copyTo(to: Buffer, at: number, offset: number, count: number): number;
  /** Returns a payload that stays valid when this one is used again. */
  detach(): TransferPayload;
}

/** A link on which the broker sends. */
export interface Transmitter {
  readonly handle: number;
  readonly settleMode: string;
}

/** A message of which the client's window has let only the first frames through. */
interface Remainder {
  readonly link: Transmitter;
  readonly head: TransferHead;
  readonly payload: TransferPayload;
  /** Gives its memory back to the pool that counts it. */
  readonly free: () => void;
  sentBytes: number;
  ageMs: number;
}

/** Writes one session's frames. Messages and their acceptance go straight into the outbox, with nothing allocated. */
export class SessionWriter {
  readonly #connection: SessionConnection;
  readonly #outbox: Outbox;
  readonly #windows: Windows;
  readonly #maxPayloadBytes: number;
  readonly #head = { channel: 0, handle: 0, deliveryId: 0, isSettled: false };
  readonly #remainderSent = new Signal();
  /** While there is one, no other message begins, so a session keeps at most one. */
  #remainder: Remainder | undefined;
  #isClosed = false;

  constructor(connection: SessionConnection, channel: number, windows: Windows) {
    this.#connection = connection;
    this.#outbox = connection.outbox;
    this.#windows = windows;
    this.#maxPayloadBytes = connection.rules.frameMax - TRANSFER_HEAD_BYTES;
    this.#head.channel = channel;
  }

  /** How many frames of further messages the client's window has room for. */
  get windowFrames(): number {
    return this.#remainder || this.#isClosed ? 0 : this.#windows.remoteIncomingWindow;
  }

  send(frame: Buffer): void {
    if (this.#isClosed) return;
    const { frameMax } = this.#connection.rules;
    if (frame.length <= frameMax) this.#outbox.send(frame);
    else this.#connection.fail(frameTooSmall(frame.length, frameMax));
  }

  /** Each flow renews the session's window, or closes it during an alarm. */
  flow(link?: LinkFlow): void {
    this.#windows.renew(!this.#connection.context.alarms.cause);
    this.send(encodeFlow(this.#head.channel, this.#windows, link));
  }

  accepted(first: number, last: number): void {
    if (this.#isClosed) return;
    const at = this.#outbox.reserve(ACCEPTED_FRAME_BYTES);
    writeAccepted(this.#outbox.bytes, at, this.#head.channel, first, last);
  }

  /**
   * Allowed only while `windowFrames` is above 0. Tags count from 1 and never wrap around, and delivery ids follow them. `source` and
   * `bodyBytes` are what `Outbox.room` was asked for.
   */
  transfer(
    link: Transmitter,
    tag: number,
    payload: TransferPayload,
    source: object | undefined,
    bodyBytes: number,
  ): void {
    const head = this.#head;
    head.handle = link.handle;
    head.deliveryId = serialPlus(tag, -1);
    head.isSettled = link.settleMode === "settled";
    const sentBytes = this.#write(head, payload, 0, this.#windows.remoteIncomingWindow, source, bodyBytes);
    if (sentBytes === payload.length) return;
    const free = this.#charge(source ?? link, payload.length);
    this.#remainder = { link, head: { ...head }, payload: payload.detach(), free, sentBytes, ageMs: 0 };
  }

  /** Goes on with a message that was cut, as far as the window and the outbox allow. */
  resume(): void {
    const rest = this.#remainder;
    while (rest && this.#remainder && this.#windows.remoteIncomingWindow > 0 && this.#outbox.room(1, this) > 0) {
      rest.sentBytes = this.#write(rest.head, rest.payload, rest.sentBytes, 1, undefined, 1);
      if (rest.sentBytes === rest.payload.length) this.abandon(rest.link);
    }
  }

  /** Resolves when no message of the link is half sent. */
  finished(link: Transmitter): Promise<void> {
    return this.#remainderSent.until(() => this.#remainder?.link !== link);
  }

  /** Forgets what is left of the link's message, and returns whether there was any. */
  abandon(link: Transmitter): boolean {
    if (this.#remainder?.link !== link) return false;
    this.#remainder.free();
    this.#remainder = undefined;
    this.#remainderSent.notify();
    return true;
  }

  /** Lets time pass. Returns the consumer timeout if a message has been half sent for longer. */
  age(elapsedMs: number): number | undefined {
    if (!this.#remainder) return undefined;
    const { consumer_timeout: timeoutMs } = this.#connection.context.settings;
    this.#remainder.ageMs += elapsedMs;
    return timeoutMs > 0 && this.#remainder.ageMs > timeoutMs ? timeoutMs : undefined;
  }

  close(): void {
    this.#isClosed = true;
  }

  /** Writes at most `maxFrames` of the payload from `offset` on, and returns how far that has got. */
  #write(
    head: TransferHead,
    payload: TransferPayload,
    offset: number,
    maxFrames: number,
    source: object | undefined,
    bodyBytes: number,
  ): number {
    const { length } = payload;
    const frameBytes = this.#maxPayloadBytes;
    const frameCount =
      length - offset <= frameBytes ? 1 : Math.min(maxFrames, Math.ceil((length - offset) / frameBytes));
    const end = Math.min(length, offset + frameCount * frameBytes);
    let at = this.#outbox.reserve(frameCount * TRANSFER_HEAD_BYTES + end - offset, source, bodyBytes);
    const { bytes } = this.#outbox;
    for (let part = offset; part < end; part += frameBytes) {
      const count = Math.min(frameBytes, end - part);
      at = payload.copyTo(bytes, writeTransferHead(bytes, at, head, count, part + count < length), part, count);
    }
    this.#windows.sent(frameCount);
    return end;
  }

  /** Counts a remainder as if it were in the outbox, and returns what undoes that. */
  #charge(source: object, bytes: number): () => void {
    const { outboxes, leaving } = this.#connection.context.pools;
    if (bytes <= this.#outbox.maxSmallBytes) {
      outboxes.add(bytes);
      return () => outboxes.add(-bytes);
    }
    const pool = forSize(leaving, bytes);
    pool.take(source, bytes);
    return () => pool.release(source, bytes);
  }
}

function frameTooSmall(frameBytes: number, frameMax: number): EndpointError {
  const problem = `the broker must send a frame of ${frameBytes} bytes, and the client's max-frame-size is ${frameMax}`;
  return new EndpointError("connection", "frame-size-too-small", problem);
}
