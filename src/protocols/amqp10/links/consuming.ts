import { AmqpError } from "../../../amqp/errors.ts";
import type { AttachFrame, Terminus } from "../../../amqp10/frames/performatives.ts";
import { valueAt } from "../../../amqp10/types/value.ts";
import { GONE, type OrGone, type QueueClient } from "../../../groups/client/queue-client.ts";
import { Signal } from "../../../primitives/signal.ts";
import type { MessageView } from "../../../queue/message/layout.ts";
import type { ChannelConsumer, DeliveryOutlet } from "../../deliveries/consumer.ts";
import { EndpointError, isAboutAccess } from "../errors.ts";
import type { LinkHost } from "./link.ts";
import { deleted, invalidAddress, LinkNode } from "./nodes.ts";
import { OutgoingLink } from "./outgoing.ts";

/**
 * How long a drain or an echo waits before it asks again, while messages are on their way. The wait doubles as long as none comes,
 * since a client may leave its window closed for good.
 */
const DRAIN_WAIT_MS = { first: 2, longest: 1000 } as const;

/** A link on which the client consumes from a queue. To the queue it is a consumer like any other. */
export class ConsumingLink extends OutgoingLink {
  readonly #node: LinkNode;
  readonly #changed = new Signal();
  /** Its key among the session's consumers. */
  #tag: string | undefined;
  /** Set when the queue has accepted it. */
  #consumer: ChannelConsumer | undefined;

  constructor(session: LinkHost, handle: number, request: AttachFrame) {
    super(session, handle, request);
    this.#node = new LinkNode(session);
  }

  get unsettledCount(): number {
    return this.#consumer?.unackedCount ?? 0;
  }

  protected async open(asked: Terminus, { properties }: AttachFrame): Promise<void> {
    if (asked.isBrowsing) {
      const problem = "the distribution mode 'copy' is not supported: a receiver would take messages from the queue";
      throw new EndpointError("link", "not-implemented", problem);
    }
    const { address, terminus } = await this.#node.find(asked);
    // A queue that is made after the link has ended would stay.
    if (this.state !== "attaching") return;
    if (address.kind === "exchange" && !address.isSource) throw invalidAddress(asked);
    const given = valueAt(properties, "rabbitmq:priority");
    const priority = given?.type === "int" ? given.value : 0;
    const name = address.kind === "queue" ? address.name : await this.#node.subscribe(address.name, address.key ?? "");
    await this.session.connection.caller.withQueue(name, (queue) => this.#consume(queue, terminus, priority));
    this.start();
  }

  override roomGained(): void {
    this.#changed.notify();
  }

  protected creditChanged(): void {
    this.#changed.notify();
    this.#consumer?.roomChanged();
  }

  protected async available(): Promise<number> {
    const { context } = this.session.connection;
    // On a busy queue there is always another message, so an echo waits only for those that were there first.
    let echoAtCount: number | undefined;
    for (let waitMs: number = DRAIN_WAIT_MS.first; ; ) {
      // A leader on another node is told of new credit when this turn ends, and must hear of that first.
      await Promise.resolve();
      const countBefore = this.deliveryCount;
      const hadRoom = this.#hasRoom;
      const isEchoDue = !this.isDraining && echoAtCount !== undefined && ((countBefore - echoAtCount) | 0) >= 0;
      const counts = await this.queue?.ask({ kind: "count" });
      if (!counts || counts === GONE) return 0;
      if (isEchoDue || this.state !== "attached") return counts.ready;
      echoAtCount ??= this.deliveryCount + counts.ready;
      if (this.deliveryCount !== countBefore || this.#hasRoom !== hadRoom) continue;
      if (this.credit === 0) return counts.ready;
      // What is unacknowledged and not with the client may have been sent to this node for it.
      const isStopped = !hadRoom && counts.ready + counts.unacknowledged > this.unsettledCount;
      if (!counts.isAboutToDeliver && !isStopped) return counts.ready;
      const timer = context.clock.after(waitMs, () => this.#changed.notify());
      await this.#changed.next();
      timer.cancel();
      waitMs = Math.min(2 * waitMs, DRAIN_WAIT_MS.longest);
    }
  }

  protected override async close(): Promise<void> {
    const { deliveries } = this.session;
    const consumer = this.#consumer;
    const done = super.close();
    this.#changed.notify();
    // A session that ends does this for all its links at once.
    if (this.#tag !== undefined && !deliveries.isClosed) {
      // Requeue before cancelling, so that the messages are back in their places before the next consumer is served.
      if (consumer) deliveries.requeue(consumer);
      await Promise.all([deliveries.cancel(this.#tag), consumer?.queue.sync()]);
    }
    await Promise.all([done, this.#node.close()]);
  }

  /** A leader on another node sends nothing to a consumer without room, so no message need have been turned away. */
  get #hasRoom(): boolean {
    const consumer = this.#consumer;
    return consumer !== undefined && !consumer.isOutOfRoom && consumer.promiseRoom() > 0;
  }

  async #consume(queue: QueueClient, terminus: Terminus, priority: number): Promise<OrGone<void>> {
    if (this.state !== "attaching") return;
    const { deliveries, connection } = this.session;
    let tag = this.name;
    while (deliveries.consumers.has(tag)) tag += ` (${this.handle})`;
    this.#tag = tag;
    this.queue = queue;
    const terms = { isExclusive: false, priority, sinceMs: connection.context.clock.wallMs() };
    const outlet = this.#outletFor(queue, () => {
      this.#consumer = deliveries.consumers.get(tag);
      this.answer(terminus);
    });
    const noAck = this.settleMode === "settled";
    return deliveries.consume(queue, { tag, noAck, terms, timeoutMs: undefined, outlet }).catch((error: AmqpError) => {
      this.#tag = undefined;
      // The permission has been checked, so this is about an exclusive consumer.
      throw isAboutAccess(error) ? new EndpointError("link", "resource-locked", error.explanation) : error;
    });
  }

  #outletFor(queue: QueueClient, accepted: () => void): DeliveryOutlet {
    return {
      accepted,
      credit: () => this.room,
      isPaused: () => this.credit === 0,
      send: (tag: number, message: MessageView, redelivered: boolean) =>
        this.transmitStored(tag, message, redelivered, queue),
      cancelled: () => {
        this.#tag = undefined;
        this.fail(this.#whyCancelled(queue));
      },
    };
  }

  #whyCancelled(queue: QueueClient): AmqpError {
    if (queue.isGone) return deleted(queue);
    if (this.session.connection.caller.mayRead(queue)) {
      return new EndpointError("link", "link:detach-forced", `${queue.label} has ended this subscription`);
    }
    return new AmqpError("ACCESS_REFUSED", `read access to ${queue.label} has been withdrawn`);
  }
}
