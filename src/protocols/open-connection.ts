import type { AmqpError } from "../amqp/errors.ts";
import type { Caller } from "../broker/access/caller.ts";
import type { RequeuingClient } from "../broker/requeue-loops.ts";
import type { Cause } from "../flow/holds.ts";
import type { Share } from "../flow/share.ts";
import type { Peers } from "../peers/peers.ts";
import { Signal } from "../primitives/signal.ts";
import type { ClientChannel } from "../transport/client.ts";
import type { Connection } from "../transport/connection.ts";
import type { ConnectionContext } from "../transport/context.ts";
import type { Outbox } from "../transport/outbox.ts";
import type { UnfinishedBodies } from "../transport/unfinished-bodies.ts";
import { MailboxAccount } from "./mailbox-account.ts";

/**
 * A client that leaves this much unread is no longer read itself. Deliveries stop long before, so only replies and
 * returned messages can pile up this far.
 */
const MAX_UNREAD_BYTES = 4 * 1024 * 1024;

export const HELD_BY_MAILBOX: Cause = { gate: "mailbox", account: "its own channels" };
const HELD_BY_LEASE: Cause = { gate: "lease", account: "the other nodes, most of which do not answer" };
const HELD_BY_OUTBOX: Cause = { gate: "outbox", account: "its own client, which does not read" };

/** A connection after its handshake, as its channels or sessions see it. They all share one. */
export class OpenConnection<Rules = unknown> {
  readonly name: string;
  readonly caller: Caller;
  /** Whether the client is a part of this process, as a shovel is. */
  readonly isTrusted: boolean;
  /** What the handshake agreed on, as far as channels need it. */
  readonly rules: Rules;
  readonly context: ConnectionContext;
  readonly outbox: Outbox;
  readonly outboxDrained = new Signal();
  readonly share: Share;
  readonly bodies: UnfinishedBodies;
  readonly mailboxes: MailboxAccount;
  /** Tells the reader that a gate may have opened. */
  readonly wake: () => void;
  readonly #transport: Connection;
  readonly #peers: Peers;
  readonly #maxUnreadBytes: number;

  constructor(transport: Connection, caller: Caller, rules: Rules) {
    this.#transport = transport;
    this.name = transport.name;
    this.caller = caller;
    this.isTrusted = transport.isTrusted;
    this.rules = rules;
    this.context = transport.context;
    this.outbox = transport.outbox;
    this.share = transport.reader.share;
    this.bodies = transport.bodies;
    this.mailboxes = new MailboxAccount(transport.context.pools.mailboxes);
    this.wake = transport.reader.wake;
    this.#peers = transport.context.broker.groups.peers;
    this.#maxUnreadBytes = MAX_UNREAD_BYTES + transport.bodies.maxMessageBytes;
  }

  /** Who the client is, in a form that may outlive the connection without keeping it in memory. */
  get client(): RequeuingClient {
    const { name, connectionName, remote } = this.#transport;
    return { name, connectionName, remote, user: this.caller.user.name };
  }

  get isClosing(): boolean {
    return this.#transport.isClosing;
  }

  channelOpened(): void {
    this.caller.quota.addChannels(1);
    this.context.broker.counters.channelsOpened++;
  }

  channelClosed(channel: ClientChannel): void {
    for (const listener of this.context.channelClosed) listener(channel);
    this.caller.quota.addChannels(-1);
    this.context.broker.counters.channelsClosed++;
  }

  /** Returns what keeps the node from taking any request of this client, whichever channel it is for. */
  gateRequest(): Cause | undefined {
    if (!this.#peers.hasLease) return HELD_BY_LEASE;
    if (this.mailboxes.isFull) return HELD_BY_MAILBOX;
    return this.outbox.admitsRequests(this.#maxUnreadBytes) ? undefined : HELD_BY_OUTBOX;
  }

  /** Logs a warning that names the client. */
  warn(fields: object, message: string): void {
    this.context.logger.warn({ ...this.#transport.logFields, ...fields }, message);
  }

  /** Closes the whole connection. `during` is as for `Connection.close`. */
  fail(error: AmqpError, during?: number): void {
    this.#transport.close(error, during);
  }
}
