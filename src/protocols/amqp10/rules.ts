import type { OpenConnection } from "../open-connection.ts";

export interface SessionRules {
  /** The largest frame that the broker sends. */
  readonly frameMax: number;
  /** The highest channel number that either side may use. */
  readonly channelMax: number;
  /** Rejects with an `AmqpError` if the token is refused. */
  renewToken(token: Buffer): Promise<void>;
}

/** An open connection of AMQP 1.0. */
export type SessionConnection = OpenConnection<SessionRules>;
