// What the rest of the node sees of its clients, whichever protocol they speak. A protocol maps its own objects to
// these: a channel is whatever groups publishes and consumers within a connection.

import type { JsonTable } from "../amqp/field-json.ts";
import type { DeliveryCounts } from "../broker/counters.ts";
import type { Actor } from "../broker/events/event.ts";
import type { Holds } from "../flow/holds.ts";
import type { QueueClient } from "../groups/client/queue-client.ts";
import type { Address, Socket } from "../platform/network/network.ts";
import type { ConsumerTerms } from "../queue/leader/consumers/consumer.ts";

export const CONNECTION_STATES = ["starting", "running", "flow", "blocking", "blocked", "closing"] as const;
export type ConnectionState = (typeof CONNECTION_STATES)[number];

/** The `protocol` of a login in AMQP 1.0, as RabbitMQ spells it. */
export const AMQP10_PROTOCOL = "AMQP 1-0";

/** The address of the two links over which a client of AMQP 1.0 declares and deletes. */
export const MANAGEMENT_ADDRESS = "/management";

/** A connection, from the moment it is accepted. */
export interface ClientConnection {
  /** Rises in the order in which the node accepts connections. */
  readonly serial: number;
  /** The client's address and ours, as in `10.0.0.7:41234 -> 10.0.0.1:5672`. */
  readonly name: string;
  /** The `connection_name` that the client gave itself, if any. It is the client's own text, and need not be unique. */
  readonly connectionName: string | undefined;
  readonly local: Address;
  readonly remote: Address;
  readonly tls: Pick<Socket, "certificate" | "encryption">;
  readonly state: ConnectionState;
  /** What keeps the node from reading it. */
  readonly holds: Holds;
  readonly receivedBytes: number;
  readonly sentBytes: number;
  /** Written for the client, and not yet taken by the kernel. */
  readonly pendingBytes: number;
  /** Undefined until the client has been let into a virtual host. It never changes afterwards. */
  readonly login: ClientLogin | undefined;
  readonly channels: readonly ClientChannel[];
  /** Closes it at an operator's request. The client is told the reason, and has three seconds to answer. */
  closeFor(by: Actor, reason: string): void;
}

/** Who a client is, and what its handshake agreed on. */
export interface ClientLogin {
  /** Such as `AMQP 0-9-1`. */
  readonly protocol: string;
  readonly user: string;
  readonly vhost: string;
  readonly mechanism: string;
  readonly clientProperties: JsonTable;
  readonly frameMax: number;
  readonly channelMax: number;
  /** 0 if there are no heartbeats. */
  readonly heartbeatSeconds: number;
  /** By the wall clock. */
  readonly openedAtMs: number;
}

export interface ClientChannel {
  readonly id: number;
  /** The connection's name and the channel's number, as RabbitMQ writes them: `... -> 10.0.0.1:5672 (1)`. */
  readonly name: string;
  readonly vhost: string;
  readonly isClosing: boolean;
  /** Which queue slows its publishes. */
  readonly holds: Holds;
  readonly publishing: PublishFigures;
  readonly deliveries: ChannelDeliveries;
  /** Set if the channel is a session of AMQP 1.0. */
  readonly session?: ClientSession;
}

/** The windows of a session count transfer frames. Its ids wrap around at 2^32. */
export interface ClientSession {
  readonly handleMax: number;
  readonly nextIncomingId: number;
  /** How many more frames the client may send. It is 0 during an alarm. */
  readonly incomingWindow: number;
  readonly nextOutgoingId: number;
  /** How many more frames the client takes. */
  readonly remoteIncomingWindow: number;
  readonly remoteOutgoingWindow: number;
  readonly links: readonly ClientLink[];
}

/** An attached link of AMQP 1.0. */
export interface ClientLink {
  readonly handle: number;
  /** The client's own text. */
  readonly name: string;
  /** `incoming` if the client publishes on it, and `outgoing` if it consumes. */
  readonly direction: "incoming" | "outgoing";
  /** Of the target or the source. Undefined if each message names its own. */
  readonly address: string | undefined;
  readonly settleMode: "unsettled" | "settled" | "mixed";
  readonly deliveryCount: number;
  /** How many more messages may be sent on it. The broker grants that on an incoming link, the client on an outgoing. */
  readonly credit: number;
  /** The messages that wait for an outcome: from their queues on an incoming link, from the client on an outgoing. */
  readonly unsettledCount: number;
  /** On an outgoing link, the largest message that the client takes, if it has named one. */
  readonly maxMessageBytes?: number | undefined;
  /** On an incoming link, the gate that withholds its credit. */
  readonly holds?: Holds;
  /** The queue that it is attached to, unless it is attached to an exchange or to no queue at all. */
  readonly queue?: QueueClient | undefined;
}

/** What a channel has published since it opened, as of the moment at which this was read. */
export interface PublishFigures {
  readonly mode: "plain" | "confirm" | "transaction";
  readonly publishedCount: number;
  readonly confirmedCount: number;
  readonly unconfirmedCount: number;
  /** Published in the transaction that is open. */
  readonly uncommittedCount: number;
  /** Unroutable, and sent back to the client. */
  readonly returnedCount: number;
  /** Unroutable, and not asked back. */
  readonly droppedCount: number;
  /** Sent to queues, which have not answered yet. */
  readonly pendingCommands: number;
  /** How many more messages the node takes from it before it must wait for its queues. */
  readonly credit: number;
}

/** What has become of the deliveries to one channel or consumer. The totals count from its start, and never fall. */
export interface DeliveryFigures {
  /** With the redeliveries, and with those that need no acknowledgement. */
  readonly deliveredCount: number;
  readonly redeliveredCount: number;
  /** By what the client answered. `rejected` are those that it did not want requeued. */
  readonly settled: { readonly acked: number; readonly requeued: number; readonly rejected: number };
  readonly unackedCount: number;
  /**
   * How long the oldest unacknowledged delivery has been held, and 0 if there is none. It may be a second too low. As
   * for `consumer_timeout`, time does not count while the node does not read the connection, and so could see no ack.
   */
  readonly oldestUnackedMs: number;
}

/** Some unacknowledged deliveries from one queue. */
export interface HeldDeliveries extends Pick<DeliveryFigures, "unackedCount" | "oldestUnackedMs"> {
  readonly queue: QueueClient;
}

export interface ChannelDeliveries extends DeliveryFigures {
  /** The longest that the client has held a delivery before it settled it, to within a second. */
  readonly longestSettledMs: number;
  /** What was fetched singly, or delivered to consumers that have since been cancelled. Reading it may scan them all. */
  readonly heldWithoutConsumer: readonly HeldDeliveries[];
  /** By tag. */
  readonly consumers: ReadonlyMap<string, ClientConsumer>;
  /** The deliveries from queues, by how they were asked for. */
  readonly counts: Readonly<DeliveryCounts>;
  /** The prefetch of each consumer that starts from now on, and 0 for none. */
  readonly consumerPrefetchCount: number;
  /** The prefetch that all its consumers share, and 0 for none. */
  readonly sharedPrefetchCount: number;
}

export interface ClientConsumer extends DeliveryFigures {
  readonly tag: string;
  readonly queue: QueueClient;
  readonly terms: ConsumerTerms;
  readonly noAck: boolean;
  /** 0 means none. */
  readonly prefetchCount: number;
  /** Its own limit on the time to acknowledge, which overrides the queue's and the node's. */
  readonly timeoutMs: number | undefined;
  /** What keeps it from taking another message: its client does not read, or its prefetch is used up. */
  readonly stall: "socket" | "prefetch" | undefined;
}
