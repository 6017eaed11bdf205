import { AmqpError } from "../../amqp/errors.ts";
import type { Method } from "../../amqp/methods.ts";
import type { Publication } from "../../broker/publication.ts";
import type { Publisher } from "../../broker/publisher.ts";
import type { OrGone, QueueClient } from "../../groups/queue-client.ts";
import type { Verdict } from "../../queue/attachment.ts";
import type { Deliveries } from "../deliveries.ts";
import type { Session } from "../session.ts";
import type { Transaction } from "../transaction.ts";

/** A channel, as its handlers see it. A handler that answers a promise keeps the channel busy until it settles. */
export interface ChannelState {
  readonly session: Session;
  readonly publisher: Publisher;
  readonly deliveries: Deliveries;
  lastQueueName: string | undefined;
  transaction: Transaction | undefined;
  /** Publishes now, also in a transaction. */
  route(message: Publication): void;
  resolve(tag: number, multiple: boolean, verdict: Verdict): void;
  reply(method: Method): void;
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
  return channel.session.caller.withQueue(queueName(channel, given), async (queue) => {
    await channel.publisher.lanes.arrivedAt(queue);
    return work(queue);
  });
}
