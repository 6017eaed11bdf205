import { AmqpError } from "../../../amqp/errors.ts";
import type { AmqpMethod } from "../../../amqp/methods.ts";
import type { Publication } from "../../../broker/publish/publication.ts";
import type { Publisher } from "../../../broker/publish/publisher.ts";
import type { OrGone, QueueClient } from "../../../groups/client/queue-client.ts";
import type { Disposition } from "../../../queue/requests.ts";
import type { Deliveries } from "../channel/deliveries.ts";
import type { Transaction } from "../channel/transaction.ts";
import type { OpenConnection } from "../open-connection.ts";

/** A channel, as its handlers see it. A handler that answers a promise keeps the channel busy until it settles. */
export interface ChannelState {
  readonly connection: OpenConnection;
  readonly publisher: Publisher;
  readonly deliveries: Deliveries;
  lastQueueName: string | undefined;
  transaction: Transaction | undefined;
  /** Publishes now, also in a transaction. */
  route(message: Publication): void;
  resolve(tag: number, multiple: boolean, disposition: Disposition): void;
  reply(method: AmqpMethod): void;
  selectConfirms(): void;
}

/** An empty name stands for the queue that the channel last declared. */
export function queueName(channel: ChannelState, given: string): string {
  const name = given || channel.lastQueueName;
  if (name === undefined) throw new AmqpError("NOT_FOUND", "no previously declared queue");
  return name;
}

/** Does `work` on a queue once the channel's own publishes have arrived there, so that the client sees them. */
export function onQueue<T>(
  channel: ChannelState,
  given: string,
  work: (queue: QueueClient) => Promise<OrGone<T>>,
): Promise<T> {
  return channel.connection.caller.withQueue(queueName(channel, given), async (queue) => {
    await channel.publisher.senders.arrivedAt(queue);
    return work(queue);
  });
}
