import { AmqpError } from "../../../amqp/errors.ts";
import type { AmqpMethod } from "../../../amqp/methods.ts";
import type { Publication } from "../../../broker/publish/publication.ts";
import type { Publisher } from "../../../broker/publish/publisher.ts";
import type { OrGone, QueueClient } from "../../../groups/client/queue-client.ts";
import type { Disposition } from "../../../queue/requests.ts";
import type { OpenConnection } from "../../open-connection.ts";
import type { Receiving } from "../channel/receiving.ts";
import type { Transaction } from "../channel/transaction.ts";

/** A channel, as its handlers see it. A handler that returns a promise keeps the channel busy until that settles. */
export interface ChannelState {
  readonly connection: OpenConnection;
  readonly publisher: Publisher;
  readonly deliveries: Receiving;
  lastQueueName: string | undefined;
  transaction: Transaction | undefined;
  /** Publishes a message at once, even in transaction mode. A commit uses it. */
  route(message: Publication): void;
  settle(tag: number, multiple: boolean, disposition: Disposition): void;
  reply(method: AmqpMethod): void;
  selectConfirms(): void;
}

/**
 * Returns the name of the queue that a method means. An empty name stands for the one that the channel last declared.
 */
export function queueName(channel: ChannelState, given: string): string {
  const name = given || channel.lastQueueName;
  if (name === undefined) throw new AmqpError("NOT_FOUND", "no previously declared queue");
  return name;
}

/** Does `work` on a queue once the channel's earlier publishes have arrived there, so that its result includes them. */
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
