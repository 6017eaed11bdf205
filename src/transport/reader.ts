import { rethrowUnlessRefusal } from "../amqp/errors.ts";
import { HELD_BY_BUDGET } from "../flow/budget.ts";
import type { Cause, Holds } from "../flow/holds.ts";
import type { Contender, ReadScheduler } from "../flow/scheduler.ts";
import { Share } from "../flow/share.ts";
import type { Clock } from "../platform/clock.ts";
import type { Socket } from "../platform/network/network.ts";
import { Signal } from "../primitives/signal.ts";
import { type FrameSink, PROTOCOL_HEADER_BYTES } from "./framing.ts";

/** Returns the sink of the protocol that a header names. If it names none, this must call `Reader.discard`. */
export type ProtocolSelector = (header: Buffer) => FrameSink | undefined;

/** The task that reads one connection. While it is held it reads nothing, and TCP pushes back on the client. */
export class Reader implements Contender {
  readonly share: Share;
  /** Set by every read, for heartbeats to look at and clear. */
  hasRead = false;
  receivedBytes = 0;
  readonly #socket: Socket;
  readonly #scheduler: ReadScheduler;
  readonly #holds: Holds;
  readonly #selectProtocol: ProtocolSelector;
  readonly #change = new Signal();
  /** What has come of the protocol header, until it is whole and there is a sink. */
  #header: Buffer = Buffer.alloc(0);
  #sink: FrameSink | undefined;
  /** A gate has stopped the reader at a frame, which the sink has not taken yet. */
  #isAtFrame = false;
  /** The reader has asked the scheduler for a turn, and waits for it. */
  #isInLine = false;
  #isDiscarding = false;

  constructor(socket: Socket, clock: Clock, scheduler: ReadScheduler, holds: Holds, selectProtocol: ProtocolSelector) {
    this.#socket = socket;
    this.#scheduler = scheduler;
    this.#holds = holds;
    this.#selectProtocol = selectProtocol;
    this.share = new Share(clock);
    socket.onReadable(this.#readable);
  }

  /** Whether the client's silence is its own, and not ours for not reading. */
  get isListening(): boolean {
    return !this.#isAtFrame && !this.#socket.isReadable;
  }

  /** What has been read from the kernel and not yet handled. */
  get bufferedBytes(): number {
    return (this.#sink?.framer.heldBytes ?? 0) + (this.#socket.bufferedBytes ?? 0);
  }

  /** A gate may have opened. */
  readonly wake = (): void => {
    if (!this.#isInLine) this.#change.notify();
  };

  /** Asks for a turn that does not wait for the budget, as when the connection closes and takes no more publishes. */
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
      const cause = this.#isAtFrame ? this.#sink?.gate() : undefined;
      const wantsTurn = cause ? cause === HELD_BY_BUDGET : this.#isAtFrame || this.#socket.isReadable;
      this.#holds.set(wantsTurn ? undefined : cause);
      if (!wantsTurn && !cause && this.#socket.hasEnded) return;
      if (wantsTurn) this.#requestTurn(cause);
      await this.#change.next();
    }
  }

  /** Called by the scheduler when the turn has to wait for the budget. */
  held(): void {
    this.#holds.set(HELD_BY_BUDGET);
  }

  /** Takes the frames of one chunk, which is 64 KiB at most, up to the first that a gate holds. */
  takeTurn(): void {
    this.#isInLine = false;
    this.#takeFrames();
    // Most turns leave nothing over, and the task then sleeps on.
    if (this.#isAtFrame || this.#holds.current || this.#socket.isReadable || this.#socket.hasEnded) this.wake();
  }

  /** A reader that no gate holds gets in line without waking its task, which would only do the same. */
  readonly #readable = (): void => {
    if (this.#isInLine) return;
    if (this.#isAtFrame || !this.#socket.isReadable) this.wake();
    else this.#requestTurn(undefined);
  };

  #requestTurn(cause: Cause | undefined): void {
    const isExempt = this.#isDiscarding || this.share.isLight || (!cause && this.#sink?.hasReserved);
    this.#isInLine = true;
    this.#scheduler.request(this, !isExempt);
  }

  #takeFrames(): void {
    if (!this.#isAtFrame) this.#readChunk();
    const sink = this.#sink;
    if (!sink) return;
    const { framer } = sink;
    try {
      while (!this.#isDiscarding && (this.#isAtFrame || framer.advance())) {
        this.#isAtFrame = sink.gate() !== undefined;
        if (this.#isAtFrame) return;
        sink.take();
      }
      sink.chunkEnded();
      this.#socket.recycle?.();
    } catch (error) {
      rethrowUnlessRefusal(error);
      this.discard();
      sink.garbled(error);
    }
  }

  #readChunk(): void {
    const chunk = this.#socket.read();
    this.receivedBytes += chunk?.length ?? 0;
    this.hasRead = true;
    if (!chunk || this.#isDiscarding) return;
    if (this.#sink) this.#sink.framer.feed(chunk);
    else this.#readHeader(chunk);
  }

  #readHeader(chunk: Buffer): void {
    const bytes = Buffer.concat([this.#header, chunk]);
    const isWhole = bytes.length >= PROTOCOL_HEADER_BYTES;
    this.#header = isWhole ? Buffer.alloc(0) : bytes;
    if (!isWhole) return;
    this.#sink = this.#selectProtocol(bytes.subarray(0, PROTOCOL_HEADER_BYTES));
    this.#sink?.framer.feed(bytes.subarray(PROTOCOL_HEADER_BYTES));
  }
}
