import { AmqpError } from "../../amqp/errors.ts";
import { DeliveryCounts } from "../../broker/counters.ts";
import { type DeliveryHolder, GONE, type OrGone, type QueueClient } from "../../groups/client/queue-client.ts";
import type { IdSet } from "../../primitives/ids/id-set.ts";
import { sum } from "../../primitives/sum.ts";
import type { ChannelDeliveries, HeldDeliveries } from "../../transport/client.ts";
import type { Outbox } from "../../transport/outbox.ts";
import type { OpenConnection } from "../open-connection.ts";
import {
  ChannelConsumer,
  type ChannelConsumerOptions,
  type ConsumerHost,
  Prefetch,
  SettledCounts,
} from "./consumer.ts";
import { type DeliveryOutcome, type Recipient, Unacked } from "./unacked.ts";

const MAX_CONSUMERS_PER_CHANNEL = 65_535;
const CANCELS_PER_TURN = 64;

export type Subscription = Pick<ChannelConsumerOptions, "tag" | "noAck" | "terms" | "timeoutMs" | "outlet">;

/**
 * All that a channel or a session receives, in any protocol: its consumers, their prefetch, and the deliveries that are
 * not yet acknowledged.
 */
export class Deliveries implements ConsumerHost, DeliveryHolder, ChannelDeliveries {
  readonly outbox: Outbox;
  readonly unacked: Unacked;
  readonly counts = new DeliveryCounts();
  readonly settled = new SettledCounts();
  readonly sharedPrefetch = new Prefetch();
  /** The prefetch of the consumers that start from now on. */
  consumerPrefetchCount = 0;
  readonly consumers = new Map<string, ChannelConsumer>();
  readonly #connection: OpenConnection;
  /** The queues that may have acks of this channel that are not yet durable. */
  readonly #sources = new Set<QueueClient>();
  #sourcesAfterPruning = 0;
  #shortestOwnTimeoutMs = Number.POSITIVE_INFINITY;
  #lastTag = 0;
  #hadPooled = false;
  #isClosed = false;

  constructor(connection: OpenConnection) {
    this.outbox = connection.outbox;
    this.#connection = connection;
    this.unacked = new Unacked(connection.context.pools.unacked);
  }

  get isClosed(): boolean {
    return this.#isClosed;
  }

  get deliveredCount(): number {
    return this.#lastTag;
  }

  get redeliveredCount(): number {
    return this.counts.redelivered;
  }

  get unackedCount(): number {
    return this.unacked.count;
  }

  get oldestUnackedMs(): number {
    return this.unacked.oldestMs;
  }

  get longestSettledMs(): number {
    return this.unacked.longestSettledMs;
  }

  get heldWithoutConsumer(): HeldDeliveries[] {
    if (this.unacked.count === sum(this.consumers.values(), ({ unackedCount }) => unackedCount)) return [];
    const consumers = new Set<Recipient>(this.consumers.values());
    return this.unacked.byQueue((recipient) => !consumers.has(recipient));
  }

  get sharedPrefetchCount(): number {
    return this.sharedPrefetch.limit;
  }

  nextTag(): number {
    return ++this.#lastTag;
  }

