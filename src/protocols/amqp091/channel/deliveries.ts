import { AmqpError } from "../../../amqp/errors.ts";
import { type DeliveryCounters, DeliveryCounts } from "../../../broker/counters.ts";
import { forSize } from "../../../flow/pools/pools.ts";
import { type DeliveryHolder, GONE, type OrGone, type QueueClient } from "../../../groups/client/queue-client.ts";
import type { IdSet } from "../../../primitives/ids/id-set.ts";
import { sum } from "../../../primitives/sum.ts";
import type { Getter } from "../../../queue/requests.ts";
import type { ChannelDeliveries, HeldDeliveries } from "../../../transport/client.ts";
import type { OpenConnection } from "../open-connection.ts";
import type { ChannelWriter } from "./channel-writer.ts";
import {
  ChannelConsumer,
  type ChannelConsumerOptions,
  type ConsumerHost,
  Prefetch,
  reportSettled,
  SettledCounts,
} from "./consumer.ts";
import { ReplyConsumer } from "./reply-consumer.ts";
import { type Recipient, Unacked } from "./unacked.ts";

const MAX_CONSUMERS_PER_CHANNEL = 65_535;
const CANCELS_PER_TURN = 64;

export interface Subscription extends Pick<ChannelConsumerOptions, "tag" | "noAck" | "terms" | "timeoutMs"> {
  /** Called when the queue has accepted it, before its first delivery. */
  readonly accepted: () => void;
}

/**
 * All that a channel receives: its consumers and gets, their prefetch, and the deliveries that are not yet
 * acknowledged.
 */
export class Deliveries implements ConsumerHost, DeliveryHolder, ChannelDeliveries {
  readonly writer: ChannelWriter;
  readonly unacked: Unacked;
  readonly counts = new DeliveryCounts();
  readonly settled = new SettledCounts();
  readonly sharedPrefetch = new Prefetch();
  /** The prefetch of the consumers that start from now on. */
  consumerPrefetchCount = 0;
  readonly consumers = new Map<string, ChannelConsumer>();
  replyConsumer: ReplyConsumer | undefined;
  readonly #connection: OpenConnection;
  /** The queues that may have acks of this channel that are not yet durable. */
  readonly #sources = new Set<QueueClient>();
  #sourcesAfterPruning = 0;
  #shortestOwnTimeoutMs = Number.POSITIVE_INFINITY;
  #lastTag = 0;
  #lastGetter: Recipient | undefined;
  #hadPooled = false;
  #isClosed = false;

