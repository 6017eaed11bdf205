import type { FieldTable } from "../field-table.ts";
import { CONTENT_HEADER_PREFIX_BYTES, FRAME_BODY, FRAME_CONTENT_HEADER, FRAME_METHOD } from "../frames.ts";
import { encodeBodyFrames, encodeContentHeader } from "../framing/content-frames.ts";
import type { Frame } from "../framing/frame-stream.ts";
import { decodeMethod, encodeMethodFrame } from "../method-codec.ts";
import type { AmqpMethod, MethodName, MethodOf } from "../methods.ts";
import { type AmqpClient, CHANNEL, type FrameReceiver } from "./client.ts";
import type { ClientFailure } from "./errors.ts";

/** Twice the most that Weir or RabbitMQ can be set to accept. */
const BODY_MAX_BYTES = 1024 * 1024 * 1024;
/** Where a content header has the body's size, after the class and the weight. */
const BODY_SIZE_AT = 4;
const CONSUMER_TAG = "weir";

export interface ClientMessage {
  readonly exchange: string;
  readonly routingKey: string;
  /** As on the wire, so that passing a message on changes nothing. `PropertyList` decodes them. */
  readonly properties: Buffer;
  readonly body: Buffer;
}

export interface ReceivedMessage extends ClientMessage {
  /** It means something only on the channel that delivered the message. */
  readonly deliveryTag: number;
  readonly redelivered: boolean;
}

export interface ClientConsumerOptions {
  /** Empty lets the broker choose one. */
  readonly consumerTag?: string;
  readonly arguments?: FieldTable;
  /** Gets the size of a body before memory is taken for it, and may end the client. */
  announced?(bodyBytes: number): void;
  delivered(message: ReceivedMessage): void;
  /** The broker has cancelled the consumer, as it does when the queue is deleted. */
  cancelled(): void;
}

/** A message whose frames are still arriving. */
interface ArrivingMessage {
  readonly method: MethodOf<"basic.deliver" | "basic.return">;
  content?: { readonly properties: Buffer; readonly body: Buffer; filledBytes: number };
}

/** Publishes and consumes whole messages on the channel of an open client. It has one consumer at most. */
export class MessageChannel implements FrameReceiver {
  /** Hears of a mandatory message that no queue took. The broker confirms it right afterwards. */
  onReturn: (() => void) | undefined;
  readonly #client: AmqpClient;
  readonly #onFailure: (failure: ClientFailure) => void;
  /** By publish tag, in ascending order. */
  readonly #unconfirmed = new Map<number, (isAccepted: boolean) => void>();
  #lastPublishTag = 0;
  #consumerTag = CONSUMER_TAG;
  #consumer: ClientConsumerOptions | undefined;
  #arriving: ArrivingMessage | undefined;
  #lastCall: Promise<unknown> = Promise.resolve();
  /** Set while a cancel is unanswered. */
  #heldAcks: Buffer[] | undefined;

  /** `onFailure` hears of each call that fails, since such a failure has ended the channel. */
  constructor(client: AmqpClient, onFailure: (failure: ClientFailure) => void) {
    this.#client = client;
    this.#onFailure = onFailure;
    client.receiver = this;
  }

  /** Unlike the client's own, these calls may overlap: each waits for the one before it. */
  call<Name extends MethodName>(method: AmqpMethod, answer: Name): Promise<MethodOf<Name>> {
    const reply = this.#lastCall.then(() => this.#client.call(method, answer));
    this.#lastCall = reply.catch(this.#onFailure);
    return reply;
  }

  /** Must come before the first `publish`. */
  async selectConfirms(): Promise<void> {
    await this.call({ name: "confirm.select", noWait: false }, "confirm.select-ok");
  }

