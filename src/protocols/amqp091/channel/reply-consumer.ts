import type { MessageView } from "../../../queue/message/layout.ts";
import type { ConsumerHost } from "../../deliveries/consumer.ts";
import type { OpenConnection } from "../../open-connection.ts";
import { type ChannelWriter, deliveryPrefix } from "./channel-writer.ts";

/** A channel's subscription to the direct replies to its requests. */
export class ReplyConsumer {
  readonly tag: string;
  readonly name: string;
  readonly #connection: OpenConnection;

  constructor(tag: string, host: ConsumerHost, writer: ChannelWriter, connection: OpenConnection) {
    const { outbox } = connection;
    const { broker, pools } = connection.context;
    const prefix = deliveryPrefix(tag);
    this.tag = tag;
    this.#connection = connection;
    this.name = broker.replies.open(connection.caller.vhost.name, broker.generateName(""), (reply: MessageView) => {
      // A reply has no queue to wait in. If the outbox is full it may still use the pool for unread data, and beyond
      // that it is dropped.
      const hasRoom = outbox.room(reply.end - reply.bodyAt || 1, this) > 0;
      if (!hasRoom && !pools.unread.admits(outbox)) return false;
      writer.deliver(prefix, host.nextTag(), false, reply, hasRoom ? this : undefined);
      return true;
    });
  }

  close(): void {
    this.#connection.context.broker.replies.close(this.name);
  }
}
