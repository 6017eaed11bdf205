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
    const { broker } = connection.context;
    const prefix = deliveryPrefix(tag);
    this.tag = tag;
    this.#connection = connection;
    this.name = broker.replies.open(connection.caller.vhost.name, broker.generateName(""), (reply: MessageView) => {
      const room = outbox.roomForReply(reply.end - reply.bodyAt, this);
      if (room === "none") return false;
      writer.deliver(prefix, host.nextTag(), false, reply, room === "own" ? this : undefined);
      return true;
    });
  }

  close(): void {
    this.#connection.context.broker.replies.close(this.name);
  }
}