  /** `onSettled` hears whether the broker confirmed or rejected it, and is never called if the channel ends first. */
  publish(message: ClientMessage, mandatory: boolean, onSettled: (isAccepted: boolean) => void): void {
    const { exchange, routingKey, properties, body } = message;
    this.#unconfirmed.set(++this.#lastPublishTag, onSettled);
    this.#client.writeSoon([
      encodeMethodFrame(CHANNEL, { name: "basic.publish", exchange, routingKey, mandatory, immediate: false }),
      encodeContentHeader(CHANNEL, body.length, properties),
      ...encodeBodyFrames(CHANNEL, body, this.#client.frameMaxBytes),
    ]);
  }

  async consume(queue: string, prefetchCount: number, events: ClientConsumerOptions): Promise<void> {
    this.#consumer = events;
    const flags = {
      noLocal: false,
      noAck: false,
      exclusive: false,
      noWait: false,
      arguments: events.arguments ?? new Map(),
    };
    const { consumerTag = CONSUMER_TAG } = events;
    const [, reply] = await Promise.all([
      this.call({ name: "basic.qos", prefetchSize: 0, prefetchCount, global: false }, "basic.qos-ok"),
      this.call({ name: "basic.consume", queue, consumerTag, ...flags }, "basic.consume-ok"),
    ]);
    this.#consumerTag = reply.consumerTag;
  }

  /**
   * Deliveries that are on their way still arrive, until this resolves. Acks wait for that too, since one that got to the
   * queue before the cancel would make room in the prefetch, and draw another message.
   */
  async cancel(): Promise<void> {
    this.#heldAcks ??= [];
    await this.call({ name: "basic.cancel", consumerTag: this.#consumerTag, noWait: false }, "basic.cancel-ok");
    this.#client.writeSoon(this.#heldAcks ?? []);
    this.#heldAcks = undefined;
  }

  ack({ deliveryTag }: Pick<ReceivedMessage, "deliveryTag">): void {
    const frame = encodeMethodFrame(CHANNEL, { name: "basic.ack", deliveryTag, multiple: false });
    if (this.#heldAcks) this.#heldAcks.push(frame);
    else this.#client.writeSoon([frame]);
  }

  /** Closes the connection too. When it resolves, the broker has read every ack. */
  close(): Promise<void> {
    return this.#lastCall.then(() => this.#client.close());
  }

  take({ type, channel, bytes, start, end }: Frame): boolean {
    if (channel !== CHANNEL) return false;
    const payload = bytes.subarray(start, end);
    if (type === FRAME_METHOD) return this.#takeMethod(decodeMethod(payload));
    this.#takeContent(type, payload);
    return true;
  }

  endOfRead(): void {}

  #takeMethod(method: AmqpMethod): boolean {
    switch (method.name) {
      case "basic.deliver":
      case "basic.return":
        this.#arriving = { method };
        return true;
      case "basic.ack":
      case "basic.nack":
        this.#settle(method.deliveryTag, method.multiple, method.name === "basic.ack");
        return true;
      case "basic.cancel":
        this.#consumer?.cancelled();
        return true;
      default:
        return false;
    }
  }

  #takeContent(type: number, payload: Buffer): void {
    const arriving = this.#arriving;
    if (!arriving || type !== (arriving.content ? FRAME_BODY : FRAME_CONTENT_HEADER)) {
      throw new Error(`a frame of type ${type} is out of place`);
    }
    if (arriving.content) {
      arriving.content.body.set(payload, arriving.content.filledBytes);
      arriving.content.filledBytes += payload.length;
    } else {
      const bodyBytes = Number(payload.readBigUInt64BE(BODY_SIZE_AT));
      this.#consumer?.announced?.(bodyBytes);
      if (this.#client.hasEnded) return;
      if (bodyBytes > BODY_MAX_BYTES) throw new Error(`a body of ${bodyBytes} bytes is announced`);
      const properties = Buffer.from(payload.subarray(CONTENT_HEADER_PREFIX_BYTES));
      arriving.content = { properties, body: Buffer.allocUnsafe(bodyBytes), filledBytes: 0 };
    }
    const { method, content } = arriving;
    if (content.filledBytes < content.body.length) return;
    this.#arriving = undefined;
    if (method.name === "basic.return") this.onReturn?.();
    else this.#consumer?.delivered({ ...method, properties: content.properties, body: content.body });
  }

  #settle(lastTag: number, isMultiple: boolean, isAccepted: boolean): void {
    // With `multiple`, tag 0 stands for all that have been published so far.
    const upTo = lastTag || this.#lastPublishTag;
    for (const tag of isMultiple ? this.#unconfirmed.keys() : [lastTag]) {
      if (tag > upTo) return;
      const onSettled = this.#unconfirmed.get(tag);
      this.#unconfirmed.delete(tag);
      onSettled?.(isAccepted);
    }
  }
}
