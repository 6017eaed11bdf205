import type { OpenConnection } from "../open-connection.ts";

export interface ChannelRules {
  readonly frameMax: number;
  readonly channelMax: number;
  /** Whether the client understands a `basic.cancel` from the broker. */
  readonly notifiesOfCancel: boolean;
}

/** An open connection of AMQP 0-9-1. */
export type ChannelConnection = OpenConnection<ChannelRules>;
