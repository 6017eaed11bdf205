import { type AmqpError, rethrowUnlessRefusal } from "../amqp/errors.ts";
import { PROTOCOL_HEADER } from "../amqp/frames.ts";
import { HELD_BY_BUDGET } from "../flow/budget.ts";
import type { Cause, Holds } from "../flow/holds.ts";
import type { Contender, ReadScheduler } from "../flow/scheduler.ts";
import { Share } from "../flow/share.ts";
import type { Clock } from "../platform/clock.ts";
import type { Socket } from "../platform/network/network.ts";
import { Signal } from "../primitives/signal.ts";
import { type Frame, FrameStream } from "../protocols/amqp091/frame-stream.ts";

/** Before tuning, as in RabbitMQ. */
const FIRST_FRAME_MAX_BYTES = 8192;

export interface FrameSink {
  /** Whether a large message has begun, which has its own room and is read to its end. */
  readonly hasReserved: boolean;
  greeted(header: Buffer): void;
  /** What keeps this frame, and so all that follow it, from being taken now. */
  gate(frame: Frame): Cause | undefined;
  take(frame: Frame): void;
  chunkEnded(): void;
  /** The stream can no longer be cut into frames. */
  garbled(error: AmqpError): void;
}

/** The task that reads one connection. While it is held it reads nothing, and TCP pushes back on the client. */
export class Reader implements Contender {
  readonly frames = new FrameStream(FIRST_FRAME_MAX_BYTES);
  readonly share: Share;
  /** Set by every read, for heartbeats to look at and clear. */
  hasRead = false;
  receivedBytes = 0;
  readonly #socket: Socket;
  readonly #scheduler: ReadScheduler;
  readonly #holds: Holds;
  readonly #sink: FrameSink;
  readonly #change = new Signal();
  #greeting: Buffer | undefined = Buffer.alloc(0);
  #isAtFrame = false;
  #isInLine = false;
  #isDiscarding = false;

  constructor(socket: Socket, clock: Clock, scheduler: ReadScheduler, holds: Holds, sink: FrameSink) {
    this.#socket = socket;
    this.#scheduler = scheduler;
    this.#holds = holds;
    this.#sink = sink;
    this.share = new Share(clock);
    socket.onReadable(this.wake);
  }

  /** Whether the client's silence is its own, and not ours for not reading. */
  get isListening(): boolean {
    return !this.#isAtFrame && !this.#socket.isReadable;
  }

  /** What has been read from the kernel and not yet handled. */
  get bufferedBytes(): number {
    return this.frames.heldBytes + (this.#socket.bufferedBytes ?? 0);
  }

  /** A gate may have opened. */
  readonly wake = (): void => {
    if (!this.#isInLine) this.#change.notify();
  };

  /** It may no longer need the budget that it waits for, as when its publishes are no longer taken. */
  hurry(): void {
    if (this.#isInLine) this.#scheduler.request(this, false);
    this.wake();
  }

  /** Reads on to the end of the stream, and looks at none of it. */
  discard(): void {
    this.#isDiscarding = true;
    this.#isAtFrame = false;
    this.hurry();
  }

  /** Resolves at the end of the stream. */
  async run(): Promise<void> {
    for (;;) {
      const cause = this.#isAtFrame ? this.#sink.gate(this.frames) : undefined;
      const wantsTurn = cause ? cause === HELD_BY_BUDGET : this.#isAtFrame || this.#socket.isReadable;
      this.#holds.set(wantsTurn ? undefined : cause);
      if (!wantsTurn && !cause && this.#socket.hasEnded) return;
      if (wantsTurn) {
        const isExempt = this.#isDiscarding || this.share.isLight || (!cause && this.#sink.hasReserved);
        this.#isInLine = true;
        this.#scheduler.request(this, !isExempt);
      }
      await this.#change.next();
    }
  }

  held(): void {
    this.#holds.set(HELD_BY_BUDGET);
  }

  /** Takes the frames of one chunk, which is 64 KiB at most, up to the first that a gate holds. */
  takeTurn(): void {
    const { frames } = this;
    this.#isInLine = false;
    this.wake();
    if (!this.#isAtFrame) this.#readChunk();
    try {
      while (!this.#isDiscarding && (this.#isAtFrame || frames.advance())) {
        this.#isAtFrame = this.#sink.gate(frames) !== undefined;
        if (this.#isAtFrame) return;
        this.#sink.take(frames);
      }
      this.#sink.chunkEnded();
      this.#socket.recycle?.();
    } catch (error) {
      rethrowUnlessRefusal(error);
      this.discard();
      this.#sink.garbled(error);
    }
  }

  #readChunk(): void {
    const chunk = this.#socket.read();
    this.receivedBytes += chunk?.length ?? 0;
    this.hasRead = true;
    if (!chunk || this.#isDiscarding) return;
    if (!this.#greeting) {
      this.frames.feed(chunk);
      return;
    }
    const bytes = Buffer.concat([this.#greeting, chunk]);
    this.#greeting = bytes.length < PROTOCOL_HEADER.length ? bytes : undefined;
    if (this.#greeting) return;
    this.frames.feed(bytes.subarray(PROTOCOL_HEADER.length));
    this.#sink.greeted(bytes.subarray(0, PROTOCOL_HEADER.length));
  }
}
