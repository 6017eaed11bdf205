import { AmqpError, rethrowUnlessRefusal } from "../../amqp/errors.ts";
import { encodeBegin, encodeEnd } from "../../amqp10/frames/encode.ts";
import type { FrameReader } from "../../amqp10/frames/frame-reader.ts";
import {
  type BeginFrame,
  type FlowFrame,
  readAttach,
  readDetach,
  readFlow,
} from "../../amqp10/frames/performatives.ts";
import type { TransferFrame } from "../../amqp10/frames/transfer.ts";
import type { ValueDecoder } from "../../amqp10/types/decoder.ts";
import { DESCRIPTORS } from "../../amqp10/types/descriptors.ts";
import { Holds } from "../../flow/holds.ts";
import type { ModifiedOutcome, QueueClient } from "../../groups/client/queue-client.ts";
import type { ClientChannel, ClientSession, PublishFigures } from "../../transport/client.ts";
import { Deliveries } from "../deliveries/deliveries.ts";
import { takeDisposition } from "./dispositions.ts";
import { EndpointTable } from "./endpoints.ts";
import { EndpointError, fieldsOf, scopeOf } from "./errors.ts";
import { LinkFactory } from "./links/factory.ts";
import { IncomingLink } from "./links/incoming.ts";
import { type LinkHost, PublishCounts, type SessionLink } from "./links/link.ts";
import { PublishingLink } from "./links/publishing.ts";
import type { SessionConnection } from "./rules.ts";
import { SessionWriter } from "./session-writer.ts";
import { Windows } from "./windows.ts";

/** A session that ends with deliveries unsettled may have crashed on them, so they count as failed. */
const ABANDONED: ModifiedOutcome = { deliveryFailed: true, undeliverableHere: false, annotations: undefined };

/**
 * One session. Unlike a channel of AMQP 0-9-1 it has no mailbox: it handles each frame at once, and what takes time, such
 * as an attach that declares a queue, goes on in its link.
 */
export class Session implements LinkHost, ClientChannel {
  /** The broker's channel number. */
  readonly id: number;
  readonly connection: SessionConnection;
  readonly writer: SessionWriter;
  readonly deliveries: Deliveries;
  readonly counts = new PublishCounts();
  readonly holds: Holds;
  readonly #windows: Windows;
  readonly #links: EndpointTable<SessionLink>;
  readonly #factory = new LinkFactory(this);
  /** The links whose credit is withheld, the longest held first. */
  readonly #held = new Set<SessionLink>();
  readonly #closed: () => void;
  /** `failed` lasts from our `end` until the client's, and `ending` from the client's until ours. */
  #state: "open" | "failed" | "ending" = "open";
  /** No other frame may come before the broker's `begin`. */
  #isAnswered = false;
  #released: Promise<unknown> | undefined;

