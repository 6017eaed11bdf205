import type { DeliveryCounts } from "../../broker/counters.ts";
import { dispositionOf, type QueueClient, type Subscriber } from "../../groups/client/queue-client.ts";
import { broken } from "../../platform/assert.ts";
import { isDelayedBy } from "../../queue/delays/retry.ts";
import type { ConsumerTerms } from "../../queue/leader/consumers/consumer.ts";
import type { MessageView } from "../../queue/message/layout.ts";
import { type Disposition, isRequeue } from "../../queue/requests.ts";
import type { ClientConsumer } from "../../transport/client.ts";
import type { Outbox } from "../../transport/outbox.ts";
import { type DeliveryOutcome, REVOKED, type Recipient, type Unacked } from "./unacked.ts";

/** A bound on unacknowledged deliveries. */
export class Prefetch {
  /** 0 means no limit. */
  limit = 0;
  /** How many deliveries are unacknowledged. It is never negative, and above `limit` only if that has been lowered. */
  held = 0;

  release(count: number): void {
    this.held -= count;
    if (this.held < 0) broken("no more deliveries are settled than were made", { ...this, count });
  }

  get room(): number {
    return this.limit === 0 ? Number.POSITIVE_INFINITY : this.limit - this.held;
  }
}

/** How many deliveries the client has settled in each way. */
export class SettledCounts {
  acked = 0;
  requeued = 0;
  rejected = 0;

  add(count: number, disposition: Disposition): void {
    if (disposition === "ack") this.acked += count;
    else if (disposition === "discard") this.rejected += count;
    else this.requeued += count;
  }
}

/** A protocol's side of one consumer. */
export interface DeliveryOutlet {
  /** How many more deliveries the protocol's own flow control allows, apart from prefetch. */
  credit(): number;
  /** As in `Consumer`. */
  isPaused?(): boolean;
  /** The queue has accepted the consumer. It is called before the first delivery. */
  accepted(): void;
  /** The view is valid only during the call. It returns false only if it has ended the consumer for that message. */
  send(tag: number, message: MessageView, redelivered: boolean): boolean;
  /** The broker has ended the consumer, because its queue has gone or may no longer be read. */
  cancelled(): void;
}

/** What the consumers of a channel share. */
export interface ConsumerHost {
  readonly outbox: Outbox;
  readonly unacked: Unacked;
  readonly sharedPrefetch: Prefetch;
  readonly counts: DeliveryCounts;
  readonly settled: SettledCounts;
  nextTag(): number;
  /** The shared prefetch was used up and has room again. */
  sharedRoomFreed(): void;
  requeued(queue: QueueClient, firstId: number, count: number): void;
  cancelledByQueue(consumer: ChannelConsumer): void;
}

export interface ChannelConsumerOptions {
  readonly tag: string;
  readonly queue: QueueClient;
  readonly terms: ConsumerTerms;
  readonly timeoutMs: number | undefined;
  readonly noAck: boolean;
  readonly prefetchCount: number;
  readonly counters: DeliveryCounts;
  readonly outlet: DeliveryOutlet;
}

/** Tells a queue what has become of `count` of its messages, whose ids rise from `firstId`. */
export function reportSettled(
  host: ConsumerHost,
  queue: QueueClient,
  counters: DeliveryCounts,
  firstId: number,
  count: number,
  settlement: DeliveryOutcome,
): Disposition {
  const { counts, settled } = host;
  const disposition = typeof settlement === "string" ? settlement : dispositionOf(settlement);
  if (firstId !== REVOKED) {
    if (typeof settlement === "string") queue.settle(firstId, firstId + count, disposition);
    else queue.modify(firstId, firstId + count, settlement);
    const { retry } = queue.rules;
    if (isRequeue(disposition) && !(retry && isDelayedBy(retry, disposition))) host.requeued(queue, firstId, count);
  }
  settled.add(count, disposition);
  if (disposition === "ack") {
    counters.acknowledged += count;
    counts.acknowledged += count;
  }
  return disposition;
}

/**
 * One subscription to a queue. It takes messages while its own prefetch, the channel's prefetch, its outlet and the
 * outbox all have room.
 */
export class ChannelConsumer implements Subscriber, Recipient, ClientConsumer {
  readonly tag: string;
  readonly queue: QueueClient;
  readonly terms: ConsumerTerms;
  readonly timeoutMs: number | undefined;
  readonly noAck: boolean;
  readonly outlet: DeliveryOutlet;
  readonly prefetch = new Prefetch();
  readonly settled = new SettledCounts();
  deliveredCount = 0;
  redeliveredCount = 0;
  /** `active` lasts from when the client is told of it until it is cancelled. */
  state: "starting" | "active" | "ended" = "starting";
  readonly #host: ConsumerHost;
  readonly #counters: DeliveryCounts;
  #isWaitingForRoom = false;
  #isOutOfRoom = false;

