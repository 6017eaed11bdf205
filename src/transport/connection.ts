import { AmqpError, causeOf, rethrowUnlessRefusal } from "../amqp/errors.ts";
import type { JsonTable } from "../amqp/field-json.ts";
import { Caller } from "../broker/access/caller.ts";
import type { Principal } from "../broker/access/principal.ts";
import type { Actor, EventDetails } from "../broker/events/event.ts";
import { EVENT_TYPES } from "../broker/events/event-types.ts";
import { type Cause, Holds, isAlarm } from "../flow/holds.ts";
import { type Address, formatAddress, type Socket } from "../platform/network/network.ts";
import { admit } from "./admission.ts";
import {
  AMQP10_PROTOCOL,
  type ClientChannel,
  type ClientConnection,
  type ClientLogin,
  type ConnectionState,
} from "./client.ts";
import type { ConnectionContext } from "./context.ts";
import type { ChannelSet, ProtocolHandler } from "./handlers.ts";
import { type HeartbeatRules, Heartbeats, TICK_MS } from "./heartbeats.ts";
import { ConnectionAuth } from "./login.ts";
import { Outbox } from "./outbox.ts";
import { Reader } from "./reader.ts";
import { UnfinishedBodies } from "./unfinished-bodies.ts";

/** How long a client has to close its socket, once either side has begun to close. */
const CLOSE_TIMEOUT_MS = 3000;
/** How long the channels of a client that has gone may take over what it had sent. */
const DRAIN_TIMEOUT_MS = 5000;
/** A connection that has not been read for this long counts as paused, and is probed for signs of life. */
const PAUSED_AFTER_MS = 1000;
/** A connection that has no more than this in its read buffers is never closed to free them. */
const OWN_READ_BYTES = 32 * 1024;
/**
 * An alarm keeps a publisher's new token from being read, along with its messages. So its old one may still publish for
 * this long after the alarm, which lets the node get through the messages that came before the new one.
 */
const RENEWAL_GRACE_MS = 30_000;
const HELD_BY_CLUSTER_COUNT: Cause = {
  gate: "lease",
  account: "the other nodes, which are counting their connections",
};

/** A protocol that the listeners serve. The first eight bytes from a client select one. */
export interface WireProtocol {
  /** Such as `AMQP 0-9-1`. */
  readonly name: string;
  /** The header that asks for this protocol. */
  readonly header: Buffer;
  recognizes(header: Buffer): boolean;
  /** Begins the handshake with a client whose header it has recognized, or else calls `Connection.refuseHeader`. */
  accept(connection: Connection, header: Buffer): ProtocolHandler | undefined;
}

/** There is at least one. A client that asks for none of them is sent the header of the first. */
export type WireProtocols = readonly [WireProtocol, ...WireProtocol[]];

/** What a handshake comes to: an authenticated user, who asks to enter a virtual host. */
export interface OpenRequest extends Omit<ClientLogin, "user" | "openedAtMs"> {
  readonly user: Principal;
  readonly heartbeats: HeartbeatRules;
}

interface OpenState {
  readonly login: ClientLogin;
  readonly caller: Caller;
  readonly channels: ChannelSet;
  readonly heartbeats: Heartbeats;
}

/**
 * One client from its first byte to its last, in any protocol: its socket, its time-outs and the memory that it takes.
 * It gets a handler with the protocol header, and is open once the handler has called `open`. It may begin to close at
 * any of these stages, and never stops closing.
 */
export class Connection implements ClientConnection {
  readonly serial: number;
  readonly name: string;
  readonly local: Address;
  readonly remote: Address;
  readonly holds: Holds;
  readonly context: ConnectionContext;
  readonly reader: Reader;
  readonly outbox: Outbox;
  readonly bodies: UnfinishedBodies;
  readonly auth: ConnectionAuth = new ConnectionAuth(this);
  readonly #socket: Socket;
  #handler: ProtocolHandler | undefined;
  #connectionName: string | undefined;
  #open: OpenState | undefined;
  #isBeingCounted = false;
  #isClosing = false;
  #hasEnded = false;
  /** Until the socket is destroyed, during the handshake and while closing. In between it is infinite. */
  #timeLeftMs: number;
  /** What is left of `RENEWAL_GRACE_MS`. */
  #graceMs = 0;
  /** What this connection has added to the node's pool of read buffers. */
  #countedReadBytes = 0;

