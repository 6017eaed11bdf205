import { AmqpError } from "../../../amqp/errors.ts";
import type { DeliveryCounts } from "../../../broker/counters.ts";
import { forSize } from "../../../flow/pools/pools.ts";
import { GONE, type OrGone, type QueueClient } from "../../../groups/client/queue-client.ts";
import type { MessageView } from "../../../queue/message/layout.ts";
import type { Getter } from "../../../queue/requests.ts";
import { type DeliveryOutlet, reportSettled } from "../../deliveries/consumer.ts";
import { Deliveries, reusedTag } from "../../deliveries/deliveries.ts";
import type { Recipient } from "../../deliveries/unacked.ts";
import type { ChannelConnection } from "../rules.ts";
import { type ChannelWriter, deliveryPrefix } from "./channel-writer.ts";
import { ReplyConsumer } from "./reply-consumer.ts";

/** Sends one consumer's messages as `basic.deliver`. Only prefetch limits them. */
class ConsumerOutlet implements DeliveryOutlet {
  readonly accepted: () => void;
  readonly cancelled: () => void;
  readonly #writer: ChannelWriter;
  readonly #prefix: Buffer;
  readonly #queue: QueueClient;

  constructor(writer: ChannelWriter, tag: string, queue: QueueClient, accepted: () => void, cancelled: () => void) {
    this.#writer = writer;
    this.#prefix = deliveryPrefix(tag);
    this.#queue = queue;
    this.accepted = accepted;
    this.cancelled = cancelled;
  }

  credit(): number {
    return Number.POSITIVE_INFINITY;
  }

  send(tag: number, message: MessageView, redelivered: boolean): boolean {
    this.#writer.deliver(this.#prefix, tag, redelivered, message, this.#queue);
    return true;
  }
}

/** A channel's deliveries, with the two kinds that only AMQP 0-9-1 has: `basic.get`, and its own direct replies. */
export class Receiving extends Deliveries {
  replyConsumer: ReplyConsumer | undefined;
  readonly #writer: ChannelWriter;
  readonly #connection: ChannelConnection;
  #lastGetter: Recipient | undefined;

  constructor(writer: ChannelWriter, connection: ChannelConnection) {
    super(connection);
    this.#writer = writer;
    this.#connection = connection;
  }

  outletFor(tag: string, queue: QueueClient, accepted: () => void): DeliveryOutlet {
    return new ConsumerOutlet(this.#writer, tag, queue, accepted, () => {
      if (!this.#connection.rules.notifiesOfCancel) return;
      this.#writer.method({ name: "basic.cancel", consumerTag: tag, noWait: true });
    });
  }

  consumeReplies(tag: string, noAck: boolean): void {
    this.checkUnused(tag);
    if (!noAck) throw new AmqpError("PRECONDITION_FAILED", "reply consumer cannot acknowledge");
    if (this.replyConsumer) throw new AmqpError("PRECONDITION_FAILED", "reply consumer already set");
    this.replyConsumer = new ReplyConsumer(tag, this, this.#writer, this.#connection);
  }

  override cancel(tag: string): Promise<void> {
    if (this.replyConsumer?.tag === tag) this.#stopReplies();
    return super.cancel(tag);
  }

  /** Sends `basic.get-ok` or `basic.get-empty`. A large message stays in its queue until there is room for it. */
  async get(queue: QueueClient, noAck: boolean): Promise<OrGone<void>> {
    const { outbox, outboxDrained, context, caller } = this.#connection;
    const counters = caller.messageCounters.deliveries[queue.record.type];
    const deliver: Getter["deliver"] = (id, message, redelivered, leftCount) => {
      if (this.isClosed) return queue.settle(id, id + 1, "release");
      const tag = this.nextTag();
      this.#writer.getOk(tag, redelivered, leftCount, message, queue);
      for (const counts of [counters, this.counts]) {
        if (redelivered) counts.redelivered++;
        counts[noAck ? "getAutoAck" : "getManualAck"]++;
      }
      if (noAck) queue.settle(id, id + 1, "ack");
      else this.unacked.add(tag, id, this.#getterOf(queue, counters));
    };
    this.addSource(queue);
    let found: OrGone<boolean | number> = 1;
    while (typeof found === "number") {
      const bodyBytes: number = found;
      if (this.isClosed) return;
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
    if (found || this.isClosed) return;
    counters.getEmpty++;
    this.counts.getEmpty++;
    this.#writer.method({ name: "basic.get-empty" });
  }

  override mute(): void {
    super.mute();
    // A `basic.get` that waits for room must learn that the channel has closed.
    this.#connection.outboxDrained.notify();
    this.#stopReplies();
  }

  protected override checkUnused(tag: string): void {
    if (this.replyConsumer?.tag === tag) throw reusedTag(tag);
    super.checkUnused(tag);
  }

  /**
   * Returns the same recipient for successive gets from one queue, so that `Unacked` can keep their deliveries as one
   * run.
   */
  #getterOf(queue: QueueClient, counters: DeliveryCounts): Recipient {
    if (this.#lastGetter?.queue !== queue) {
      this.#lastGetter = {
        queue,
        settle: (id, count, disposition) => reportSettled(this, queue, counters, id, count, disposition),
      };
    }
    return this.#lastGetter;
  }

  #stopReplies(): void {
    this.replyConsumer?.close();
    this.replyConsumer = undefined;
  }
}
