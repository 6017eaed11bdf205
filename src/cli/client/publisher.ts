import { explain } from "../../amqp/client/errors.ts";
import type { MessageChannel } from "../../amqp/client/message-channel.ts";
import { OperatorError } from "../../platform/operator-error.ts";
import { Deferred } from "./deferred.ts";
import { BrokerLink, type LinkUser } from "./link.ts";
import type { BrokerTarget } from "./target.ts";

const WINDOW_MAX_LINES = 4096;
/** The line that crosses it is still sent, so any line fits. */
const WINDOW_MAX_BYTES = 8 * 1024 * 1024;

/** Where each line goes, and with which properties. */
export interface LineEnvelope {
  readonly exchange: string;
  readonly routingKey: string;
  readonly properties: Buffer;
  /** The error for a message that no queue takes. Without it, the broker drops such a message and confirms it. */
  readonly whenUnroutable: string | undefined;
}

/** Publishes lines in order, keeps each until it is confirmed, and sends those again on a new connection. */
export class LinePublisher {
  readonly #envelope: LineEnvelope;
  readonly #link: BrokerLink;
  readonly #outcome = new Deferred();
  /** By line number, oldest first. */
  readonly #unconfirmed = new Map<number, Buffer>();
  #unconfirmedBytes = 0;
  #linesRead = 0;
  #progress: Deferred | undefined;

  constructor(target: BrokerTarget, envelope: LineEnvelope, prepare?: LinkUser["prepare"]) {
    this.#envelope = envelope;
    this.#link = new BrokerLink(target, {
      name: "weir publish",
      prepare,
      attach: (channel) => this.#attach(channel),
      fail: (error) => this.#fail(error.message),
    });
  }

  /** Resolves only when the broker has confirmed every line. */
  async run(lines: AsyncIterable<Buffer>): Promise<void> {
    this.#publishAll(lines).then(this.#outcome.resolve, this.#outcome.reject);
    try {
      await this.#outcome.promise;
    } finally {
      await this.#link.close();
    }
  }

  async #publishAll(lines: AsyncIterable<Buffer>): Promise<void> {
    await this.#until(() => this.#link.channel !== undefined);
    try {
      for await (const line of lines) {
        this.#linesRead += 1;
        this.#unconfirmed.set(this.#linesRead, line);
        this.#unconfirmedBytes += line.length;
        this.#send(this.#linesRead, line);
        await this.#until(() => this.#unconfirmed.size < WINDOW_MAX_LINES && this.#unconfirmedBytes < WINDOW_MAX_BYTES);
      }
      await this.#until(() => this.#unconfirmed.size === 0);
    } catch (error) {
      // The lines before a bad one are confirmed first, so that the user knows exactly where to resume.
      await this.#until(() => this.#unconfirmed.size === 0);
      this.#fail(explain(error));
    }
  }

  #attach(channel: MessageChannel): void {
    channel.onReturn = (): void => this.#fail(this.#envelope.whenUnroutable ?? "a message came back");
    for (const [lineNumber, line] of this.#unconfirmed) this.#send(lineNumber, line);
    this.#wake();
  }

  #send(lineNumber: number, line: Buffer): void {
    const channel = this.#link.channel;
    const { exchange, routingKey, properties, whenUnroutable } = this.#envelope;
    channel?.publish({ exchange, routingKey, properties, body: line }, whenUnroutable !== undefined, (isAccepted) => {
      if (channel !== this.#link.channel) return;
      if (!isAccepted) {
        this.#fail(`the broker rejected line ${lineNumber}, as it does when a queue is full`);
        return;
      }
      this.#unconfirmed.delete(lineNumber);
      this.#unconfirmedBytes -= line.length;
      this.#wake();
    });
  }

  /** Works out how far it got at once, since a returned message is confirmed right afterwards. */
  #fail(cause: string): void {
    const [firstUnconfirmed = this.#linesRead + 1] = this.#unconfirmed.keys();
    const extent = firstUnconfirmed > 1 ? `confirmed up to line ${firstUnconfirmed - 1}` : "line 1 is not confirmed";
    this.#outcome.reject(new OperatorError(this.#linesRead === 0 ? cause : `${cause}; ${extent}`));
  }

  async #until(condition: () => boolean): Promise<void> {
    while (!condition()) {
      this.#progress = new Deferred();
      await this.#progress.promise;
    }
  }

  #wake(): void {
    this.#progress?.resolve();
    this.#progress = undefined;
  }
}
