import type { AmqpError } from "../amqp/errors.ts";
import type { Cause } from "../flow/holds.ts";

/** A client names its protocol in the first bytes that it sends. */
export const PROTOCOL_HEADER_BYTES = 8;

/** Cuts the chunks that a socket gives into the frames of one protocol. It has one current frame at a time. */
export interface Framer {
  /** The memory that it keeps alive. */
  readonly heldBytes: number;
  /** Gives it the next chunk. Allowed only once `advance` has returned false. */
  feed(chunk: Buffer): void;
  /** Moves to the next frame, or returns false if that is not all here. Throws an `AmqpError` if it is malformed. */
  advance(): boolean;
}

/** A protocol's side of reading: it handles the current frame of its own `framer`. */
export interface FrameSink {
  readonly framer: Framer;
  /** Whether a large message has begun. It has memory reserved, so it is read to its end whatever the budget says. */
  readonly hasReserved: boolean;
  /** Returns what keeps the current frame, and so all that follow it, from being taken now. */
  gate(): Cause | undefined;
  take(): void;
  /** The chunk's memory is about to be used again, so whatever still refers to it must be copied. */
  chunkEnded(): void;
  /** The stream can no longer be cut into frames. */
  garbled(error: AmqpError): void;
}
