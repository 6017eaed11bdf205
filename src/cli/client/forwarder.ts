import { explain } from "../../amqp/client/errors.ts";
import type { MessageChannel, ReceivedMessage } from "../../amqp/client/message-channel.ts";
import { MessageForwarder } from "../../broker/shovels/forwarder.ts";
import { forwardedProperties } from "../../broker/shovels/properties.ts";
import { nodeClock } from "../../platform/clock.ts";
import { tell } from "../terminal.ts";
import { ensureQueue } from "./ensure-queue.ts";
import { BrokerLink } from "./link.ts";
import type { QueueTarget } from "./target.ts";

export interface ForwarderEvents {
  connected(): void;
  confirmed(message: ReceivedMessage): void;
  fail(cause: string): void;
}

/** The publishing half of `weir shovel`: forwards to one queue, over a link that reconnects. */
export class Forwarder extends MessageForwarder<ReceivedMessage> {
  readonly #queue: string;
  readonly #events: ForwarderEvents;
  readonly #link: BrokerLink;

  constructor(destination: QueueTarget, events: ForwarderEvents) {
    super(nodeClock, {
      confirmed: events.confirmed,
      rejecting: () =>
        tell("the destination rejects messages, as it does when a queue is full; holding them and trying again"),
    });
    this.#queue = destination.queue;
    this.#events = events;
    this.#link = new BrokerLink(destination, {
      name: "weir shovel",
      prepare: (client) => ensureQueue(client, destination),
      attach: (channel) => this.#use(channel),
      fail: (error) => this.#fail(`destination: ${error.message}`),
    });
  }

  close(): Promise<void> {
    this.detach();
    return this.#link.close();
  }

  #use(channel: MessageChannel): void {
    channel.onReturn = (): void => this.#fail(`the destination queue ${this.#queue} was deleted`);
    this.attach(({ properties, body }, answered) => {
      try {
        const forwarded = forwardedProperties(properties, { isForOneQueue: true });
        channel.publish({ exchange: "", routingKey: this.#queue, properties: forwarded, body }, true, answered);
      } catch (error) {
        this.#fail(`a message cannot be passed on: ${explain(error)}`);
      }
    });
    this.#events.connected();
  }

  /** No confirm counts from now on, since a returned message is confirmed right afterwards. */
  #fail(cause: string): void {
    this.detach();
    this.#events.fail(cause);
  }
}
