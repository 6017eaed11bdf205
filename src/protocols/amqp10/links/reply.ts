import type { Terminus } from "../../../amqp10/frames/performatives.ts";
import type { MessageView } from "../../../queue/message/layout.ts";
import { dynamicTerminus } from "./nodes.ts";
import { OutgoingLink } from "./outgoing.ts";

export const VOLATILE_QUEUE = "rabbitmq:volatile-queue";

/** A link on which the client gets direct replies. They have no queue to wait in, so without credit they are dropped. */
export class ReplyLink extends OutgoingLink {
  readonly unsettledCount = 0;
  #replyName: string | undefined;

  protected open(asked: Terminus): void {
    const { broker, vhost } = this.session.connection.caller;
    this.settleMode = "settled";
    this.#replyName = broker.replies.open(vhost.name, broker.generateName(""), (reply) => this.#take(reply));
    this.answer(dynamicTerminus(asked, this.#replyName, VOLATILE_QUEUE));
  }

  protected creditChanged(): void {}

  protected async available(): Promise<number> {
    return 0;
  }

  protected override close(): Promise<void> {
    if (this.#replyName) this.session.connection.caller.broker.replies.close(this.#replyName);
    return super.close();
  }

  #take(reply: MessageView): boolean {
    const { deliveries, connection } = this.session;
    const room = this.room > 0 ? connection.outbox.roomForReply(reply.end - reply.bodyAt, this) : "none";
    if (room === "none") return false;
    return this.transmitStored(deliveries.nextTag(), reply, false, room === "own" ? this : undefined);
  }
}
