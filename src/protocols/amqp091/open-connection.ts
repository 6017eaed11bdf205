import type { AmqpError } from "../../amqp/errors.ts";
import { type MethodName, methodKey } from "../../amqp/methods.ts";
import type { Caller } from "../../broker/access/caller.ts";
import type { RequeuingClient } from "../../broker/requeue-loops.ts";
import type { Share } from "../../flow/share.ts";
import { Signal } from "../../primitives/signal.ts";
import type { Connection } from "../../transport/connection.ts";
import type { ConnectionContext } from "../../transport/context.ts";
import type { Outbox } from "../../transport/outbox.ts";
import type { UnfinishedBodies } from "../../transport/unfinished-bodies.ts";
import { MailboxAccount } from "./channel/mailbox-account.ts";

/** What the handshake agreed on, as far as channels need it. */
export interface ChannelRules {
  readonly frameMax: number;
  readonly channelMax: number;
  /** Whether the client understands a `basic.cancel` from the broker. */
  readonly notifiesOfCancel: boolean;
}

/** A connection after its handshake, as its channels see it. They all share one. */
export class OpenConnection {
  readonly name: string;
  readonly caller: Caller;
  readonly rules: ChannelRules;
  readonly context: ConnectionContext;
  readonly outbox: Outbox;
  readonly outboxDrained = new Signal();
  readonly share: Share;
  readonly bodies: UnfinishedBodies;
  readonly mailboxes: MailboxAccount;
  /** Tells the reader that a gate may have opened. */
  readonly wake: () => void;
  readonly #transport: Connection;

  constructor(transport: Connection, caller: Caller, rules: ChannelRules) {
    this.#transport = transport;
    this.name = transport.name;
    this.caller = caller;
    this.rules = rules;
    this.context = transport.context;
    this.outbox = transport.outbox;
    this.share = transport.reader.share;
    this.bodies = transport.bodies;
    this.mailboxes = new MailboxAccount(transport.context.pools.mailboxes);
    this.wake = transport.reader.wake;
  }

  /** Who the client is, in a form that may outlive the connection without keeping it in memory. */
  get client(): RequeuingClient {
    const { name, connectionName, remote } = this.#transport;
    return { name, connectionName, remote, user: this.caller.user.name };
  }

  /** Logs a warning that names the client. */
  warn(fields: object, message: string): void {
    this.context.logger.warn({ ...this.#transport.logFields, ...fields }, message);
  }

  /** Closes the whole connection. `during` is the method at fault, if one is. */
  fail(error: AmqpError, during?: MethodName): void {
    this.#transport.close(error, during && methodKey(during));
  }
}