  constructor(context: ConnectionContext, socket: Socket, serial: number, protocols: WireProtocols) {
    const { clock, scheduler, broker, pools, reservations, settings } = context;
    this.serial = serial;
    this.local = socket.local;
    this.remote = socket.remote;
    this.name = `${formatAddress(socket.remote)} -> ${formatAddress(socket.local)}`;
    this.holds = new Holds(context.connectionHolds);
    this.context = context;
    this.#socket = socket;
    this.reader = new Reader(socket, clock, scheduler, this.holds, (header) => this.#select(protocols, header));
    this.outbox = new Outbox(socket, context.writes, broker.chunks, pools, () => this.#outboxDrained());
    this.bodies = new UnfinishedBodies(settings.max_message_size, reservations, pools.staged, this.reader.wake);
    this.#timeLeftMs = settings.handshake_timeout;
  }

  get state(): ConnectionState {
    if (this.#isClosing) return "closing";
    if (!this.#open) return "starting";
    if (this.context.alarms.cause) return isAlarm(this.holds.current) ? "blocked" : "blocking";
    return this.holds.recent ? "flow" : "running";
  }

  get isClosing(): boolean {
    return this.#isClosing;
  }

  /** What holds every frame between a login or `open` and its outcome. A handler's `gate` returns this first. */
  get openingHold(): Cause | undefined {
    return this.#isBeingCounted ? HELD_BY_CLUSTER_COUNT : this.auth.hold;
  }

  get connectionName(): string | undefined {
    return this.#connectionName;
  }

  get login(): ClientLogin | undefined {
    return this.#open?.login;
  }

  get caller(): Caller | undefined {
    return this.#open?.caller;
  }

  get channels(): readonly ClientChannel[] {
    return this.#open?.channels.all ?? [];
  }

  /** Whether the client is a part of this node, such as a shovel, and needs no login. */
  get isTrusted(): boolean {
    return this.#socket.isTrusted === true;
  }

  get tls(): Pick<Socket, "certificate" | "encryption"> {
    return this.#socket;
  }

  get receivedBytes(): number {
    return this.reader.receivedBytes;
  }

  get sentBytes(): number {
    return this.outbox.sentBytes;
  }

  get pendingBytes(): number {
    return this.outbox.pendingBytes;
  }

  /** Every log line about the client has these fields. */
  get logFields(): object {
    const { login } = this;
    return { connection: this.name, connection_name: this.#connectionName, user: login?.user, vhost: login?.vhost };
  }

  /** Serves the client, and resolves when its socket is closed. */
  async run(): Promise<void> {
    await this.reader.run();
    this.#socket.destroy();
    this.#hasEnded = true;
    this.#countReadBuffers();
    if (this.#open) await this.#cleanUp(this.#open.channels);
  }

  /** Notes the client's name as soon as it gives its properties, so that the log has it for a refused login too. */
  identify({ connection_name: name }: JsonTable): void {
    this.#connectionName = typeof name === "string" ? name : undefined;
  }

  /**
   * Lets the client into its virtual host and calls `opened`, now or when the other nodes have counted their
   * connections. A refusal closes the connection, with `during` as for `close`.
   */
  async open(request: OpenRequest, during: number, opened: (caller: Caller) => ChannelSet): Promise<void> {
    const { user, vhost, protocol } = request;
    const actor = {
      user: user.name,
      protocol,
      address: formatAddress(this.remote),
      connection_name: this.#connectionName,
    };
    const caller = new Caller(this.context.broker, user, vhost, actor, (reason) => this.close(reason));
    if (protocol === AMQP10_PROTOCOL) caller.messageCounters = caller.broker.counters.messages.amqp10;
    try {
      const counted = admit(caller);
      this.#isBeingCounted = counted !== undefined;
      if (counted) await counted;
      if (counted && (this.#isClosing || this.#socket.hasEnded)) caller.quota.vacate();
      else this.#begin(request, caller, opened(caller));
    } catch (error) {
      rethrowUnlessRefusal(error);
      this.close(error, during);
    }
    this.#isBeingCounted = false;
    this.reader.wake();
  }

  alarmsChanged(): void {
    this.#handler?.alarmsChanged();
    this.reader.wake();
  }

  /** Takes away what the catalog or the token no longer grants. */
  reviewAccess(): void {
    if (this.#isClosing || !this.#open) return;
    const { caller, channels } = this.#open;
    // A consumer is better closed, since it can then come back with a new token and help to end the alarm.
    const isSpared = this.#graceMs > 0 && channels.all.every(({ deliveries }) => deliveries.consumers.size === 0);
    const eviction = isSpared ? caller.exclusion : (caller.user.revocation ?? caller.exclusion);
    if (eviction) this.close(new AmqpError("CONNECTION_FORCED", eviction));
    else channels.reviewAccess();
  }

  /** Lets `TICK_MS` pass. */
  tick(): void {
    if (this.#hasEnded) return;
    this.#countReadBuffers();
    const isPaused = this.holds.currentMs >= PAUSED_AFTER_MS;
    this.#timeLeftMs -= TICK_MS;
    if (!this.#isClosing && this.#open) this.#tickOpen(this.#open, isPaused);
    if (this.#timeLeftMs < 0) this.drop(this.#isClosing ? undefined : "the handshake took too long");
    else if (this.#open?.heartbeats.isClientSilent) this.#timeOut(this.#open.heartbeats);
    else if (this.#open?.heartbeats.isHostGone) this.drop("its host stopped answering while it was held");
    else if (isPaused && this.#socket.hasEnded) this.drop("the client went away while it was held");
  }

  /** Closes from our side. `during` is the protocol's own code for the request at fault, if one is. */
  close(error: AmqpError, during: number = 0, by?: Actor): void {
    this.#timeLeftMs = this.#isClosing ? Math.min(this.#timeLeftMs, CLOSE_TIMEOUT_MS) : CLOSE_TIMEOUT_MS;
    if (this.#isClosing) return;
    this.#reportEnd("connection.closed", { error: error.replyText, cause: causeOf(error) }, by);
    this.#isClosing = true;
    this.#release();
    this.reader.hurry();
    if (!this.#handler?.sendClose(error, during)) this.hangUp();
  }

  closeFor(by: Actor, reason: string): void {
    this.close(new AmqpError("CONNECTION_FORCED", reason), 0, by);
  }

  /**
   * Closes because the client has asked to. `finish` ends its channels in good order. Resolves when its exclusive
   * queues are gone too, so that the close may be confirmed.
   */
  async closeAsAsked(finish: () => Promise<void> | undefined): Promise<void> {
    this.#isClosing = true;
    this.reader.discard();
    await finish();
    await this.#open?.caller.leave();
  }

  /** Ends our side, and waits a while for the client's end: closing with bytes unread would reset the socket. */
  hangUp(): void {
    this.awaitEnd();
    this.outbox.end();
  }

  /** Ignores whatever else the client sends, and gives it a while to close the socket. */
  awaitEnd(): void {
    this.#isClosing = true;
    this.#timeLeftMs = Math.min(this.#timeLeftMs, CLOSE_TIMEOUT_MS);
    this.reader.discard();
  }

  /** Closes the socket without telling the client why. */
  drop(reason: string | undefined): void {
    if (reason) this.#reportEnd("connection.dropped", { reason });
    this.reader.discard();
    this.#socket.destroy();
  }

  /** Answers a protocol header with the one that the client should have sent, and hangs up. */
  refuseHeader(wanted: Buffer, reason: string, fields: object = {}): void {
    this.context.logger.warn({ ...this.logFields, ...fields }, reason);
    this.outbox.send(wanted);
    this.hangUp();
  }

  #select(protocols: WireProtocols, header: Buffer): ProtocolHandler | undefined {
    const protocol = protocols.find((protocol) => protocol.recognizes(header));
    const names = (): string => protocols.map(({ name }) => name).join(" or ");
    if (protocol) this.#handler = protocol.accept(this, header);
    else this.refuseHeader(protocols[0].header, `not an ${names()} client`, { header: header.toString("hex") });
    return this.#handler;
  }

  #timeOut({ explainsTimeout }: Heartbeats): void {
    const reason = "missed heartbeats from client";
    if (explainsTimeout) this.close(new AmqpError("RESOURCE_ERROR", reason));
    else this.drop(reason);
  }

  #begin({ user, heartbeats, ...agreed }: OpenRequest, caller: Caller, channels: ChannelSet): void {
    const { clock, broker, logger } = this.context;
    this.#open = {
      login: { ...agreed, user: user.name, openedAtMs: clock.wallMs() },
      caller,
      channels,
      heartbeats: new Heartbeats(heartbeats, this.reader, this.outbox, this.#socket),
    };
    this.#timeLeftMs = Number.POSITIVE_INFINITY;
    broker.counters.connectionsOpened++;
    logger.info(this.logFields, "connection opened");
  }

  /** Time counts against a client only while it is being read, since otherwise its silence is our doing. */
  #tickOpen({ caller, channels, heartbeats }: OpenState, isPaused: boolean): void {
    const { pools, settings } = this.context;
    if (caller.user.source === "token") this.#tickToken(caller.user);
    heartbeats.tick(isPaused);
    if (!this.holds.current) channels.age(TICK_MS);
    const tooSlow = this.reader.isListening ? this.bodies.waited(TICK_MS, this.receivedBytes) : undefined;
    if (tooSlow) this.close(tooSlow);
    if (this.#countedReadBytes > OWN_READ_BYTES && pools.mustShedReaders) {
      pools.excessBytes -= this.#countedReadBytes;
      this.close(new AmqpError("RESOURCE_ERROR", "this node has no memory left for what so many publishers have sent"));
      this.#countReadBuffers();
    }
    if (this.outbox.obstructedMs(TICK_MS) > settings.consumer_timeout && settings.consumer_timeout > 0) {
      this.drop("it left a large message unread for longer than consumer_timeout, while others waited for its room");
    }
  }

  #tickToken({ hasExpired }: Principal): void {
    // In AMQP 1.0, an alarm holds the sessions that publish, and not their connection.
    const isBlocked = this.context.alarms.cause && [this, ...this.channels].some(({ holds }) => isAlarm(holds.current));
    if (!isBlocked) this.#graceMs = Math.max(0, this.#graceMs - TICK_MS);
    // Otherwise alarms that come and go would keep an expired token in use for ever.
    else if (!hasExpired) this.#graceMs = RENEWAL_GRACE_MS;
    if (hasExpired) this.reviewAccess();
  }

  /** Done at each tick and not at each read, so that it costs a message nothing. A closing connection counts as empty. */
  #countReadBuffers(): void {
    const isReading = !this.#hasEnded && !this.#isClosing;
    const bytes = isReading ? this.reader.bufferedBytes + this.bodies.firstBytes : 0;
    this.context.pools.readBuffers.add(bytes - this.#countedReadBytes);
    this.#countedReadBytes = bytes;
  }

  /** The socket has ended. What the client sent before that, its acks above all, still counts. */
  async #cleanUp(channels: ChannelSet): Promise<void> {
    const { clock, logger, broker, pacer } = this.context;
    // At once: when many clients are lost together, what the first held must not be delivered to the others.
    channels.mute();
    await pacer.turn();
    broker.counters.connectionsClosed++;
    logger.info(this.logFields, this.#isClosing ? "connection closed" : "connection lost");
    // A channel that waits for a queue without a leader must not keep for ever what it holds of other queues.
    const timeout = clock.after(DRAIN_TIMEOUT_MS, () => this.#release());
    void channels.drain().then(() => {
      timeout.cancel();
      this.#release();
    });
  }

  /** Only a client that got in makes an event, so that strangers cannot write to the record. The log has them all. */
  #reportEnd(type: "connection.closed" | "connection.dropped", why: EventDetails, by?: Actor): void {
    const { login, context } = this;
    if (login) {
      const details = { connection_name: this.#connectionName, user: login.user, ...why };
      context.broker.events.record(type, { by, vhost: login.vhost, subject: this.name, details });
    } else {
      context.logger.warn({ ...this.logFields, ...why }, EVENT_TYPES[type].message);
    }
  }

  #release(): void {
    this.#open?.channels.release();
    this.bodies.stopWaiting();
    void this.#open?.caller.leave();
  }

  #outboxDrained(): void {
    this.#open?.channels.outboxDrained();
    this.reader.wake();
  }
}
