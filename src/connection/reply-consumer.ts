import type { MessageView } from "../queue/message-layout.ts";
import { deliveryLead } from "./channel-writer.ts";
import type { ConsumerHost } from "./consumer.ts";
import type { Session } from "./session.ts";

/** A reply has no queue to wait in, so it is dropped if its requester leaves this much unread. */
const MAX_UNREAD_BYTES = 64 * 1024 * 1024;

/** A channel's subscription to the direct replies to its requests. */
export class ReplyConsumer {
  readonly tag: string;
  readonly name: string;
  readonly #session: Session;

  constructor(tag: string, host: ConsumerHost, session: Session) {
    const { broker } = session.context;
    const lead = deliveryLead(tag);
    this.tag = tag;
    this.#session = session;
    this.name = broker.replies.open(session.caller.vhost.name, broker.generateName(""), (reply: MessageView) => {
      if (session.outbox.pendingBytes > MAX_UNREAD_BYTES) return false;
      host.writer.deliver(lead, host.nextTag(), false, reply);
      return true;
    });
  }

  close(): void {
    this.#session.context.broker.replies.close(this.name);
  }
}
