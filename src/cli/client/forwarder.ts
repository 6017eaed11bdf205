import type { ConfirmChannel, ConsumeMessage } from "amqplib";
import { withoutHeader } from "../../amqp/headers.ts";
import { PropertyList } from "../../amqp/property-list.ts";
import { tell } from "../terminal.ts";
import { explain } from "./errors.ts";
import { BrokerLink } from "./link.ts";
import { rawPropertiesOf, sendRaw } from "./raw-properties.ts";
import type { Target } from "./target.ts";

const FIRST_PAUSE_MS = 20;
const MAX_PAUSE_MS = 2000;
/** For this long after a rejection messages go one at a time, since a later one might overtake one that is rejected. */
const SINGLE_FILE_MS = 60_000;

export interface ForwarderEvents {
  connected(): void;
  confirmed(message: ConsumeMessage): void;
  fail(cause: string): void;
}

/** The publishing half of a shovel. It holds each message, and sends it again, until the destination confirms it. */
export class Forwarder {
  readonly #queue: string;
  readonly #events: ForwarderEvents;
  readonly #link: BrokerLink;
  /** Oldest first. */
  readonly #held = new Set<ConsumeMessage>();
  /** Those that the present channel has yet to confirm or reject. */
  readonly #inFlight = new Set<ConsumeMessage>();
  #rejectedAtMs: number | undefined;
  #pauseMs = FIRST_PAUSE_MS;
  #pause: NodeJS.Timeout | undefined;
  #isStopped = false;

  constructor(destination: Target, events: ForwarderEvents) {
    this.#queue = destination.queue;
    this.#events = events;
    this.#link = new BrokerLink(destination, {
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

  add(message: ConsumeMessage): void {
    this.#held.add(message);
    if (this.#rejectedAtMs === undefined) this.#send(message);
    else this.#sendNext();
  }

  /** For when the source has taken its messages back. */
  forgetAll(): void {
    this.#held.clear();
  }

  close(): Promise<void> {
    this.#isStopped = true;
    clearTimeout(this.#pause);
    return this.#link.close();
  }

  #attach(channel: ConfirmChannel): void {
    channel.on("return", () => this.#fail(`the destination queue ${this.#queue} was deleted`));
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

  #send(message: ConsumeMessage): void {
    const { channel } = this.#link;
    if (this.#isStopped || !channel) return;
    this.#inFlight.add(message);
    try {
      sendRaw(channel, this.#queue, { properties: propertiesOf(message), body: message.content }, (nack) => {
        if (channel !== this.#link.channel || this.#isStopped) return;
        this.#inFlight.delete(message);
        if (nack) this.#onRejected();
        else this.#onConfirmed(message);
      });
    } catch (error) {
      this.#fail(`a message cannot be passed on: ${explain(error)}`);
    }
  }

  #onConfirmed(message: ConsumeMessage): void {
    this.#pauseMs = FIRST_PAUSE_MS;
    if (this.#held.delete(message)) this.#events.confirmed(message);
    this.#sendNext();
  }

  /** Giving the messages back would count against the delivery limit of a quorum queue, which then drops them. */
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
function propertiesOf(message: ConsumeMessage): Buffer {
  const list = PropertyList.decode(rawPropertiesOf(message));
  const headers = list.values.get("headers");
  if (headers) list.values.set("headers", withoutHeader(headers, 0, headers.length, 0, "CC"));
  list.values.delete("userId");
  return list.encode();
}
