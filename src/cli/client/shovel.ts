import { setTimeout as delay } from "node:timers/promises";
import type { MessageChannel, ReceivedMessage } from "../../amqp/client/message-channel.ts";
import { declareQueue } from "../../amqp/client/queues.ts";
import { nodeClock } from "../../platform/clock.ts";
import { OperatorError } from "../../platform/operator-error.ts";
import { pollUntil, within } from "../../primitives/time-limit.ts";
import { tell } from "../terminal.ts";
import { Deferred } from "./deferred.ts";
import { ensureQueue } from "./ensure-queue.ts";
import { Forwarder } from "./forwarder.ts";
import { BrokerLink } from "./link.ts";
import type { QueueTarget } from "./target.ts";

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
export class CommandShovel {
  readonly #source: QueueTarget;
  readonly #options: ShovelOptions;
  readonly #to: Forwarder;
  readonly #failure = new Deferred();
  #from: BrokerLink | undefined;
  /** The source's channel, while it has our consumer. */
  #consuming: MessageChannel | undefined;
  #movedCount = 0;
  #isEnding = false;

  constructor(source: QueueTarget, destination: QueueTarget, options: ShovelOptions) {
    this.#source = source;
    this.#options = options;
    this.#to = new Forwarder(destination, {
      connected: () => this.#openSource(),
      confirmed: (message) => this.#acknowledge(message),
      fail: (cause) => this.#fail(cause),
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

  /** Called once the destination is connected, so that one which cannot be reached causes no redelivery. */
  #openSource(): void {
    this.#from ??= new BrokerLink(this.#source, {
      name: "weir shovel",
      prepare: (client) => ensureQueue(client, this.#source),
      attach: (own) => this.#attachSource(own),
      fail: (error) => this.#fail(`source: ${error.message}`),
    });
  }

  async #attachSource(channel: MessageChannel): Promise<void> {
    this.#to.forgetAll();
    await this.#consume(channel);
  }

  async #consume(channel: MessageChannel): Promise<void> {
    if (this.#isEnding) return;
    await channel.consume(this.#source.queue, this.#options.prefetch, {
      delivered: (message) => this.#to.add(message),
      cancelled: () => this.#fail(`the source queue ${this.#source.queue} is gone`),
    });
    this.#consuming = channel;
  }

  #acknowledge(message: ReceivedMessage): void {
    const source = this.#from?.channel;
    if (!source) return;
    source.ack(message);
    this.#movedCount++;
  }

  async #untilEmpty(): Promise<void> {
    for (let seenCount = -1; !this.#isEnding; ) {
      const isIdle = seenCount === this.#movedCount && this.#to.heldCount === 0;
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
    const { messageCount } = await declareQueue(channel, this.#source.queue);
    if (messageCount === 0 && this.#to.heldCount === 0) return true;
    await this.#consume(channel);
    return false;
  }

  async #cancel(): Promise<MessageChannel | undefined> {
    const channel = this.#consuming;
    if (!channel || channel !== this.#from?.channel) return undefined;
    this.#consuming = undefined;
    await channel.cancel();
    return channel;
  }

  async #windDown(): Promise<void> {
    this.#isEnding = true;
    const deadlineMs = performance.now() + STOP_TIMEOUT_MS;
    await within(
      nodeClock,
      STOP_TIMEOUT_MS,
      this.#cancel().catch(() => {}),
    );
    const limitMs = deadlineMs - performance.now();
    await pollUntil(nodeClock, { limitMs, periodMs: REVIEW_PERIOD_MS }, () => !this.#to.isBusy);
    if (this.#to.heldCount > 0) this.#fail("stopped while waiting for the destination");
  }

  #fail(cause: string): void {
    const { heldCount } = this.#to;
    const parts = [cause];
    if (this.#movedCount > 0) parts.push(`moved ${this.#movedCount}, and the rest stay in the source`);
    if (heldCount > 0) parts.push(`giving ${heldCount} back counts towards a quorum queue's delivery limit`);
    this.#failure.reject(new OperatorError(parts.join("; ")));
  }
}
