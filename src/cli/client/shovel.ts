import { setTimeout as delay } from "node:timers/promises";
import type { ConfirmChannel, ConsumeMessage } from "amqplib";
import { withoutHeader } from "../../amqp/headers.ts";
import { PropertyList } from "../../amqp/property-list.ts";
import { OperatorError } from "../../platform/operator-error.ts";
import { tell } from "../terminal.ts";
import { Deferred } from "./deferred.ts";
import { explain } from "./errors.ts";
import { Link } from "./link.ts";
import { keepRawProperties, rawPropertiesOf, sendRaw } from "./raw-properties.ts";
import type { Target } from "./target.ts";

const CONSUMER_TAG = "weir-shovel";
const REVIEW_PERIOD_MS = 100;
const PROGRESS_PERIOD_MS = 2000;
/** How long a stop waits for the last confirms. */
const STOP_TIMEOUT_MS = 5000;

export interface ShovelOptions {
  readonly prefetch: number;
  /** Whether to go on when the source is empty. */
  readonly follows: boolean;
}

/** Moves messages in order, and acks each at its source only when the destination has confirmed it. */
export class Shovel {
  readonly #source: Target;
  readonly #destination: Target;
  readonly #options: ShovelOptions;
  readonly #to: Link;
  readonly #failure = new Deferred();
  /** Those of the source's present channel, oldest first. */
  readonly #underWay = new Set<ConsumeMessage>();
  #from: Link | undefined;
  /** The source's channel, while it has our consumer. */
  #consuming: ConfirmChannel | undefined;
  #movedCount = 0;
  #isEnding = false;
  #hasFailed = false;

  constructor(source: Target, destination: Target, options: ShovelOptions) {
    this.#source = source;
    this.#destination = destination;
    this.#options = options;
    this.#to = new Link(destination, {
      attach: (channel) => this.#attachDestination(channel),
      fail: (error) => this.#fail(`destination: ${error.message}`),
    });
  }

  /** Resolves when the source has nothing ready, or `stop` has resolved. */
  async run(stop: Promise<unknown>): Promise<void> {
    let toldCount = 0;
    const progress = setInterval(() => {
      const rate = Math.round(((this.#movedCount - toldCount) * 1000) / PROGRESS_PERIOD_MS);
      if (this.#movedCount > toldCount) tell(`moved ${this.#movedCount} so far, ${rate} a second`);
      toldCount = this.#movedCount;
    }, PROGRESS_PERIOD_MS);
    try {
      const emptied = this.#options.follows ? [] : [this.#untilEmpty()];
      await Promise.race([this.#failure.promise, stop.then(() => this.#windDown()), ...emptied]);
    } finally {
      this.#isEnding = true;
      clearInterval(progress);
      await Promise.all([this.#from?.close(), this.#to.close()]);
    }
    tell(`moved ${this.#movedCount} in all`);
  }

  /** The source is opened only now, so that a destination which cannot be reached costs no redelivery. */
  #attachDestination(channel: ConfirmChannel): void {
    channel.on("return", () => this.#fail(`the destination queue ${this.#destination.queue} was deleted`));
    for (const message of this.#underWay) this.#forward(message);
    this.#from ??= new Link(this.#source, {
      attach: (own) => this.#attachSource(own),
      fail: (error) => this.#fail(`source: ${error.message}`),
    });
  }

  async #attachSource(channel: ConfirmChannel): Promise<void> {
    // The source has requeued them.
    this.#underWay.clear();
    keepRawProperties(channel);
    await channel.prefetch(this.#options.prefetch);
    await this.#consume(channel);
  }

  async #consume(channel: ConfirmChannel): Promise<void> {
    if (this.#isEnding) return;
    const take = (message: ConsumeMessage | null): void => {
      if (message === null) {
        this.#fail(`the source queue ${this.#source.queue} is gone`);
        return;
      }
      this.#underWay.add(message);
      this.#forward(message);
    };
    await channel.consume(this.#source.queue, take, { consumerTag: CONSUMER_TAG });
    this.#consuming = channel;
  }

  #forward(message: ConsumeMessage): void {
    const channel = this.#to.channel;
    const confirmed = (nack: unknown): void => {
      if (channel !== this.#to.channel) return;
      if (nack) this.#fail("the destination rejected a message, as it does when a queue is full");
      const source = this.#from?.channel;
      if (this.#hasFailed || !this.#underWay.delete(message) || !source) return;
      source.ack(message);
      this.#movedCount++;
    };
    try {
      if (this.#hasFailed || !channel) return;
      sendRaw(
        channel,
        this.#destination.queue,
        { properties: propertiesOf(message), body: message.content },
        confirmed,
      );
    } catch (error) {
      this.#fail(`a message cannot be passed on: ${explain(error)}`);
    }
  }

  async #untilEmpty(): Promise<void> {
    for (let seenCount = -1; !this.#isEnding; ) {
      const isIdle = seenCount === this.#movedCount && this.#underWay.size === 0;
      seenCount = this.#movedCount;
      // A channel that ends meanwhile is the link's to report or replace.
      if (isIdle && (await this.#isEmpty().catch(() => false))) return;
      await delay(REVIEW_PERIOD_MS);
    }
    await this.#failure.promise;
  }

  /** The consumer is cancelled first, or deliveries that are still on their way would pass for none. */
  async #isEmpty(): Promise<boolean> {
    const channel = await this.#cancel();
    if (!channel) return false;
    const { messageCount } = await channel.checkQueue(this.#source.queue);
    if (messageCount === 0 && this.#underWay.size === 0) return true;
    await this.#consume(channel);
    return false;
  }

  async #cancel(): Promise<ConfirmChannel | undefined> {
    const channel = this.#consuming;
    if (!channel || channel !== this.#from?.channel) return undefined;
    this.#consuming = undefined;
    await channel.cancel(CONSUMER_TAG);
    return channel;
  }

  async #windDown(): Promise<void> {
    this.#isEnding = true;
    const deadlineMs = performance.now() + STOP_TIMEOUT_MS;
    await Promise.race([this.#cancel().catch(() => {}), delay(STOP_TIMEOUT_MS)]);
    while (this.#underWay.size > 0 && performance.now() < deadlineMs) await delay(REVIEW_PERIOD_MS);
  }

  /** No ack follows, since a returned message is confirmed right afterwards. */
  #fail(cause: string): void {
    this.#hasFailed = true;
    const extent = this.#movedCount > 0 ? `; moved ${this.#movedCount}, and the rest stay in the source` : "";
    this.#failure.reject(new OperatorError(cause + extent));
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
