import { AmqpError, rethrowUnlessRefusal } from "../../amqp/errors.ts";
import { FRAME_BODY, FRAME_HEARTBEAT, FRAME_METHOD, PROTOCOL_HEADER, PROTOCOL_HEADER_0_9 } from "../../amqp/frames.ts";
import { decodeMethod, encodeMethodFrame } from "../../amqp/method-codec.ts";
import { type Method, methodKey } from "../../amqp/methods.ts";
import { type Cause, Holds } from "../../flow/holds.ts";
import { type Address, formatAddress, type Socket } from "../../platform/network/network.ts";
import { Signal } from "../../primitives/signal.ts";
import type { ConnectionContext } from "../../transport/context.ts";
import type { FrameSink } from "../../transport/framing.ts";
import { Heartbeats, TICK_MS } from "../../transport/heartbeats.ts";
import { Outbox } from "../../transport/outbox.ts";
import { Reader } from "../../transport/reader.ts";
import { UnfinishedBodies } from "../../transport/unfinished-bodies.ts";
import type { Channel } from "./channel/channel.ts";
import { Channels, methodKeyOf } from "./channel/channels.ts";
import { logRefusal, misplaced } from "./faults.ts";
import { type Frame, FrameStream } from "./frame-stream.ts";
import { Handshake } from "./handshake.ts";
import type { Session, Terms } from "./session.ts";

export const CONNECTION_STATES = ["starting", "running", "flow", "blocking", "blocked", "closing"] as const;
export type ConnectionState = (typeof CONNECTION_STATES)[number];

const OPEN: number = methodKey("connection.open");
const CLOSE: number = methodKey("connection.close");
const CLOSE_OK: number = methodKey("connection.close-ok");
/** Before tuning, as in RabbitMQ. */
const FIRST_FRAME_MAX_BYTES = 8192;
/** How long a client has to take its leave. */
const FAREWELL_MS = 3000;
/** A hold this long makes us probe whether the client is still there. */
const PAUSED_AFTER_MS = 1000;
/** A connection that has no more than this in its read buffers is never closed for them. */
const OWN_READ_BYTES = 32 * 1024;
const HELD_BY_CLUSTER_COUNT: Cause = {
  gate: "lease",
  account: "the other nodes, which are counting their connections",
};

interface Open {
  readonly session: Session;
  readonly channels: Channels;
  readonly heartbeats: Heartbeats;
}

/** One client, from its first byte to its last. */
export class Connection implements FrameSink {
  /** Rises in the order in which the node accepts them. */
  readonly serial: number;
  readonly name: string;
  readonly local: Address;
  readonly remote: Address;
  readonly holds: Holds;
  readonly framer = new FrameStream(FIRST_FRAME_MAX_BYTES);
  readonly #context: ConnectionContext;
  readonly #socket: Socket;
  readonly #reader: Reader;
  readonly #outbox: Outbox;
  readonly #handshake: Handshake;
  #open: Open | undefined;
  #isBeingCounted = false;
  #isClosing = false;
  #hasEnded = false;
  #isToldBlocked = false;
  #timeLeftMs: number;
  #countedReadBytes = 0;

  constructor(context: ConnectionContext, socket: Socket, serial: number) {
    this.serial = serial;
    this.local = socket.local;
    this.remote = socket.remote;
    this.name = `${formatAddress(socket.remote)} -> ${formatAddress(socket.local)}`;
    this.holds = new Holds(context.connectionHolds);
    this.#context = context;
    this.#socket = socket;
    this.#reader = new Reader(socket, context.clock, context.scheduler, this.holds, (header) => this.#greeted(header));
    this.#outbox = new Outbox(socket, context.clock, context.broker.chunks, context.pools, () => this.#outboxDrained());
    this.#handshake = new Handshake(context, socket, (method) => this.#send(method));
    this.#timeLeftMs = context.settings.handshake_timeout;
  }

