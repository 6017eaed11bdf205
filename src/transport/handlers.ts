// What a connection asks of the protocol that its client speaks.
import type { AmqpError } from "../amqp/errors.ts";
import type { ClientChannel } from "./client.ts";
import type { FrameSink } from "./framing.ts";

/** A protocol's state machine for one connection. It exists from the protocol header on. */
export interface ProtocolHandler extends FrameSink {
  /**
   * Tells the client why the broker closes the connection. `during` is what the handler itself gave to
   * `Connection.close`, or 0. Returns false if the client would not understand yet, and is to be hung up on instead.
   */
  sendClose(error: AmqpError, during: number): boolean;
  /** A memory or disk alarm has been raised or cleared somewhere in the cluster. */
  alarmsChanged(): void;
}

/** All that publishes and consumes on one connection. It exists once the client has been let into a virtual host. */
export interface ChannelSet {
  readonly all: readonly ClientChannel[];
  /** Time has passed in which the client could have acknowledged. */
  age(elapsedMs: number): void;
  /** The outbox has room again. */
  outboxDrained(): void;
  /** Cancels the consumers of queues that the user may no longer read. */
  reviewAccess(): void;
  /** Delivers nothing more, since the client has gone. */
  mute(): void;
  /** Handles what the client had sent before it went, and releases each channel as soon as that is done. */
  drain(): Promise<void>;
  /** Ends all channels now, and requeues what they hold. It may be called again. */
  release(): void;
}
