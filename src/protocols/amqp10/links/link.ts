import { type AmqpError, rethrowUnlessRefusal } from "../../../amqp/errors.ts";
import type { SettleMode } from "../../../amqp10/frames/constants.ts";
import { encodeAttach, encodeDetach } from "../../../amqp10/frames/encode.ts";
import type { AttachFrame, FlowFrame, Terminus } from "../../../amqp10/frames/performatives.ts";
import { DESCRIPTORS } from "../../../amqp10/types/descriptors.ts";
import type { AmqpValue } from "../../../amqp10/types/value.ts";
import type { Holds } from "../../../flow/holds.ts";
import type { QueueClient } from "../../../groups/client/queue-client.ts";
import type { ClientLink } from "../../../transport/client.ts";
import type { Deliveries } from "../../deliveries/deliveries.ts";
import { EndpointError, fieldsOf, scopeOf } from "../errors.ts";
import type { SessionConnection } from "../rules.ts";
import type { SessionWriter } from "../session-writer.ts";

export const MAX_NAME_LENGTH = 1024;
/** The memory that an attach takes while it waits for its answer, beyond its bytes on the wire. */
const ATTACH_OVERHEAD_BYTES = 256;

/** What the links of a session have published since it began. */
export class PublishCounts {
  publishedCount = 0;
  confirmedCount = 0;
  returnedCount = 0;
  droppedCount = 0;
}

/** A session, as its links see it. */
export interface LinkHost {
  readonly id: number;
  readonly connection: SessionConnection;
  readonly writer: SessionWriter;
  readonly deliveries: Deliveries;
  readonly counts: PublishCounts;
  /** Resolves when what the session has published to the queue has arrived. */
  arrivedAt(queue: QueueClient): Promise<void>;
  /** Resolves when the attaches and the management requests that have come so far have been handled. */
  requestsDone(): Promise<void>;
  /** The outbox or the client's window has room again. */
  roomGained(): void;
  holdChanged(link: SessionLink): void;
  /** Both sides have detached it, so its handle is free. */
  detached(link: SessionLink): void;
  fail(error: AmqpError): void;
}

/** The life of a link of any kind, from the client's `attach` until both sides have sent their `detach`. */
export abstract class SessionLink implements ClientLink {
  /** The broker's handle. */
  readonly handle: number;
  readonly name: string;
  abstract readonly direction: ClientLink["direction"];
  abstract readonly credit: number;
  abstract readonly unsettledCount: number;
  settleMode: SettleMode;
  address: string | undefined;
  deliveryCount = 0;
  queue: QueueClient | undefined;
  holds?: Holds;
  /** It is `attached` from the broker's answer until either side begins to detach it. */
  state: "attaching" | "attached" | "detaching" = "attaching";
  protected readonly session: LinkHost;
  /** Kept until it is answered. */
  #request: AttachFrame | undefined;
  #opened: Promise<void> | void = undefined;
  #isDetachSent = false;
  #released: Promise<void> | undefined;

  constructor(session: LinkHost, handle: number, request: AttachFrame) {
    this.session = session;
    this.handle = handle;
    this.name = request.name;
    this.settleMode = request.settleMode;
    this.#request = request;
  }

  /** Answers the client's attach, now or when its queue has. Meanwhile it counts as waiting in a mailbox. */
  async attach(request: AttachFrame, frameBytes: number): Promise<void> {
    const { mailboxes, wake } = this.session.connection;
    mailboxes.add(frameBytes + ATTACH_OVERHEAD_BYTES);
    try {
      this.#opened = this.open(terminusOf(request), request);
      await this.#opened;
    } catch (error) {
      this.fail(error);
    }
    mailboxes.add(-frameBytes - ATTACH_OVERHEAD_BYTES);
    wake();
  }

  abstract takeFlow(flow: FlowFrame): void;

  /** The answer waits until the link's messages have arrived, or its outcomes are durable. */
  async takeDetach(isClosed: boolean): Promise<void> {
    if (!this.#isDetachSent) {
      this.state = "detaching";
      await this.settleDown();
      await this.release();
      this.#sendDetach(isClosed, undefined);
    }
    this.session.detached(this);
  }

  /** Settles when its attach, and what the client has asked for on it so far, has been handled. */
  async requestsDone(): Promise<void> {
    await this.#opened;
  }

  /** What the link waits for when the client detaches it, or ends its session or connection. */
  async settleDown(): Promise<void> {}

  /** Called a few times a second. */
  tick(): void {}

  /** As in `LinkHost`. */
  roomGained(): void {}

  /** Frees all that the link has, without a word to the client. */
  release(): Promise<void> {
    this.state = "detaching";
    this.#released ??= this.close();
    return this.#released;
  }

  /** Ends the link, or the endpoint around it that the error calls for. */
  fail(error: unknown): void {
    rethrowUnlessRefusal(error);
    if (this.state === "detaching") return;
    const scope = scopeOf(error);
    const { session } = this;
    if (scope === "connection") session.connection.fail(error);
    else if (scope === "session") session.fail(error);
    else {
      void this.release();
      this.#sendDetach(true, error);
      session.connection.warn(
        { channel: session.id, link: this.name, ...fieldsOf(error) },
        "link detached by an error",
      );
    }
  }

  /** Calls `answer`, or throws to refuse the link. */
  protected abstract open(terminus: Terminus, request: AttachFrame): Promise<void> | void;

  /** Called once, also if `open` has not finished. */
  protected abstract close(): Promise<void>;

  /** Attaches the broker's end. Returns false if the link has ended meanwhile. */
  protected answer(terminus: Terminus, properties?: AmqpValue): boolean {
    if (this.state !== "attaching") return false;
    this.address = terminus.address;
    this.state = "attached";
    this.#sendAttach(terminus, properties);
    return true;
  }

  #sendAttach(terminus: Terminus | undefined, properties: AmqpValue | undefined): void {
    if (!this.#request) return;
    const { name, handle, settleMode, session } = this;
    const { isReceiver, ownTerminus: clientTerminus } = this.#request;
    const { maxMessageBytes } = session.connection.bodies;
    const link = { name, handle, settleMode, isReceiver: !isReceiver, terminus, clientTerminus };
    this.#request = undefined;
    session.writer.send(encodeAttach(session.id, { ...link, maxMessageBytes, properties }));
  }

  /** A link that was never attached is refused by an attach without a terminus, and then detached. */
  #sendDetach(isClosed: boolean, error: AmqpError | undefined): void {
    const { session } = this;
    this.#isDetachSent = true;
    this.#sendAttach(undefined, undefined);
    session.writer.send(encodeDetach(session.id, this.handle, isClosed, error && fieldsOf(error)));
  }
}

/** Throws unless the broker can serve such a link at all. */
function terminusOf({ name, terminus, isReceiver, settlesSecond }: AttachFrame): Terminus {
  if (name.length > MAX_NAME_LENGTH) {
    throw new EndpointError("link", "invalid-field", `a link's name may have ${MAX_NAME_LENGTH} characters`);
  }
  if (terminus?.descriptor === DESCRIPTORS.coordinator) {
    throw new EndpointError("link", "not-implemented", "transactions are not supported over AMQP 1.0");
  }
  if (settlesSecond) throw new EndpointError("link", "not-implemented", "rcv-settle-mode second is not supported");
  if (terminus?.descriptor !== (isReceiver ? DESCRIPTORS.source : DESCRIPTORS.target)) {
    throw new EndpointError("link", "invalid-field", `the attach has no ${isReceiver ? "source" : "target"}`);
  }
  return terminus;
}