  get state(): ConnectionState {
    if (this.#isClosing) return "closing";
    if (!this.#open) return "starting";
    if (this.#context.alarms.cause) return this.holds.current?.gate.endsWith("_alarm") ? "blocked" : "blocking";
    return this.holds.recent ? "flow" : "running";
  }

  get isOpen(): boolean {
    return this.#open !== undefined;
  }

  get session(): Session | undefined {
    return this.#open?.session;
  }

  get tls(): Pick<Socket, "certificate" | "encryption"> {
    return this.#socket;
  }

  get receivedBytes(): number {
    return this.#reader.receivedBytes;
  }

  get hasReserved(): boolean {
    return this.#open?.session.bodies.hasReserved ?? false;
  }

  get channels(): Channel[] {
    return this.#open?.channels.all ?? [];
  }

  /** Serves the client, and resolves when its socket is closed. */
  async run(): Promise<void> {
    await this.#reader.run();
    this.#socket.destroy();
    this.#hasEnded = true;
    this.#countReadBuffers();
    if (!this.#open) return;
    const { logger, broker, pacer } = this.#context;
    // At once, or what the first of many lost clients held would be delivered to the others.
    for (const { deliveries } of this.channels) deliveries.mute();
    await pacer.turn();
    broker.counters.connectionsClosed++;
    logger.info({ connection: this.name }, this.#isClosing ? "connection closed" : "connection lost");
    this.#open.channels.clientGone();
  }

  #greeted(header: Buffer): FrameSink | undefined {
    if (header.equals(PROTOCOL_HEADER) || header.equals(PROTOCOL_HEADER_0_9)) {
      this.#handshake.start();
      return this;
    }
    this.#context.logger.warn({ connection: this.name, header: header.toString("hex") }, "not an AMQP 0-9-1 client");
    this.#outbox.send(PROTOCOL_HEADER);
    this.#hangUp();
    return undefined;
  }

  gate(): Cause | undefined {
    if (this.#isBeingCounted) return HELD_BY_CLUSTER_COUNT;
    const cause = this.#isClosing ? undefined : this.#open?.channels.gate(this.framer);
    if (cause && cause === this.#context.alarms.cause) this.#tellBlocked(true);
    return cause;
  }

  take(): void {
    const frame = this.framer;
    try {
      const { type, channel } = frame;
      if (this.#isClosing) this.#takeWhileClosing(frame);
      else if (type >= FRAME_METHOD && type <= FRAME_BODY && channel !== 0) this.#takeForChannel(frame);
      else if (type === FRAME_METHOD) this.#takeMethod(decodeMethod(frame.bytes.subarray(frame.start, frame.end)));
      else if (type !== FRAME_HEARTBEAT || channel !== 0) throw misplaced(frame);
    } catch (error) {
      rethrowUnlessRefusal(error);
      this.close(error, methodKeyOf(frame));
    }
  }

  chunkEnded(): void {
    this.#open?.channels.letGoOfChunk();
  }

  garbled(error: AmqpError): void {
    this.close(error);
    this.#hangUp();
  }

  alarmsChanged(): void {
    if (!this.#context.alarms.cause) this.#tellBlocked(false);
    this.#reader.wake();
  }

  /** Takes away what the catalog no longer grants. */
  reviewAccess(): void {
    if (this.#isClosing) return;
    const eviction = this.#open?.session.caller.eviction;
    if (eviction) this.close(new AmqpError("CONNECTION_FORCED", eviction));
    else for (const { deliveries } of this.channels) deliveries.reviewAccess();
  }

  /** A gate that all connections share may have opened. */
  wake(): void {
    this.#reader.wake();
  }

  tick(): void {
    if (this.#hasEnded) return;
    this.#countReadBuffers();
    const isPaused = this.holds.currentMs >= PAUSED_AFTER_MS;
    this.#timeLeftMs -= TICK_MS;
    if (!this.#isClosing && this.#open) this.#tickOpen(this.#open, isPaused);
    if (this.#timeLeftMs < 0) this.drop(this.#isClosing ? undefined : "the handshake took too long");
    else if (this.#open?.heartbeats.isClientSilent) this.drop("missed heartbeats from client");
    else if (this.#open?.heartbeats.isHostGone) this.drop("its host stopped answering while it was held");
    else if (isPaused && this.#socket.hasEnded) this.drop("the client went away while it was held");
  }

  /** Closes from our side. `during` is the key of the method at fault, if one is. */
  close(error: AmqpError, during: number = 0): void {
    this.#timeLeftMs = this.#isClosing ? Math.min(this.#timeLeftMs, FAREWELL_MS) : FAREWELL_MS;
    if (this.#isClosing) return;
    const { replyCode, replyText } = error;
    logRefusal(error, this.name, this.#context.logger);
    this.#isClosing = true;
    this.#open?.channels.release();
    void this.#open?.session.caller.leave();
    this.#reader.hurry();
    const [classId, methodId] = [during >>> 16, during & 0xffff];
    if (this.#handshake.takesClose) this.#send({ name: "connection.close", replyCode, replyText, classId, methodId });
    else this.#hangUp();
  }

  /** Closes the socket without a word to the client. */
  drop(reason: string | undefined): void {
    if (reason) this.#context.logger.warn({ connection: this.name, reason }, "connection dropped");
    this.#reader.discard();
    this.#socket.destroy();
  }

  /** A client that is not being read is not blamed for what it has not said. */
  #tickOpen({ session, channels, heartbeats }: Open, isPaused: boolean): void {
    heartbeats.tick(isPaused);
    if (!this.holds.current) channels.age(TICK_MS);
    const tooSlow = this.#reader.isListening ? session.bodies.waited(TICK_MS, this.receivedBytes) : undefined;
    if (tooSlow) this.close(tooSlow);
    if (this.#countedReadBytes > OWN_READ_BYTES && this.#context.pools.mustShedReaders) {
      this.#context.pools.excessBytes -= this.#countedReadBytes;
      this.close(new AmqpError("RESOURCE_ERROR", "this node has no memory left for what so many publishers have sent"));
      this.#countReadBuffers();
    }
    const timeoutMs = this.#context.settings.consumer_timeout;
    if (this.#outbox.obstructedMs(TICK_MS) > timeoutMs && timeoutMs > 0) {
      this.drop("it left a large message unread for longer than consumer_timeout, while others waited for its room");
    }
  }

  /** At each tick, which costs a message nothing. A connection that is closing is about to free its buffers. */
  #countReadBuffers(): void {
    const isReading = !this.#hasEnded && !this.#isClosing;
    const bytes = isReading ? this.#reader.bufferedBytes + (this.session?.bodies.firstBytes ?? 0) : 0;
    this.#context.pools.readBuffers.add(bytes - this.#countedReadBytes);
    this.#countedReadBytes = bytes;
  }

  #takeForChannel(frame: Frame): void {
    if (!this.#open) throw new AmqpError("CHANNEL_ERROR", "a channel cannot be used before the connection is open");
    if (frame.type !== FRAME_METHOD) this.#reader.share.add(frame.end - frame.start);
    this.#open.channels.take(frame);
  }

  #takeMethod(method: Method): void {
    if (method.name === "connection.close") {
      void this.#closeAsAsked();
    } else if (this.#open && method.name === "connection.update-secret") {
      // A password does not expire during a connection, so there is nothing to renew.
      this.#send({ name: "connection.update-secret-ok" });
    } else if (this.#open) {
      throw new AmqpError("COMMAND_INVALID", `unexpected method ${method.name} on channel 0`);
    } else {
      const terms = this.#handshake.take(method);
      if (terms instanceof Promise) void this.#beginWhenCounted(terms);
      else if (terms) this.#begin(terms);
    }
  }

  async #beginWhenCounted(counted: Promise<Terms>): Promise<void> {
    this.#isBeingCounted = true;
    try {
      const terms = await counted;
      if (this.#isClosing || this.#socket.hasEnded) terms.caller.quota.vacate();
      else this.#begin(terms);
    } catch (error) {
      rethrowUnlessRefusal(error);
      this.close(error, OPEN);
    }
    this.#isBeingCounted = false;
    this.#reader.wake();
  }

  #takeWhileClosing(frame: Frame): void {
    const key = frame.channel === 0 ? methodKeyOf(frame) : undefined;
    if (key === CLOSE) this.#confirmClose();
    else if (key === CLOSE_OK) this.#hangUp();
  }

  #begin(terms: Terms): void {
    const context = this.#context;
    const session: Session = {
      ...terms,
      context,
      name: this.name,
      openedAtMs: context.clock.wallMs(),
      outbox: this.#outbox,
      outboxDrained: new Signal(),
      share: this.#reader.share,
      bodies: new UnfinishedBodies(
        context.settings.max_message_size,
        context.reservations,
        context.pools.staged,
        this.#reader.wake,
      ),
      mailboxBytes: 0,
      wake: this.#reader.wake,
      fail: (error, during) => this.close(error, during && methodKey(during)),
    };
    terms.caller.onDispossessed = session.fail;
    this.#send({ name: "connection.open-ok" });
    const heartbeats = new Heartbeats(terms.heartbeatSeconds, this.#reader, this.#outbox, this.#socket);
    this.#open = { session, channels: new Channels(session), heartbeats };
    this.framer.maxPayloadBytes = terms.frameMax;
    this.#timeLeftMs = Number.POSITIVE_INFINITY;
    context.broker.counters.connectionsOpened++;
    const { user, vhost } = terms.caller;
    context.logger.info({ connection: this.name, user: user.name, vhost: vhost.name }, "connection opened");
  }

  /** The answer waits until the client's publishes have arrived and its acks are durable. */
  async #closeAsAsked(): Promise<void> {
    this.#isClosing = true;
    this.#reader.discard();
    await this.#open?.channels.drainThen((channel) => channel.finish());
    await this.#open?.session.caller.leave();
    this.#confirmClose();
  }

  /** The client closes the socket: some report an error if its end comes right behind the `close-ok`. */
  #confirmClose(): void {
    this.#send({ name: "connection.close-ok" });
    this.#awaitEnd();
  }

  /** Ends our side, and waits a while for the client's end: closing with bytes unread would reset the socket. */
  #hangUp(): void {
    this.#awaitEnd();
    this.#outbox.end();
  }

  #awaitEnd(): void {
    this.#isClosing = true;
    this.#timeLeftMs = Math.min(this.#timeLeftMs, FAREWELL_MS);
    this.#reader.discard();
  }

  #tellBlocked(isBlocked: boolean): void {
    if (isBlocked === this.#isToldBlocked || this.#isClosing || !this.#open?.session.notifiesOfBlock) return;
    this.#isToldBlocked = isBlocked;
    if (isBlocked) this.#send({ name: "connection.blocked", reason: this.#context.alarms.reason });
    else this.#send({ name: "connection.unblocked" });
  }

  #outboxDrained(): void {
    this.#open?.channels.outboxDrained();
    this.#reader.wake();
  }

  #send(method: Method): void {
    this.#outbox.send(encodeMethodFrame(0, method));
  }
}