  async consume(queue: QueueClient, options: Subscription): Promise<OrGone<void>> {
    if (this.#isClosed) return;
    const { tag } = options;
    this.checkUnused(tag);
    if (this.consumers.size >= MAX_CONSUMERS_PER_CHANNEL) {
      throw new AmqpError("NOT_ALLOWED", `reached maximum (${MAX_CONSUMERS_PER_CHANNEL}) of consumers per channel`);
    }
    const counters = this.#connection.caller.messageCounters.deliveries[queue.record.type];
    const consumer = new ChannelConsumer(this, {
      ...options,
      queue,
      counters,
      prefetchCount: this.consumerPrefetchCount,
    });
    this.consumers.set(tag, consumer);
    this.#shortestOwnTimeoutMs = Math.min(this.#shortestOwnTimeoutMs, options.timeoutMs ?? Number.POSITIVE_INFINITY);
    this.addSource(queue);
    const answer = await queue.consume(consumer);
    // If it has been cancelled meanwhile, its tag may be another consumer's by now.
    const isWanted = this.consumers.get(tag) === consumer;
    if (answer === true && isWanted) {
      options.outlet.accepted();
      if (consumer.state === "starting") consumer.state = "active";
      consumer.wake();
      return;
    }
    if (isWanted) this.consumers.delete(tag);
    if (answer === false) throw new AmqpError("ACCESS_REFUSED", `${queue.label} in exclusive use`);
    return GONE;
  }

  /**
   * Ends a consumer. The deliveries that it has not acknowledged stay with the channel, which may still settle them.
   */
  async cancel(tag: string): Promise<void> {
    const consumer = this.consumers.get(tag);
    if (!consumer) return;
    this.consumers.delete(tag);
    consumer.state = "ended";
    await consumer.queue.cancel(consumer);
  }

  /** Gives a consumer nothing more, and requeues what it holds. */
  requeue(consumer: ChannelConsumer): void {
    consumer.stop();
    this.unacked.settleAllOf(consumer, "requeue");
  }

  requeued(queue: QueueClient, firstId: number, count: number): void {
    const { context, client } = this.#connection;
    context.broker.requeueLoops.note(queue.record.id, firstId, count, client);
  }

  cancelledByQueue(consumer: ChannelConsumer): void {
    if (this.consumers.get(consumer.tag) !== consumer) return;
    this.consumers.delete(consumer.tag);
    const wasActive = consumer.state === "active";
    consumer.state = "ended";
    if (wasActive) consumer.outlet.cancelled();
  }

  /** Cancels the consumers of queues that the user may no longer read. */
  reviewAccess(): void {
    for (const consumer of this.consumers.values()) {
      if (this.#connection.caller.mayRead(consumer.queue)) continue;
      this.cancelledByQueue(consumer);
      void consumer.queue.cancel(consumer);
    }
  }

  revoked(queue: QueueClient, ids: IdSet, isExpired: boolean): void {
    if (!this.unacked.revoke(queue, ids) || !isExpired || this.#isClosed) return;
    const reason = `this node was out of touch with ${queue.label}, which has requeued its deliveries`;
    this.#connection.fail(new AmqpError("CONNECTION_FORCED", reason));
  }

  /**
   * Lets time pass. If a delivery has now been unacknowledged for too long, returns the timeout that it has exceeded.
   */
  age(elapsedMs: number): number | undefined {
    // Consumers may be waiting for the node's pool of unacknowledged deliveries, in which other channels may have made
    // room.
    if (this.unacked.hasPooled || this.#hadPooled) this.sharedRoomFreed();
    this.#hadPooled = this.unacked.hasPooled;
    if (!this.unacked.age(elapsedMs) || this.unacked.count === 0) return undefined;
    const defaultMs = this.#connection.context.settings.consumer_timeout || Number.POSITIVE_INFINITY;
    const timeoutIn = ({ rules }: QueueClient): number => rules.consumerTimeoutMs ?? defaultMs;
    const shortestMs = [...this.#sources].reduce(
      (least, queue) => Math.min(least, timeoutIn(queue)),
      this.#shortestOwnTimeoutMs,
    );
    return this.unacked.overdue(shortestMs, (recipient) => recipient.timeoutMs ?? timeoutIn(recipient.queue));
  }

  /** The consumer that is woken first may take all the room, so they take turns at being first. */
  sharedRoomFreed(): void {
    for (const consumer of this.consumers.values()) consumer.wake();
    rotate(this.consumers);
  }

  /** Sends nothing more to the client. */
  mute(): void {
    this.#isClosed = true;
    for (const consumer of this.consumers.values()) consumer.stop();
  }

  /** Ends the consumers and requeues what they hold. Resolves when the channel's acks are durable. */
  async close(outcome: DeliveryOutcome = "requeue"): Promise<void> {
    this.mute();
    if (this.#sources.size === 0) return;
    const { pacer } = this.#connection.context;
    await pacer.turn();
    // Requeue before cancelling, so that the messages are back in their places before the next consumer is served.
    this.unacked.settleRange(0, this.#lastTag + 1, outcome);
    for (const queue of this.#sources) queue.holders.delete(this);
    const cancelled: Promise<void>[] = [];
    for (const tag of [...this.consumers.keys()]) {
      if (cancelled.push(this.cancel(tag)) % CANCELS_PER_TURN === 0) await pacer.turn();
    }
    await Promise.all([...cancelled, this.synced()]);
  }

  /** Resolves when the channel's acks are durable. */
  async synced(): Promise<void> {
    await Promise.all([...this.#sources].map((queue) => queue.sync()));
  }

  protected checkUnused(tag: string): void {
    if (this.consumers.has(tag)) throw reusedTag(tag);
  }

  protected addSource(queue: QueueClient): void {
    this.#sources.add(queue);
    if (!this.#isClosed) queue.holders.add(this);
    if (this.#sources.size <= 2 * this.#sourcesAfterPruning) return;
    for (const source of this.#sources) if (source.isGone) this.#sources.delete(source);
    this.#sourcesAfterPruning = this.#sources.size;
  }
}

export function reusedTag(tag: string): AmqpError {
  return new AmqpError("NOT_ALLOWED", `attempt to reuse consumer tag '${tag}'`);
}

/** Moves a map's first entry to its end. */
export function rotate<Key, Value>(map: Map<Key, Value>): void {
  const [first] = map;
  if (!first || map.size === 1) return;
  map.delete(first[0]);
  map.set(...first);
}
