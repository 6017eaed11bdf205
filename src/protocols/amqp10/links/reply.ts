import type { Terminus } from "../../../amqp10/frames/performatives.ts";
import { Fifo } from "../../../primitives/fifo.ts";
import { Signal } from "../../../primitives/signal.ts";
import type { MessageView } from "../../../queue/message/layout.ts";
import { OutgoingPayload } from "../../../queue/message/outgoing-payload.ts";
import type { TransferPayload } from "../session-writer.ts";
import { dynamicTerminus } from "./nodes.ts";
import { OutgoingLink } from "./outgoing.ts";

export const VOLATILE_QUEUE = "rabbitmq:volatile-queue";

/** A link keeps further replies for the client's window only while it has fewer bytes of them than this. */
const MAX_WAITING_BYTES = 1024 * 1024;

/**
 * A link on which the client gets direct replies. They have no queue to wait in, so without credit they are dropped.
 * Those that have credit wait here for the session's window, and count as if they were in the outbox.
 */
export class ReplyLink extends OutgoingLink {
  readonly unsettledCount = 0;
  readonly #waiting = new Fifo<TransferPayload>();
  readonly #shortened = new Signal();
  #waitingBytes = 0;
  #replyName: string | undefined;

  override roomGained(): void {
    while (this.#waiting.length > 0 && this.room > 0) {
      const payload = this.#takeWaiting();
      this.transmit(this.session.deliveries.nextTag(), payload, undefined, 1);
    }
  }

  protected open(asked: Terminus): void {
    const { broker, vhost } = this.session.connection.caller;
    this.settleMode = "settled";
    this.#replyName = broker.replies.open(vhost.name, broker.generateName(""), (reply) => this.#take(reply));
    this.answer(dynamicTerminus(asked, this.#replyName, VOLATILE_QUEUE));
  }

  protected creditChanged(): void {
    while (this.#waiting.length > this.credit) this.#takeWaiting();
  }

  protected async available(): Promise<number> {
    await this.#shortened.until(() => this.#waiting.length === 0);
    return 0;
  }

  protected override close(): Promise<void> {
    if (this.#replyName) this.session.connection.caller.broker.replies.close(this.#replyName);
    while (this.#waiting.length > 0) this.#takeWaiting();
    return super.close();
  }

  #take(reply: MessageView): boolean {
    const { deliveries, connection } = this.session;
    if (this.room === 0 || this.#waiting.length > 0) return this.#keep(reply);
    const room = connection.outbox.roomForReply(reply.end - reply.bodyAt, this);
    if (room === "none") return false;
    return this.transmitStored(deliveries.nextTag(), reply, false, room === "own" ? this : undefined);
  }

  #keep(reply: MessageView): boolean {
    const { outboxes } = this.session.connection.context.pools;
    const hasCredit = this.state === "attached" && this.credit > this.#waiting.length;
    if (!hasCredit || this.#waitingBytes >= MAX_WAITING_BYTES || outboxes.isFull) return false;
    const payload = new OutgoingPayload().set(reply, false).detach();
    this.#waiting.push(payload);
    this.#waitingBytes += payload.length;
    outboxes.add(payload.length);
    return true;
  }

  #takeWaiting(): TransferPayload {
    const payload = this.#waiting.shift() as TransferPayload;
    this.#waitingBytes -= payload.length;
    this.session.connection.context.pools.outboxes.add(-payload.length);
    this.#shortened.notify();
    return payload;
  }
}
