import type { AmqpError } from "../../amqp/errors.ts";
import type { JsonTable } from "../../amqp/field-json.ts";
import type { MethodName } from "../../amqp/methods.ts";
import type { Caller } from "../../broker/access/caller.ts";
import type { Share } from "../../flow/share.ts";
import type { Signal } from "../../primitives/signal.ts";
import type { ConnectionContext } from "../../transport/context.ts";
import type { Outbox } from "../../transport/outbox.ts";
import type { UnfinishedBodies } from "../../transport/unfinished-bodies.ts";

/** What the handshake agreed on. */
export interface Terms {
  readonly caller: Caller;
  readonly mechanism: string;
  readonly clientProperties: JsonTable;
  readonly frameMax: number;
  readonly channelMax: number;
  readonly heartbeatSeconds: number;
  readonly notifiesOfCancel: boolean;
  readonly notifiesOfBlock: boolean;
}

/** What the channels of one connection share. */
export interface Session extends Terms {
  readonly context: ConnectionContext;
  /** The client's address and ours. */
  readonly name: string;
  /** By the wall clock. */
  readonly openedAtMs: number;
  readonly outbox: Outbox;
  readonly outboxDrained: Signal;
  readonly share: Share;
  readonly bodies: UnfinishedBodies;
  /** What waits in the channels' mailboxes. */
  mailboxBytes: number;
  /** A gate may have opened for the reader. */
  wake(): void;
  /** Closes the whole connection. */
  fail(error: AmqpError, during?: MethodName): void;
}
