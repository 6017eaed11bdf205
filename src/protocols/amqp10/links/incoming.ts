import type { FrameReader } from "../../../amqp10/frames/frame-reader.ts";
import type { AttachFrame, FlowFrame } from "../../../amqp10/frames/performatives.ts";
import { serialPlus } from "../../../amqp10/frames/serial.ts";
import { ABSENT, type TransferFrame } from "../../../amqp10/frames/transfer.ts";
import { Publication } from "../../../broker/publish/publication.ts";
import { readPayload } from "../../../broker/publish/transfer-payload.ts";
import type { Cause } from "../../../flow/holds.ts";
import { type Demand, LinkCredit } from "../../../flow/link-credit.ts";
import { EndpointError } from "../errors.ts";
import { Assembly } from "./assembly.ts";
import { type LinkHost, SessionLink } from "./link.ts";
import { Outcomes } from "./outcomes.ts";

/** Each message is handled before the next is read, so all links share one. */
const message = new Publication();

/** A link on which the client sends: it joins transfers into messages, and grants the credit for them. */
export abstract class IncomingLink extends SessionLink {
  readonly direction = "incoming";
  protected readonly outcomes: Outcomes;
  /** The likely size of a message's exchange and routing key. */
  protected addressBytes = 0;
  readonly #credit = new LinkCredit();
  readonly #assembly: Assembly;
  /** Of the message that has begun and not ended, and otherwise `ABSENT`. */
  #deliveryId = ABSENT;
  #isSettled = false;

  constructor(session: LinkHost, handle: number, request: AttachFrame) {
    super(session, handle, request);
    const { bodies, context } = session.connection;
    this.deliveryCount = request.initialDeliveryCount;
    this.outcomes = new Outcomes(session);
    this.#assembly = new Assembly(bodies, context.broker.chunks);
  }

  get credit(): number {
    return this.#credit.available;
  }

  get unsettledCount(): number {
    return this.outcomes.unsettledCount;
  }

  get isStaged(): boolean {
    return this.#assembly.isStaged;
  }

  /** Returns why the node cannot take the link's next transfer, although it has credit. */
  abstract gate(): Cause | undefined;

  /** Returns why a part of a message must wait for memory, if it must. */
  gateMemory(frame: FrameReader, transfer: TransferFrame, payloadAt: number): Cause | undefined {
    const isWhole = this.#deliveryId === ABSENT && isLast(frame, transfer);
    return isWhole || transfer.isAborted ? undefined : this.#assembly.gate(frame.bytes, payloadAt, frame.end);
  }

  take(frame: FrameReader, transfer: TransferFrame, payloadAt: number): void {
    if (this.state === "detaching") return;
    try {
      const isFirst = this.#deliveryId === ABSENT;
      if (isFirst && frame.kind === "piece") return;
      if (isFirst) this.#begin(transfer);
      else if (transfer.deliveryId !== ABSENT && transfer.deliveryId !== this.#deliveryId) throw interleaved();
      this.#isSettled ||= transfer.isSettled;
      if (transfer.isAborted) this.#end(isFirst);
      else this.#takePayload(frame.bytes, payloadAt, frame.end, isFirst, isLast(frame, transfer));
    } catch (error) {
      message.clear();
      this.fail(error);
    }
  }

  /** A sender that has been asked to drain, or has nothing to send, may use up credit by raising its count. */
  takeFlow({ deliveryCount = this.deliveryCount, echo }: FlowFrame): void {
    if (this.state !== "attached") return;
    const skipped = (deliveryCount - this.deliveryCount) | 0;
    if (skipped > 0 && this.#credit.spend(skipped)) this.deliveryCount = deliveryCount;
    if (echo) this.#sendFlow();
    this.reviewCredit();
  }

  /** Grants more credit if that is due and no gate withholds it. */
  readonly reviewCredit = (): void => {
    if (!this.#credit.isLow || this.state !== "attached" || this.isCreditWithheld()) return;
    this.#credit.renew(this.demand);
    this.#sendFlow();
  };

  /** Whatever returns true must call `reviewCredit` when it might no longer. */
  protected abstract isCreditWithheld(): boolean;

  protected abstract readonly demand: Demand;

  /** The message has no address yet, and is valid only during the call. */
  protected abstract received(message: Publication, isSettled: boolean): void;

  protected async close(): Promise<void> {
    this.#assembly.reset();
    this.outcomes.close();
  }

  #begin({ deliveryId, messageFormat }: TransferFrame): void {
    if (!this.#credit.spend(1)) {
      throw new EndpointError("link", "link:transfer-limit-exceeded", "a message was sent without link credit");
    }
    if (deliveryId === ABSENT) throw new EndpointError("link", "invalid-field", "a message's first transfer has no id");
    if (messageFormat !== 0) {
      throw new EndpointError("link", "not-implemented", `the message format ${messageFormat} is not supported`);
    }
    this.deliveryCount = serialPlus(this.deliveryCount, 1);
    this.#deliveryId = deliveryId;
    this.#isSettled = false;
  }

  #takePayload(bytes: Buffer, start: number, end: number, isFirst: boolean, isLast: boolean): void {
    const assembly = this.#assembly;
    const sizeBytes = assembly.length + end - start;
    const { maxMessageBytes } = this.session.connection.bodies;
    if (sizeBytes > maxMessageBytes) {
      const problem = `a message is larger than the max-message-size of ${maxMessageBytes} bytes`;
      throw new EndpointError("session", "link:message-size-exceeded", problem);
    }
    const isWhole = isFirst && isLast;
    if (!isWhole) assembly.append(bytes, start, end, this.addressBytes);
    if (!isLast) return;
    if (this.settleMode === (this.#isSettled ? "unsettled" : "settled")) {
      throw new EndpointError(
        "link",
        "invalid-field",
        `the link's snd-settle-mode allows only ${this.settleMode} messages`,
      );
    }
    if (isWhole) readPayload(bytes, start, end, message);
    else assembly.joiner.finish(message);
    this.#credit.observe(sizeBytes);
    this.outcomes.begin(this.#deliveryId, this.#isSettled);
    this.received(message, this.#isSettled);
    message.clear();
    this.#end(isWhole);
  }

  #end(wasWhole: boolean): void {
    if (!wasWhole) this.#assembly.reset();
    this.#deliveryId = ABSENT;
    this.reviewCredit();
  }

  #sendFlow(): void {
    const { handle, deliveryCount, credit } = this;
    this.session.writer.flow({ handle, deliveryCount, credit });
  }
}

function isLast({ restBytes }: FrameReader, { hasMore }: TransferFrame): boolean {
  return !hasMore && restBytes === 0;
}

function interleaved(): EndpointError {
  return new EndpointError("link", "invalid-field", "a message began before the last one on its link had ended");
}
