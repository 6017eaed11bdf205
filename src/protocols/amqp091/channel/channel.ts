import { AmqpError, rethrowUnlessRefusal } from "../../../amqp/errors.ts";
import { type AmqpMethod, type MethodName, methodIds, methodKey } from "../../../amqp/methods.ts";
import { Publication } from "../../../broker/publish/publication.ts";
import { Publisher } from "../../../broker/publish/publisher.ts";
import { Credit } from "../../../flow/credit.ts";
import { type Cause, Holds } from "../../../flow/holds.ts";
import { Fifo } from "../../../primitives/fifo.ts";
import { Signal } from "../../../primitives/signal.ts";
import type { Disposition } from "../../../queue/requests.ts";
import type { ClientChannel, PublishFigures } from "../../../transport/client.ts";
import { handle } from "../handlers/handle.ts";
import type { ChannelState } from "../handlers/state.ts";
import type { ChannelConnection } from "../rules.ts";
import { Assembler, type AssemblerSink } from "./assembler.ts";
import { ChannelWriter } from "./channel-writer.ts";
import { Confirms } from "./confirms.ts";
import { Receiving } from "./receiving.ts";
import type { Transaction } from "./transaction.ts";

/** The memory that an item in a mailbox takes beyond its bytes on the wire. */
const MAILBOX_ITEM_OVERHEAD_BYTES = 256;

const NO_METHOD = { classId: 0, methodId: 0 };

type Item = AmqpMethod | Publication | AmqpError;

/**
 * One AMQP channel. It handles one method or message at a time, in order. While it waits for something, such as a
 * declare, what follows is kept in its mailbox, so that the connection's other channels go on. While it is idle, an
 * item is handled straight from the socket's chunk, without a copy.
 */
export class Channel implements ChannelState, AssemblerSink, ClientChannel {
  readonly id: number;
  readonly connection: ChannelConnection;
  readonly assembler: Assembler;
  readonly publisher: Publisher;
  readonly deliveries: Receiving;
  /** How many more publishes the reader may pass to this channel. The channel gives credit back as it handles them. */
  readonly credit: Credit;
  readonly holds: Holds;
  lastQueueName: string | undefined;
  transaction: Transaction | undefined;
  confirms: Confirms | undefined;
  /**
   * `failed` lasts from our `channel.close` until the client's `close-ok`. Meanwhile all its other frames are ignored.
   */
  state: "open" | "failed" | "closed" = "open";
  readonly #writer: ChannelWriter;
  readonly #unroutable = { returned: 0, dropped: 0 };
  readonly #closed: () => void;
  readonly #mailbox = new Fifo<{ readonly item: Item; readonly sizeBytes: number }>();
  readonly #idle = new Signal();
  #isBusy = false;
  #released: Promise<void> | undefined;

