import { AmqpError } from "../../amqp/errors.ts";
import type { FrameReader } from "../../amqp10/frames/frame-reader.ts";
import { readBegin } from "../../amqp10/frames/performatives.ts";
import type { TransferFrame } from "../../amqp10/frames/transfer.ts";
import type { ValueDecoder } from "../../amqp10/types/decoder.ts";
import { DESCRIPTORS } from "../../amqp10/types/descriptors.ts";
import { HELD_BY_BUDGET } from "../../flow/budget.ts";
import type { Cause } from "../../flow/holds.ts";
import type { ChannelSet } from "../../transport/handlers.ts";
import { rotate } from "../deliveries/deliveries.ts";
import { EndpointTable } from "./endpoints.ts";
import { EndpointError } from "./errors.ts";
import type { SessionConnection } from "./rules.ts";
import { Session } from "./session.ts";

/**
 * An alarm closes the windows, and what was under way is still taken: this many budgets for the whole node, and this
 * much from each connection in any case. Beyond that, the memory or the disk that is left comes first.
 */
const ALARM_BUDGETS = 4;
const OWN_ALARM_BYTES = 16 * 1024;
const HELD_BY_CHANNEL_COUNT: Cause = { gate: "lease", account: "the other nodes, which are counting their channels" };

/** The sessions of one connection: which gates a transfer must pass, and which session gets a frame. */
export class Sessions implements ChannelSet {
  readonly connection: SessionConnection;
  readonly #sessions: EndpointTable<Session>;
  /** What it has sent since the alarm began. */
  #alarmBytes = 0;
  #isBeingCounted = false;

  constructor(connection: SessionConnection) {
    this.connection = connection;
    this.#sessions = new EndpointTable(connection.rules.channelMax);
    this.alarmsChanged();
  }

  get all(): Session[] {
    return this.#sessions.all;
  }

  /** Holds every frame while it is not known whether the user may have the session that began last. */
  gate(): Cause | undefined {
    return this.#isBeingCounted ? HELD_BY_CHANNEL_COUNT : this.connection.gateRequest();
  }

  /**
   * Link credit slows publishers, but what has been granted cannot be taken back. So when more arrives than the node's
   * bounds allow, this holds the whole connection, as in AMQP 0-9-1.
   */
  gateTransfer(frame: FrameReader, transfer: TransferFrame, payloadAt: number): Cause | undefined {
    const link = this.#sessions.find(frame.channel)?.receiverOf(transfer.handle);
    if (!link) return undefined;
    // Only its end frees the memory of a large message.
    if (link.isStaged) return link.gateMemory(frame, transfer, payloadAt);
    const { context, share } = this.connection;
    const cause = (context.alarms.cause && this.#gateAlarm()) ?? link.gate();
    if (cause) return cause;
    return context.scheduler.admits(share) ? link.gateMemory(frame, transfer, payloadAt) : HELD_BY_BUDGET;
  }

  takeTransfer(frame: FrameReader, transfer: TransferFrame, payloadAt: number): void {
    const { context, share } = this.connection;
    const sizeBytes = frame.end - frame.start;
    share.add(sizeBytes);
    if (context.alarms.cause) {
      this.#alarmBytes += sizeBytes;
      context.alarms.takenBytes += sizeBytes;
    }
    this.#sessionOn(frame.channel).takeTransfer(frame, transfer, payloadAt);
  }

  take({ channel }: FrameReader, descriptor: number, input: ValueDecoder): void {
    if (descriptor === DESCRIPTORS.begin) {
      this.#begin(channel, input);
      return;
    }
    const session = this.#sessionOn(channel);
    if (descriptor === DESCRIPTORS.end) this.#sessions.endedByClient(channel);
    session.take(descriptor, input);
  }

  alarmsChanged(): void {
    const { context, bodies } = this.connection;
    if (!context.alarms.cause) this.#alarmBytes = 0;
    bodies.isClientStopped = context.alarms.cause !== undefined;
    for (const session of this.all) session.alarmsChanged();
  }

  /** The session that is woken first may fill the outbox again, so they take turns at being first. */
  outboxDrained(): void {
    for (const session of this.#sessions.byOwnNumber.values()) session.roomGained();
    rotate(this.#sessions.byOwnNumber);
  }

  reviewAccess(): void {
    for (const { deliveries } of this.all) deliveries.reviewAccess();
  }

  mute(): void {
    for (const { deliveries } of this.all) deliveries.mute();
  }

  /** No frame waits in a session, so there is nothing to handle first. */
  async drain(): Promise<void> {
    this.release();
  }

  /** Resolves when every session has ended in good order: its messages have arrived, and its outcomes are durable. */
  async finish(): Promise<void> {
    await Promise.all(this.all.map((session) => session.finish()));
  }

  age(elapsedMs: number): void {
    for (const session of this.all) session.age(elapsedMs);
  }

  release(): void {
    for (const session of this.all) {
      void session.release();
      this.#remove(session.id);
    }
  }

  #gateAlarm(): Cause | undefined {
    const { alarms, broker } = this.connection.context;
    const hasRoom = this.#alarmBytes < OWN_ALARM_BYTES || alarms.takenBytes < ALARM_BUDGETS * broker.budget.limitBytes;
    return hasRoom ? undefined : alarms.cause;
  }

  #sessionOn(channel: number): Session {
    const session = this.#sessions.find(channel);
    if (!session) throw new EndpointError("connection", "illegal-state", `no session has begun on channel ${channel}`);
    return session;
  }

  #begin(channel: number, input: ValueDecoder): void {
    const { connection } = this;
    const begin = readBegin(input);
    const { max } = this.#sessions;
    if (channel > max) throw new AmqpError("FRAME_ERROR", `channel ${channel} is above the channel-max of ${max}`);
    if (this.#sessions.find(channel) || begin.remoteChannel !== undefined) {
      throw new EndpointError("connection", "illegal-state", `a session cannot begin on channel ${channel} now`);
    }
    const session = this.#sessions.add(channel, (id) => new Session(id, begin, connection, () => this.#remove(id)));
    if (!session) throw new AmqpError("RESOURCE_ERROR", `a connection may have ${max + 1} sessions`);
    connection.channelOpened();
    const counted = connection.caller.quota.checkChannels(connection.caller.user);
    if (counted) void this.#answerWhenCounted(counted, () => session.answer(channel));
    else session.answer(channel);
  }

  async #answerWhenCounted(counted: Promise<void>, answer: () => void): Promise<void> {
    this.#isBeingCounted = true;
    await counted.then(answer, (error: AmqpError) => this.connection.fail(error));
    this.#isBeingCounted = false;
    this.connection.wake();
  }

  #remove(id: number): void {
    const session = this.#sessions.byOwnNumber.get(id);
    if (!session) return;
    this.#sessions.byOwnNumber.delete(id);
    this.connection.channelClosed(session);
  }
}
