import type { AttachFrame, FlowFrame } from "../../../amqp10/frames/performatives.ts";
import { allowanceLeft, serialPlus } from "../../../amqp10/frames/serial.ts";
import type { MessageView } from "../../../queue/message/layout.ts";
import { OutgoingPayload } from "../../../queue/message/outgoing-payload.ts";
import { EndpointError } from "../errors.ts";
import type { TransferPayload, Transmitter } from "../session-writer.ts";
import { type LinkHost, SessionLink } from "./link.ts";

/** Each message is written before the next is looked at, so all links share one. */
const stored = new OutgoingPayload();

/** A link on which the client receives. Only its flows give credit: settling gives none back. */
export abstract class OutgoingLink extends SessionLink implements Transmitter {
  readonly direction = "outgoing";
  readonly maxMessageBytes: number | undefined;
  credit = 0;
  /** Whether the client's latest flow asks for its credit to be used up. */
  protected isDraining = false;
  #isFlowDue = false;
  #isAnswering = false;

  constructor(session: LinkHost, handle: number, request: AttachFrame) {
    super(session, handle, request);
    this.maxMessageBytes = request.maxMessageBytes || undefined;
    if (this.settleMode === "mixed") this.settleMode = "unsettled";
  }

  takeFlow({ deliveryCount = 0, linkCredit, drain, echo }: FlowFrame): void {
    if (linkCredit !== undefined) this.credit = allowanceLeft(linkCredit, deliveryCount, this.deliveryCount);
    this.isDraining = drain;
    this.#isFlowDue ||= drain || echo;
    this.start();
  }

  /** Acts on the client's flows, of which some may have come before the link was attached. */
  protected start(): void {
    if (this.state !== "attached") return;
    this.creditChanged();
    if (this.#isFlowDue && !this.#isAnswering) void this.#answerFlows();
  }

  protected abstract creditChanged(): void;

  /** Resolves to how many messages are ready, once the link has sent all that it can have now. */
  protected abstract available(): Promise<number>;

  /** How many messages it may begin to send. */
  protected get room(): number {
    return this.state === "attached" ? Math.min(this.credit, this.session.writer.windowFrames) : 0;
  }

  protected async close(): Promise<void> {
    if (this.session.writer.abandon(this)) this.session.roomGained();
  }

  /** Returns false if the client takes no message of that size. `source` is the one that was named to `Outbox.room`. */
  protected transmitStored(
    tag: number,
    message: MessageView,
    redelivered: boolean,
    source: object | undefined,
  ): boolean {
    stored.set(message, redelivered);
    const isSent = this.transmit(tag, stored, source, message.end - message.bodyAt);
    stored.clear();
    return isSent;
  }

  protected transmit(tag: number, payload: TransferPayload, source: object | undefined, bodyBytes: number): boolean {
    if (this.maxMessageBytes && payload.length > this.maxMessageBytes) {
      const problem = `a message of ${payload.length} bytes is above the link's max-message-size of ${this.maxMessageBytes}`;
      this.fail(new EndpointError("session", "link:message-size-exceeded", problem));
      return false;
    }
    this.credit--;
    this.deliveryCount = serialPlus(this.deliveryCount, 1);
    this.session.writer.transfer(this, tag, payload, source, bodyBytes);
    return true;
  }

  /** However many flows come meanwhile, the queue is asked one question at a time. */
  async #answerFlows(): Promise<void> {
    const { writer } = this.session;
    this.#isAnswering = true;
    try {
      while (this.#isFlowDue && this.state === "attached") {
        this.#isFlowDue = false;
        const available = await this.available();
        await writer.finished(this);
        // A flow that came meanwhile may have given credit that the queue has not seen, so that one is answered instead.
        if (this.state === "attached" && !(this.#isFlowDue && this.isDraining)) this.#sendFlow(available);
      }
    } catch (error) {
      this.fail(error);
    }
    this.#isAnswering = false;
  }

  #sendFlow(available: number): void {
    const drain = this.isDraining;
    if (drain) {
      this.deliveryCount = serialPlus(this.deliveryCount, this.credit);
      this.credit = 0;
      this.creditChanged();
    }
    const { handle, deliveryCount, credit } = this;
    this.session.writer.flow({ handle, deliveryCount, credit, available, drain });
  }
}