  constructor(
    host: ConsumerHost,
    { tag, queue, terms, timeoutMs, noAck, prefetchCount, counters, outlet }: ChannelConsumerOptions,
  ) {
    this.#host = host;
    this.tag = tag;
    this.queue = queue;
    this.terms = terms;
    this.timeoutMs = timeoutMs;
    this.noAck = noAck;
    this.#counters = counters;
    this.prefetch.limit = prefetchCount;
    this.outlet = outlet;
  }

  get prefetchCount(): number {
    return this.prefetch.limit;
  }

  get unackedCount(): number {
    return this.prefetch.held;
  }

  get oldestUnackedMs(): number {
    return this.prefetch.held > 0 ? this.#host.unacked.oldestMsOf(this) : 0;
  }

  /** The socket is named first: a client that does not read cannot acknowledge, so its prefetch fills as well. */
  get stall(): "socket" | "prefetch" | undefined {
    if (this.#host.outbox.isFull) return "socket";
    return this.#prefetchRoom <= 0 ? "prefetch" : undefined;
  }

  get isPaused(): boolean {
    return this.outlet.isPaused?.() ?? false;
  }

  /** Whether it has had no room since it was last asked, so that a message may be waiting for it. */
  get isOutOfRoom(): boolean {
    return this.#isOutOfRoom;
  }

  room(messageBytes: number): number {
    const room = this.state === "active" ? this.#space(messageBytes) : 0;
    this.#isOutOfRoom = room === 0;
    if (room === 0) this.#isWaitingForRoom = true;
    return room;
  }

  promiseRoom(): number {
    this.#isWaitingForRoom = true;
    return this.state === "ended" ? 0 : this.#space(1);
  }

  deliver(id: number, message: MessageView, redelivered: boolean): void {
    const tag = this.#host.nextTag();
    if (!this.outlet.send(tag, message, redelivered)) {
      this.queue.settle(id, id + 1, "release");
      return;
    }
    const { counts } = this.#host;
    this.deliveredCount++;
    if (redelivered) {
      this.redeliveredCount++;
      this.#counters.redelivered++;
      counts.redelivered++;
    }
    if (this.noAck) {
      this.#counters.consumeAutoAck++;
      counts.consumeAutoAck++;
      this.queue.settle(id, id + 1, "ack");
    } else {
      this.#counters.consumeManualAck++;
      counts.consumeManualAck++;
      this.prefetch.held++;
      this.#host.sharedPrefetch.held++;
      this.#host.unacked.add(tag, id, this);
    }
  }

  settle(firstId: number, count: number, settlement: DeliveryOutcome): void {
    const { sharedPrefetch } = this.#host;
    const wasSharedSpent = sharedPrefetch.room <= 0;
    this.settled.add(count, reportSettled(this.#host, this.queue, this.#counters, firstId, count, settlement));
    this.prefetch.release(count);
    sharedPrefetch.release(count);
    if (wasSharedSpent && sharedPrefetch.room > 0) this.#host.sharedRoomFreed();
    this.wake();
  }

  wake(): void {
    this.#isOutOfRoom = false;
    if (!this.#isWaitingForRoom || this.state !== "active") return;
    this.#isWaitingForRoom = false;
    this.queue.wake(this);
  }

  /** As `wake`, but its room may also have shrunk, which a leader on another node must hear of too. */
  roomChanged(): void {
    this.#isOutOfRoom = false;
    this.queue.wake(this);
  }

  /** Takes no more messages, though it stays subscribed. */
  stop(): void {
    if (this.state === "ended") return;
    this.state = "ended";
    // A leader on another node still believes that the consumer has room. Tell it that there is none, or it would deliver
    // to it the very messages that are about to be requeued.
    this.queue.wake(this);
  }

  cancelled(): void {
    this.#host.cancelledByQueue(this);
  }

  get #prefetchRoom(): number {
    const credit = this.outlet.credit();
    if (this.noAck) return credit;
    return this.#host.unacked.isFull ? 0 : Math.min(credit, this.prefetch.room, this.#host.sharedPrefetch.room);
  }

  /**
   * How many messages of this size it can take. The outbox is asked last, because asking reserves room for a large one.
   */
  #space(messageBytes: number): number {
    const prefetchRoom = this.#prefetchRoom;
    return prefetchRoom > 0 ? Math.min(prefetchRoom, this.#host.outbox.room(messageBytes, this.queue)) : 0;
  }
}