  /** `closed` is called when the channel's number is free again. */
  constructor(id: number, connection: ChannelConnection, closed: () => void) {
    const { broker, channelHolds } = connection.context;
    this.id = id;
    this.connection = connection;
    this.#closed = closed;
    this.#writer = new ChannelWriter(connection.outbox, id, connection.rules.frameMax, connection.isTrusted);
    this.assembler = new Assembler(connection.bodies, broker.chunks, this);
    this.publisher = new Publisher(connection.caller, connection.share, () => this.#blockChanged());
    this.deliveries = new Receiving(this.#writer, connection);
    this.credit = new Credit(broker.senderLimits.credit);
    this.holds = new Holds(channelHolds);
  }

  get name(): string {
    return `${this.connection.name} (${this.id})`;
  }

  get vhost(): string {
    return this.connection.caller.vhostName;
  }

  get isClosing(): boolean {
    return this.state !== "open";
  }

  get publishing(): PublishFigures {
    const { publisher, confirms, transaction } = this;
    return {
      mode: transaction ? "transaction" : confirms ? "confirm" : "plain",
      publishedCount: publisher.publishedCount,
      confirmedCount: confirms?.confirmedCount ?? 0,
      unconfirmedCount: confirms?.unconfirmedCount ?? 0,
      uncommittedCount: transaction?.messageCount ?? 0,
      returnedCount: this.#unroutable.returned,
      droppedCount: this.#unroutable.dropped,
      pendingCommands: publisher.senders.pendingCommands,
      credit: Math.max(0, this.credit.available),
    };
  }

  get isIdle(): boolean {
    return !this.#isBusy;
  }

  /** Why the reader gets no credit: a queue holds this channel back, or it is still busy with an earlier method. */
  get cause(): Cause {
    return this.holds.current ?? { gate: "credit", account: `channel ${this.id}` };
  }

  published(message: Publication): void {
    if (this.connection.isTrusted) message.openEnvelope();
    if (this.#isBusy) this.post(message.clone(), message.sizeBytes);
    else this.#handle(message);
  }

  refused(error: AmqpError): void {
    this.post(error, 0);
  }

  /** The fast path of `basic.ack`, which skips decoding. Allowed only while the channel is idle. */
  acknowledged(tag: number, multiple: boolean): void {
    try {
      this.settle(tag, multiple, "ack");
    } catch (error) {
      this.#fail(error, "basic.ack");
    }
  }

  settle(tag: number, multiple: boolean, disposition: Disposition): void {
    if (this.transaction) this.transaction.settle(tag, multiple, disposition);
    else this.deliveries.unacked.settle(tag, multiple, disposition);
  }

  route(message: Publication): void {
    const isRouted = this.publisher.publish(message);
    if (!isRouted) this.#unroutable[message.mandatory ? "returned" : "dropped"]++;
    if (!isRouted && message.mandatory && !this.#released) this.#writer.returned(message.toView());
    this.confirms?.confirmUnrouted();
  }

  age(elapsedMs: number): void {
    const timeoutMs = this.deliveries.age(elapsedMs);
    if (timeoutMs === undefined) return;
    const problem = `delivery acknowledgement on channel ${this.id} timed out. Timeout value used: ${timeoutMs} ms.`;
    this.#fail(new AmqpError("PRECONDITION_FAILED", `${problem} This timeout value can be configured`), undefined);
  }

  post(item: Item, wireBytes: number): void {
    if (!this.#isBusy) {
      this.#handle(item);
      return;
    }
    const sizeBytes = wireBytes + MAILBOX_ITEM_OVERHEAD_BYTES;
    this.#mailbox.push({ item, sizeBytes });
    this.connection.mailboxes.add(sizeBytes);
  }

  reply(method: AmqpMethod): void {
    if (!this.#released) this.#writer.method(method);
  }

  selectConfirms(): void {
    if (this.transaction) throw new AmqpError("PRECONDITION_FAILED", "cannot switch from tx to confirm mode");
    this.confirms ??= new Confirms(this.#writer, this.connection.caller.messageCounters);
    this.publisher.senders.receipts = this.confirms;
  }

  /** Resolves when the mailbox is empty. */
  drained(): Promise<void> {
    return this.#idle.until(() => !this.#isBusy);
  }

  /** Ends the channel in good order: its publishes have arrived, and its acks are durable. */
  async finish(): Promise<void> {
    this.deliveries.mute();
    await this.publisher.senders.allArrived();
    await this.release();
  }

  /** Ends the channel now. What it has published goes on to its queues, unconfirmed. */
  release(): Promise<void> {
    if (!this.#released) {
      if (this.assembler.largeHead) this.connection.bodies.stopWaiting();
      this.assembler.reset();
      this.transaction?.rollBack();
      this.confirms?.close();
      this.#released = this.deliveries.close();
      this.#blockChanged();
    }
    return this.#released;
  }

  #handle(item: Item): void {
    if (item instanceof Publication) {
      if (!this.#released) this.#publish(item);
    } else if (item instanceof AmqpError) {
      this.#fail(item, "basic.publish");
    } else if (this.state === "failed") {
      this.#handleAfterFailure(item);
    } else if (!this.#released) {
      this.#call(item);
    }
  }

  #publish(message: Publication): void {
    const { senders } = this.publisher;
    try {
      if (this.transaction) {
        this.transaction.stage(message.clone());
        this.publisher.check(message);
      } else {
        this.route(message);
      }
      if (senders.spreading) this.#await(senders.spreading, "basic.publish");
    } catch (error) {
      this.#fail(error, "basic.publish");
    }
    this.credit.handled(1);
    if (!senders.isBlocked) this.credit.grant();
  }

  #call(method: AmqpMethod): void {
    try {
      const work = method.name === "channel.close" ? this.#close() : handle(this, method);
      if (work) this.#await(work, method.name);
    } catch (error) {
      this.#fail(error, method.name);
    }
  }

  #await(work: Promise<void>, during: MethodName): void {
    this.#isBusy = true;
    void work.catch((error: unknown) => this.#fail(error, during)).then(() => this.#resume());
  }

  #resume(): void {
    this.#isBusy = false;
    while (!this.#isBusy) {
      const waiting = this.#mailbox.shift();
      if (!waiting) break;
      this.connection.mailboxes.add(-waiting.sizeBytes);
      this.#handle(waiting.item);
    }
    this.connection.wake();
    this.#idle.notify();
  }

  async #close(): Promise<void> {
    await this.finish();
    this.#writer.method({ name: "channel.close-ok" });
    this.#free();
  }

  #handleAfterFailure({ name }: AmqpMethod): void {
    if (name === "channel.close") this.#writer.method({ name: "channel.close-ok" });
    if (name === "channel.close-ok") this.#free();
  }

  #free(): void {
    this.state = "closed";
    this.#closed();
  }

  #fail(error: unknown, during: MethodName | undefined): void {
    rethrowUnlessRefusal(error);
    if (this.#released) return;
    if (error.closesConnection) {
      this.connection.fail(error, during && methodKey(during));
      return;
    }
    const { replyCode, replyText } = error;
    this.state = "failed";
    void this.release();
    this.#writer.method({ name: "channel.close", replyCode, replyText, ...(during ? methodIds(during) : NO_METHOD) });
    this.connection.warn({ channel: this.id, method: during, error: replyText }, "channel closed by an error");
  }

  #blockChanged(): void {
    this.holds.set(this.#released ? undefined : this.publisher.senders.blockedBy);
    if (!this.publisher.senders.isBlocked) this.credit.grant();
    this.connection.wake();
  }
}
