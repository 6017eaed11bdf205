import { AmqpError } from "../../../amqp/errors.ts";
import { FRAME_BODY, FRAME_CONTENT_HEADER, FRAME_METHOD } from "../../../amqp/frames.ts";
import type { Frame } from "../../../amqp/framing/frame-stream.ts";
import { decodeMethod } from "../../../amqp/method-codec.ts";
import { methodKey } from "../../../amqp/methods.ts";
import type { Publication } from "../../../broker/publish/publication.ts";
import { HELD_BY_BUDGET } from "../../../flow/budget.ts";
import type { Cause } from "../../../flow/holds.ts";
import { LARGE_BYTES } from "../../../flow/pools/pools.ts";
import { readUint32, readUint64 } from "../../../primitives/bytes.ts";
import type { ChannelSet } from "../../../transport/handlers.ts";
import { rotate } from "../../deliveries/deliveries.ts";
import { HELD_BY_MAILBOX } from "../../open-connection.ts";
import type { ChannelConnection } from "../rules.ts";
import { Channel } from "./channel.ts";

const PUBLISH: number = methodKey("basic.publish");
const ACK: number = methodKey("basic.ack");
const OPEN: number = methodKey("channel.open");
const CLOSE: number = methodKey("channel.close");
const CLOSE_OK: number = methodKey("channel.close-ok");
const NOT_A_METHOD = 0;
const ACK_BYTES = 13;

const HELD_BY_RETURNS: Cause = { gate: "outbox", account: "other clients, which do not read their returns" };

export function methodKeyOf({ type, bytes, start, end }: Frame): number {
  return type === FRAME_METHOD && end - start >= 4 ? readUint32(bytes, start) : NOT_A_METHOD;
}

/** The channels of one connection: which gates a frame must pass, and which channel gets it. */
export class Channels implements ChannelSet {
  readonly #connection: ChannelConnection;
  readonly #byId = new Map<number, Channel>();
  /**
   * Caches the last lookup: each frame is looked up by `gate` and by `take`, and most go to the same channel as the
   * last.
   */
  #latest: Channel | undefined;
  #lastReceiver: Channel | undefined;

  constructor(connection: ChannelConnection) {
    this.#connection = connection;
  }

