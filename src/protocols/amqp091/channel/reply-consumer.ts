import type { MessageView } from "../../../queue/message/layout.ts";
import type { Session } from "../session.ts";
import { deliveryLead } from "./channel-writer.ts";
import type { ConsumerHost } from "./consumer.ts";

/** A channel's subscription to the direct replies to its requests. */
export class ReplyConsumer {
  readonly tag: string;
  readonly name: string;
  readonly #session: Session;

  constructor(tag: string, host: ConsumerHost, session: Session) {
    const { outbox } = session;
    const { broker, pools } = session.context;
    const lead = deliveryLead(tag);
    this.tag = tag;
    this.#session = session;
    this.name = broker.replies.open(session.caller.vhost.name, broker.generateName(""), (reply: MessageView) => {
      // A reply has no queue to wait in, so it is dropped if there is room neither for a delivery nor for what is unread.
      const hasRoom = outbox.room(reply.end - reply.bodyAt || 1, this) > 0;
      if (!hasRoom && !pools.unread.admits(outbox)) return false;
      host.writer.deliver(lead, host.nextTag(), false, reply, hasRoom ? this : undefined);
      return true;
    });
  }

  close(): void {
    this.#session.context.broker.replies.close(this.name);
  }
}
