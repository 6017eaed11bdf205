import type { Writable } from "node:stream";
import { setTimeout as delay } from "node:timers/promises";
import { explain } from "../../amqp/client/errors.ts";
import type { MessageChannel, ReceivedMessage } from "../../amqp/client/message-channel.ts";
import { OperatorError } from "../../platform/operator-error.ts";
import { Deferred } from "./deferred.ts";
import { ensureQueue } from "./ensure-queue.ts";
import { BrokerLink } from "./link.ts";
import type { MessageFormat } from "./message-format.ts";
import type { QueueTarget } from "./target.ts";

const NEWLINE = Buffer.from("\n");
/** How long a stop waits for an output that nobody reads. */
const STOP_TIMEOUT_MS = 2000;
const READER_HAS_GONE =
  "stdout was closed, and messages that its reader had been sent but did not use are lost; to take only some, give --count";

export interface LineConsumerOptions {
  readonly output: Writable;
  readonly format: MessageFormat;
  readonly count: number;
  readonly prefetch: number;
}

/** Writes messages as lines and acks each once it is written, so a slow output holds the broker at the prefetch. */
export class LineConsumer {
  readonly #queue: string;
  readonly #options: LineConsumerOptions;
  readonly #link: BrokerLink;
  readonly #outcome = new Deferred();
  #messagesWanted: number;

  constructor(target: QueueTarget, options: LineConsumerOptions) {
    this.#queue = target.queue;
    this.#options = options;
    this.#messagesWanted = options.count;
    this.#link = new BrokerLink(target, {
      name: "weir consume",
      prepare: (client) => ensureQueue(client, target),
      attach: (channel) => this.#attach(channel),
      fail: this.#outcome.reject,
    });
    options.output.on("error", (error: NodeJS.ErrnoException) => {
      const problem = error.code === "EPIPE" ? READER_HAS_GONE : `cannot write to stdout: ${error.message}`;
      this.#outcome.reject(new OperatorError(problem, { cause: error }));
    });
  }

  /** Resolves when the count is reached or `stop` resolves. */
  async run(stop: Promise<unknown>): Promise<void> {
    void stop.then(async () => {
      this.#finish();
      await delay(STOP_TIMEOUT_MS, undefined, { ref: false });
      this.#outcome.resolve();
    });
    try {
      await this.#outcome.promise;
    } finally {
      this.#messagesWanted = 0;
      await this.#link.close();
    }
  }

  async #attach(channel: MessageChannel): Promise<void> {
    // Waits for the output first, or each reconnection would add another prefetch of messages to a stalled one.
    await new Promise<void>((resolve) => this.#afterWrites(resolve));
    if (this.#messagesWanted === 0) return;
    await channel.consume(this.#queue, Math.min(this.#options.prefetch, this.#messagesWanted), {
      delivered: (message) => this.#onDelivery(channel, message),
      cancelled: () => this.#failAfterWrites(`the broker cancelled the consumer: the queue ${this.#queue} is gone`),
    });
  }

  #failAfterWrites(cause: string): void {
    if (this.#messagesWanted === 0) return;
    this.#messagesWanted = 0;
    this.#afterWrites(() => this.#outcome.reject(new OperatorError(cause)));
  }

  #onDelivery(channel: MessageChannel, message: ReceivedMessage): void {
    // A surplus message goes back to the queue when the channel closes.
    if (this.#messagesWanted === 0) return;
    let line: Buffer;
    try {
      line = Buffer.concat([this.#options.format(message), NEWLINE]);
    } catch (error) {
      this.#failAfterWrites(`the next message cannot be written, and stays in the queue: ${explain(error)}`);
      return;
    }
    this.#options.output.write(line, (error) => {
      // A delivery tag means nothing on a later channel.
      if (!error && channel === this.#link.channel) channel.ack(message);
    });
    this.#messagesWanted -= 1;
    if (this.#messagesWanted === 0) this.#finish();
  }

  #finish(): void {
    this.#messagesWanted = 0;
    // Cancels before the last acks are sent, since they would draw more messages. The link reports a failure.
    this.#link.channel?.cancel().catch(() => {});
    this.#afterWrites(this.#outcome.resolve);
  }

  /** Never calls back if a write fails: the output's error then decides the outcome. */
  #afterWrites(callback: () => void): void {
    this.#options.output.write("", (error) => {
      if (!error) callback();
    });
  }
}