  /** `closed` is called when the broker's channel number is free again. */
  constructor(id: number, begin: BeginFrame, connection: SessionConnection, closed: () => void) {
    const { settings, channelHolds } = connection.context;
    this.id = id;
    this.connection = connection;
    this.#closed = closed;
    this.#windows = new Windows(begin);
    this.#links = new EndpointTable(Math.min(begin.handleMax, settings.link_max_per_session - 1));
    this.writer = new SessionWriter(connection, id, this.#windows);
    this.deliveries = new Deliveries(connection);
    this.holds = new Holds(channelHolds);
  }

  get name(): string {
    return `${this.connection.name} (${this.id})`;
  }

  get vhost(): string {
    return this.connection.caller.vhostName;
  }

  get isClosing(): boolean {
    return this.#state !== "open";
  }

  get publishing(): PublishFigures {
    const figures = { ...this.counts, uncommittedCount: 0, unconfirmedCount: 0, pendingCommands: 0, credit: 0 };
    let mode: PublishFigures["mode"] = "plain";
    for (const link of this.#publishers) {
      if (link.settleMode !== "settled") mode = "confirm";
      figures.unconfirmedCount += link.unsettledCount;
      figures.pendingCommands += link.senders.pendingCommands;
      figures.credit += link.credit;
    }
    return { ...figures, mode };
  }

  get session(): ClientSession {
    const links = this.#links.all.filter(({ state }) => state === "attached");
    return { ...this.#windows, handleMax: this.#links.max, links };
  }

  /** Answers the `begin` that came on `remoteChannel`. */
  answer(remoteChannel: number): void {
    this.#isAnswered = true;
    this.#windows.renew(!this.connection.context.alarms.cause);
    this.writer.send(encodeBegin(this.id, remoteChannel, this.#windows, this.#links.max));
  }

  /** The link that would take a transfer with this handle. */
  receiverOf(handle: number): IncomingLink | undefined {
    const link = this.#links.find(handle);
    return link instanceof IncomingLink && link.state === "attached" ? link : undefined;
  }

  takeTransfer(frame: FrameReader, transfer: TransferFrame, payloadAt: number): void {
    if (this.#state !== "open") return;
    const isFrame = frame.kind === "frame";
    const link = this.#links.find(transfer.handle);
    if (isFrame && !this.#windows.received()) {
      this.fail(new EndpointError("session", "session:window-violation", "a transfer is beyond the session's window"));
    } else if (link instanceof IncomingLink) {
      link.take(frame, transfer, payloadAt);
      if (this.#windows.isLow && !this.connection.context.alarms.cause) this.writer.flow();
    } else {
      this.fail(unattached(transfer.handle, "link on which the client sends"));
    }
  }

  /** Throws if the frame must end the whole connection. */
  take(descriptor: number, input: ValueDecoder): void {
    try {
      if (descriptor === DESCRIPTORS.end) void this.#takeEnd();
      else if (this.#state !== "open") return;
      else if (descriptor === DESCRIPTORS.disposition) takeDisposition(this, input);
      else if (descriptor === DESCRIPTORS.flow) this.#takeFlow(readFlow(input));
      else if (descriptor === DESCRIPTORS.attach) this.#takeAttach(input);
      else if (descriptor === DESCRIPTORS.detach) this.#takeDetach(input);
      else throw new EndpointError("connection", "illegal-state", `a session takes no frame of type ${descriptor}`);
    } catch (error) {
      rethrowUnlessRefusal(error);
      if (scopeOf(error) !== "session") throw error;
      this.fail(error);
    }
  }

  roomGained(): void {
    this.writer.resume();
    this.deliveries.sharedRoomFreed();
    for (const link of this.#links.byOwnNumber.values()) link.roomGained();
  }

  alarmsChanged(): void {
    if (this.#state !== "open" || !this.#isAnswered) return;
    const isOpen = !this.connection.context.alarms.cause;
    if (isOpen !== this.#windows.incomingWindow > 0) this.writer.flow();
    for (const link of this.#publishers) link.reviewCredit();
    this.#reviewHold();
  }

  age(elapsedMs: number): void {
    if (this.#state !== "open") return;
    for (const link of this.#links.byOwnNumber.values()) link.tick();
    const timeoutMs = this.deliveries.age(elapsedMs) ?? this.writer.age(elapsedMs);
    if (timeoutMs === undefined) return;
    const problem = `a delivery has been unsettled or unfinished for longer than the consumer timeout of ${timeoutMs} ms`;
    this.fail(new AmqpError("PRECONDITION_FAILED", problem));
  }

  holdChanged(link: SessionLink): void {
    if (link.holds?.current) this.#held.add(link);
    else this.#held.delete(link);
    this.#reviewHold();
  }

  async arrivedAt(queue: QueueClient): Promise<void> {
    await Promise.all(this.#publishers.map(({ senders }) => senders.arrivedAt(queue)));
  }

  async requestsDone(): Promise<void> {
    await Promise.allSettled(this.#links.all.map((link) => link.requestsDone()));
  }

  detached(link: SessionLink): void {
    this.#links.byOwnNumber.delete(link.handle);
  }

  fail(error: AmqpError): void {
    if (this.#state !== "open" || this.#released) return;
    this.#state = "failed";
    void this.release();
    const fields = fieldsOf(error);
    this.connection.outbox.send(encodeEnd(this.id, fields));
    this.connection.warn({ channel: this.id, ...fields }, "session ended by an error");
  }

  /** Ends the session in good order: its requests are done, its messages have arrived, and its outcomes are durable. */
  async finish(): Promise<void> {
    this.deliveries.mute();
    await Promise.all(this.#links.all.map((link) => link.settleDown()));
    await this.release();
  }

  /** Ends the session now, and sends nothing more on it. What it has published goes on to its queues. */
  release(): Promise<unknown> {
    if (!this.#released) {
      // Deliveries first: they requeue what all links hold in one pass.
      this.#released = Promise.all([
        this.deliveries.close(ABANDONED),
        ...this.#links.all.map((link) => link.release()),
      ]);
      this.writer.close();
    }
    return this.#released;
  }

  get #publishers(): PublishingLink[] {
    return this.#links.all.filter((link) => link instanceof PublishingLink);
  }

  /** An alarm holds a session that sends messages or requests, whatever credit its links have left. */
  #reviewHold(): void {
    const { cause: alarm } = this.connection.context.alarms;
    const [longest] = this.#held;
    const isAlarmed =
      alarm && this.#links.all.some((link) => link instanceof IncomingLink && link.state === "attached");
    this.holds.set(isAlarmed ? alarm : longest?.holds?.current);
  }

  #takeFlow(flow: FlowFrame): void {
    const wasClosed = this.writer.windowFrames === 0;
    this.#windows.update(flow);
    if (flow.handle !== undefined) this.#linkOf(flow.handle).takeFlow(flow);
    else if (flow.echo) this.writer.flow();
    if (wasClosed) this.roomGained();
  }

  #takeAttach(input: ValueDecoder): void {
    const frameBytes = input.end - input.at;
    const attach = readAttach(input);
    const { handle } = attach;
    const { link_max_per_session: maxLinks } = this.connection.context.settings;
    if (handle >= maxLinks) throw new AmqpError("FRAME_ERROR", `handle ${handle} is above the handle-max`);
    if (this.#links.find(handle)) {
      throw new EndpointError("session", "session:handle-in-use", `handle ${handle} belongs to another link`);
    }
    const link = this.#links.add(handle, (ownHandle) => this.#factory.make(ownHandle, attach));
    if (link) void link.attach(attach, frameBytes);
    else throw new EndpointError("session", "resource-limit-exceeded", `a session may have ${maxLinks} links`);
  }

  #takeDetach(input: ValueDecoder): void {
    const { handle, isClosed } = readDetach(input);
    const link = this.#linkOf(handle);
    this.#links.endedByClient(handle);
    void link.takeDetach(isClosed);
  }

  async #takeEnd(): Promise<void> {
    if (this.#state === "open") {
      this.#state = "ending";
      await this.finish();
      if (!this.connection.isClosing) this.connection.outbox.send(encodeEnd(this.id));
    }
    this.#closed();
  }

  #linkOf(handle: number): SessionLink {
    const link = this.#links.find(handle);
    if (!link) throw unattached(handle, "link");
    return link;
  }
}

function unattached(handle: number, what: string): AmqpError {
  return new EndpointError("session", "session:unattached-handle", `handle ${handle} belongs to no ${what}`);
}