  constructor(writer: ChannelWriter, connection: OpenConnection) {
    this.writer = writer;
    this.#connection = connection;
    this.unacked = new Unacked(connection.context.pools.unacked);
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

  async consume(queue: QueueClient, { accepted, ...options }: Subscription): Promise<OrGone<void>> {
    if (this.#isClosed) return;
    const { tag } = options;
    this.#checkUnused(tag);
    if (this.consumers.size >= MAX_CONSUMERS_PER_CHANNEL) {
      throw new AmqpError("NOT_ALLOWED", `reached maximum (${MAX_CONSUMERS_PER_CHANNEL}) of consumers per channel`);
    }
    const counters = this.#connection.context.broker.counters.deliveries[queue.record.type];
    const consumer = new ChannelConsumer(this, {
      ...options,
      queue,
      counters,
      prefetchCount: this.consumerPrefetchCount,
    });
    this.consumers.set(tag, consumer);
    this.#shortestOwnTimeoutMs = Math.min(this.#shortestOwnTimeoutMs, options.timeoutMs ?? Number.POSITIVE_INFINITY);
    this.#addSource(queue);
    const answer = await queue.consume(consumer);
    if (answer === true && this.consumers.has(tag)) {
      accepted();
      if (consumer.state === "starting") consumer.state = "active";
      consumer.wake();
      return;
    }
    this.consumers.delete(tag);
    if (answer === false) throw new AmqpError("ACCESS_REFUSED", `${queue.label} in exclusive use`);
    return GONE;
  }

  consumeReplies(tag: string, noAck: boolean): void {
    this.#checkUnused(tag);
    if (!noAck) throw new AmqpError("PRECONDITION_FAILED", "reply consumer cannot acknowledge");
    if (this.replyConsumer) throw new AmqpError("PRECONDITION_FAILED", "reply consumer already set");
    this.replyConsumer = new ReplyConsumer(tag, this, this.#connection);
  }

  /**
   * Ends a consumer. The deliveries that it has not acknowledged stay with the channel, which may still settle them.
   */
  async cancel(tag: string): Promise<void> {
    if (this.replyConsumer?.tag === tag) this.#stopReplies();
    const consumer = this.consumers.get(tag);
    if (!consumer) return;
    this.consumers.delete(tag);
    consumer.state = "ended";
    await consumer.queue.cancel(consumer);
  }

  requeued(queue: QueueClient, firstId: number, count: number): void {
    const { context, client } = this.#connection;
    context.broker.requeueLoops.note(queue.record.id, firstId, count, client);
  }

  cancelledByQueue(consumer: ChannelConsumer): void {
    if (this.consumers.get(consumer.tag) !== consumer) return;
    this.consumers.delete(consumer.tag);
    if (consumer.state === "active" && this.#connection.rules.notifiesOfCancel) {
      this.writer.method({ name: "basic.cancel", consumerTag: consumer.tag, noWait: true });
    }
    consumer.state = "ended";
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

  /** Sends `basic.get-ok` or `basic.get-empty`. A large message stays in its queue until there is room for it. */
  async get(queue: QueueClient, noAck: boolean): Promise<OrGone<void>> {
    const { outbox, outboxDrained, context } = this.#connection;
    const counters = context.broker.counters.deliveries[queue.record.type];
    const deliver: Getter["deliver"] = (id, message, redelivered, leftCount) => {
      if (this.#isClosed) return queue.settle(id, id + 1, "release");
      const tag = this.nextTag();
      this.writer.getOk(tag, redelivered, leftCount, message, queue);
      for (const counts of [counters, this.counts]) {
        if (redelivered) counts.redelivered++;
        counts[noAck ? "getAutoAck" : "getManualAck"]++;
      }
      if (noAck) queue.settle(id, id + 1, "ack");
      else this.unacked.add(tag, id, this.#getterOf(queue, counters));
    };
    this.#addSource(queue);
    let found: OrGone<boolean | number> = 1;
    while (typeof found === "number") {
      const bodyBytes: number = found;
      if (this.#isClosed) return;
      if (outbox.room(bodyBytes, queue) === 0) {
        await outboxDrained.next();
        // The large message may have gone meanwhile. If there is room for a small one, ask the queue again.
        if (!outbox.isFull && outbox.room(bodyBytes, queue) === 0) found = 1;
        continue;
      }
      // Hold on to the room while the request is under way, or another channel could be promised the same room.
      const pool = forSize(context.pools.leaving, bodyBytes);
      const keptBytes = bodyBytes > outbox.maxSmallBytes ? bodyBytes : 0;
      if (keptBytes > 0) pool.take(queue, keptBytes);
      try {
        found = await queue.get(deliver, Math.max(bodyBytes, outbox.maxSmallBytes));
      } finally {
        if (keptBytes > 0) pool.release(queue, keptBytes);
      }
    }
    if (found === GONE) return GONE;
    if (found || this.#isClosed) return;
    counters.getEmpty++;
    this.counts.getEmpty++;
    this.writer.method({ name: "basic.get-empty" });
  }

  /** The consumer that is woken first may take all the room, so they take turns at being first. */
  sharedRoomFreed(): void {
    for (const consumer of this.consumers.values()) consumer.wake();
    rotate(this.consumers);
  }

  /** Sends nothing more to the client. */
  mute(): void {
    this.#isClosed = true;
    // A `basic.get` that waits for room must learn that the channel has closed.
    this.#connection.outboxDrained.notify();
    this.#stopReplies();
    for (const consumer of this.consumers.values()) {
      if (consumer.state === "ended") continue;
      consumer.state = "ended";
      // A leader on another node still believes that the consumer has room. Tell it that there is none, or it would
      // deliver to it the very messages that the channel is about to requeue.
      consumer.queue.wake(consumer);
    }
  }

  /** Ends the consumers and requeues what they hold. Resolves when the channel's acks are durable. */
  async close(): Promise<void> {
    this.mute();
    if (this.#sources.size === 0) return;
    const { pacer } = this.#connection.context;
    await pacer.turn();
    // Requeue before cancelling, so that the messages are back in their places before the next consumer is served.
    this.unacked.settle(0, true, "requeue");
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

  /**
   * Returns the same recipient for successive gets from one queue, so that `Unacked` can keep their deliveries as one
   * run.
   */
  #getterOf(queue: QueueClient, counters: DeliveryCounters): Recipient {
    if (this.#lastGetter?.queue !== queue) {
      this.#lastGetter = {
        queue,
        settle: (id, count, disposition) => reportSettled(this, queue, counters, id, count, disposition),
      };
    }
    return this.#lastGetter;
  }

  #checkUnused(tag: string): void {
    if (!this.consumers.has(tag) && this.replyConsumer?.tag !== tag) return;
    throw new AmqpError("NOT_ALLOWED", `attempt to reuse consumer tag '${tag}'`);
  }

  #stopReplies(): void {
    this.replyConsumer?.close();
    this.replyConsumer = undefined;
  }

  #addSource(queue: QueueClient): void {
    this.#sources.add(queue);
    if (!this.#isClosed) queue.holders.add(this);
    if (this.#sources.size <= 2 * this.#sourcesAfterPruning) return;
    for (const source of this.#sources) if (source.isGone) this.#sources.delete(source);
    this.#sourcesAfterPruning = this.#sources.size;
  }
}

/** Moves a map's first entry to its end. */
export function rotate<Key, Value>(map: Map<Key, Value>): void {
  const [first] = map;
  if (!first || map.size === 1) return;
  map.delete(first[0]);
  map.set(...first);
}
