import { explain } from "../../amqp/client/errors.ts";
import type { MessageChannel, ReceivedMessage } from "../../amqp/client/message-channel.ts";
import { withoutHeader } from "../../amqp/headers.ts";
import { PropertyList } from "../../amqp/property-list.ts";
import { tell } from "../terminal.ts";
import { ensureQueue } from "./ensure-queue.ts";
import { BrokerLink } from "./link.ts";
import type { QueueTarget } from "./target.ts";

const FIRST_PAUSE_MS = 20;
const MAX_PAUSE_MS = 2000;
/** For this long after a rejection messages go one at a time, since a later one might overtake one that is rejected. */
const SINGLE_FILE_MS = 60_000;

export interface ForwarderEvents {
  connected(): void;
  confirmed(message: ReceivedMessage): void;
  fail(cause: string): void;
}

/** The publishing half of a shovel. It holds each message, and sends it again, until the destination confirms it. */
export class Forwarder {
  readonly #queue: string;
  readonly #events: ForwarderEvents;
  readonly #link: BrokerLink;
  /** Oldest first. */
  readonly #held = new Set<ReceivedMessage>();
  /** Those that the present channel has yet to confirm or reject. */
  readonly #inFlight = new Set<ReceivedMessage>();
  #rejectedAtMs: number | undefined;
  #pauseMs = FIRST_PAUSE_MS;
  #pause: NodeJS.Timeout | undefined;
  #isStopped = false;

  constructor(destination: QueueTarget, events: ForwarderEvents) {
    this.#queue = destination.queue;
    this.#events = events;
    this.#link = new BrokerLink(destination, {
      name: "weir shovel",
      prepare: (client) => ensureQueue(client, destination),
      attach: (channel) => this.#attach(channel),
      fail: (error) => this.#fail(`destination: ${error.message}`),
    });
  }

  get heldCount(): number {
    return this.#held.size;
  }

  /** Whether a reply of the destination is still to be expected, or will be once it is connected again. */
  get isBusy(): boolean {
    return this.#inFlight.size > 0 || (this.#held.size > 0 && !this.#pause);
  }

  add(message: ReceivedMessage): void {
    this.#held.add(message);
    if (this.#rejectedAtMs === undefined) this.#send(message);
    else this.#sendNext();
  }

  /** Called when the source has taken its messages back, as it does when its connection is lost. */
  forgetAll(): void {
    this.#held.clear();
  }

  close(): Promise<void> {
    this.#isStopped = true;
    clearTimeout(this.#pause);
    return this.#link.close();
  }

  #attach(channel: MessageChannel): void {
    channel.onReturn = (): void => this.#fail(`the destination queue ${this.#queue} was deleted`);
    this.#inFlight.clear();
    this.#sendNext();
    this.#events.connected();
  }

  #sendNext(): void {
    if (this.#pause || this.#inFlight.size > 0) return;
    if (performance.now() - (this.#rejectedAtMs ?? 0) > SINGLE_FILE_MS) this.#rejectedAtMs = undefined;
    for (const message of this.#held) {
      this.#send(message);
      if (this.#rejectedAtMs !== undefined) return;
    }
  }

  #send(message: ReceivedMessage): void {
    const { channel } = this.#link;
    if (this.#isStopped || !channel) return;
    this.#inFlight.add(message);
    try {
      const copy = { exchange: "", routingKey: this.#queue, properties: propertiesOf(message), body: message.body };
      channel.publish(copy, true, (isAccepted) => {
        if (channel !== this.#link.channel || this.#isStopped) return;
        this.#inFlight.delete(message);
        if (isAccepted) this.#onConfirmed(message);
        else this.#onRejected();
      });
    } catch (error) {
      this.#fail(`a message cannot be passed on: ${explain(error)}`);
    }
  }

  #onConfirmed(message: ReceivedMessage): void {
    this.#pauseMs = FIRST_PAUSE_MS;
    if (this.#held.delete(message)) this.#events.confirmed(message);
    this.#sendNext();
  }

  /** Keeps the messages: giving them back would count against the delivery limit of a quorum queue, which then drops them. */
  #onRejected(): void {
    if (this.#rejectedAtMs === undefined) {
      tell("the destination rejects messages, as it does when a queue is full; holding them and trying again");
    }
    this.#rejectedAtMs = performance.now();
    this.#pause ??= setTimeout(() => {
      this.#pause = undefined;
      this.#pauseMs = Math.min(2 * this.#pauseMs, MAX_PAUSE_MS);
      this.#sendNext();
    }, this.#pauseMs);
  }

  /** No confirm counts from now on, since a returned message is confirmed right afterwards. */
  #fail(cause: string): void {
    this.#isStopped = true;
    this.#events.fail(cause);
  }
}

/** Another user's `user_id` would be refused, and a `CC` header would send copies to other queues. */
function propertiesOf(message: ReceivedMessage): Buffer {
  const list = PropertyList.decode(message.properties);
  const headers = list.values.get("headers");
  if (headers) list.values.set("headers", withoutHeader(headers, 0, headers.length, 0, "CC"));
  list.values.delete("userId");
  return list.encode();
}