  get all(): Channel[] {
    return [...this.#byId.values()];
  }

  find(id: number): Channel | undefined {
    if (this.#latest?.id !== id) this.#latest = this.#byId.get(id);
    return this.#latest;
  }

  /**
   * Returns what holds this frame back. Only methods, and frames that need memory from a pool, are ever held. A body
   * that has begun is read to its end, since only that frees its memory.
   */
  gate(frame: Frame): Cause | undefined {
    if (frame.type === FRAME_BODY) return this.#gateBody(this.find(frame.channel));
    if (frame.type === FRAME_CONTENT_HEADER) return this.#gateHeader(frame);
    if (frame.type !== FRAME_METHOD) return undefined;
    const connection = this.#connection;
    const cause = connection.gateRequest();
    if (cause) return cause;
    const channel = methodKeyOf(frame) === PUBLISH ? this.find(frame.channel) : undefined;
    if (channel?.state !== "open") return undefined;
    const alarm = connection.context.alarms.cause;
    if (alarm) return alarm;
    if (channel.credit.isSpent) return channel.cause;
    const stuck = channel.publisher.senders.gate(connection.wake);
    return stuck ?? (connection.context.scheduler.admits(connection.share) ? undefined : HELD_BY_BUDGET);
  }

  take(frame: Frame): void {
    const channel = this.find(frame.channel);
    const key = methodKeyOf(frame);
    if (channel !== this.#lastReceiver) {
      this.detachFromChunk();
      this.#lastReceiver = channel;
    }
    if (!channel) this.#takeWithoutChannel(frame, key);
    else if (channel.state === "failed" && key !== CLOSE && key !== CLOSE_OK) return;
    else if (frame.type === FRAME_BODY) channel.assembler.bodyFrame(frame);
    else if (frame.type === FRAME_CONTENT_HEADER) channel.assembler.headerFrame(frame);
    else this.#takeMethod(channel, frame, key);
  }

  detachFromChunk(): void {
    this.#lastReceiver?.assembler.detachFromChunk();
  }

  /** The channel that is woken first may fill the outbox again, so they take turns at being first. */
  outboxDrained(): void {
    for (const channel of this.#byId.values()) channel.deliveries.sharedRoomFreed();
    rotate(this.#byId);
    this.#connection.outboxDrained.notify();
  }

  reviewAccess(): void {
    for (const { deliveries } of this.all) deliveries.reviewAccess();
  }

  mute(): void {
    for (const { deliveries } of this.all) deliveries.mute();
  }

  drain(): Promise<void> {
    return this.#drainThen((channel) => void channel.release());
  }

  /** Resolves when every channel has ended in good order: its publishes have arrived, and its acks are durable. */
  finish(): Promise<void> {
    return this.#drainThen((channel) => channel.finish());
  }

  age(elapsedMs: number): void {
    for (const channel of this.#byId.values()) channel.age(elapsedMs);
  }

  release(): void {
    for (const channel of this.all) {
      void channel.release();
      this.#remove(channel.id);
    }
  }

  /** Lets each channel handle what is in its mailbox, and then ends it with `end`. */
  async #drainThen(end: (channel: Channel) => Promise<void> | undefined): Promise<void> {
    await Promise.all(this.all.map((channel) => channel.drained().then(() => end(channel))));
  }

  #gateHeader(frame: Frame): Cause | undefined {
    const channel = this.find(frame.channel);
    const isStaged = channel?.state === "open" && (channel.transaction || this.#connection.bodies.first);
    return isStaged ? channel.assembler.gateHeader(frame) : undefined;
  }

  #gateBody(channel: Channel | undefined): Cause | undefined {
    const head = channel?.assembler.largeHead;
    if (!channel || !head || channel.assembler.hasReserved) return undefined;
    const { bodies } = this.#connection;
    // A busy channel would put the whole message in its mailbox, which is not meant for large ones.
    let cause = channel.isIdle ? undefined : HELD_BY_MAILBOX;
    // A connection that holds a reservation is not held here: others may be waiting for that reservation, and only the
    // frames behind this one can free it.
    if (!bodies.hasReserved) cause ??= this.#gateAhead(channel, head);
    if (cause) bodies.stopWaiting();
    return cause ?? channel.assembler.gateLargeBody(channel.transaction !== undefined);
  }

  /**
   * Returns what would keep a large message in memory once it was read: an alarm, a queue that does not take it, or no
   * room to return it. It is cheaper to leave its body in the socket until that has passed.
   */
  #gateAhead({ publisher }: Channel, head: Publication): Cause | undefined {
    const { context, outbox, wake } = this.#connection;
    const cause = context.alarms.cause ?? publisher.gateAhead(head, wake);
    const { unread } = context.pools;
    if (cause || !head.mandatory || unread.admits(outbox) || publisher.queuesAhead(head)?.length !== 0) return cause;
    return unread.request(outbox, LARGE_BYTES, wake) ? undefined : HELD_BY_RETURNS;
  }

  #takeMethod(channel: Channel, frame: Frame, key: number): void {
    const { bytes, start, end } = frame;
    if (key === PUBLISH) {
      channel.credit.spend(1);
      channel.assembler.publishFrame(frame);
      return;
    }
    channel.assembler.expectMethod();
    if (key === ACK && end - start === ACK_BYTES && channel.isIdle) {
      channel.acknowledged(readUint64(bytes, start + 4), ((bytes[end - 1] as number) & 1) === 1);
      return;
    }
    if (key === OPEN) throw new AmqpError("CHANNEL_ERROR", "second 'channel.open' seen");
    channel.post(decodeMethod(bytes.subarray(start, end)), end - start);
  }

  #takeWithoutChannel({ channel: id, bytes, start, end }: Frame, key: number): void {
    const { channelMax } = this.#connection.rules;
    // When both sides close a channel at once, the client's `close-ok` arrives after the channel is gone.
    if (key === CLOSE_OK) return;
    if (key !== OPEN) throw new AmqpError("CHANNEL_ERROR", "expected 'channel.open'");
    const open = decodeMethod(bytes.subarray(start, end));
    if (this.#byId.size >= channelMax) {
      const problem = `number of channels opened (${this.#byId.size}) has reached the negotiated channel_max (${channelMax})`;
      throw new AmqpError("NOT_ALLOWED", problem);
    }
    const channel = new Channel(id, this.#connection, () => this.#remove(id));
    this.#byId.set(id, channel);
    this.#connection.channelOpened();
    channel.post(open, end - start);
  }

  #remove(id: number): void {
    this.#latest = undefined;
    const channel = this.#byId.get(id);
    if (!channel) return;
    this.#byId.delete(id);
    this.#connection.channelClosed(channel);
  }
}
