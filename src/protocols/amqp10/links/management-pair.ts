// Management is a pair of links with one name: requests come on one, and their responses go out on the other.

import type { AttachFrame, Terminus } from "../../../amqp10/frames/performatives.ts";
import { type AmqpValue, mapValue, valueAt } from "../../../amqp10/types/value.ts";
import type { Publication } from "../../../broker/publish/publication.ts";
import { Fifo } from "../../../primitives/fifo.ts";
import { Signal } from "../../../primitives/signal.ts";
import { EndpointError } from "../errors.ts";
import { type ManagementHost, respond } from "../management/respond.ts";
import type { TransferPayload } from "../session-writer.ts";
import { IncomingLink } from "./incoming.ts";
import type { LinkHost } from "./link.ts";
import { OutgoingLink } from "./outgoing.ts";

const PAIRED: AmqpValue = mapValue("symbol", { paired: { type: "boolean", value: true } });

/** The links for responses, by name. */
export type ManagementPairs = Map<string, ResponseLink>;

/** Handles its requests one at a time, in order. It grants credit only when none waits. */
export class RequestLink extends IncomingLink {
  protected readonly demand = "quiet";
  readonly #pairs: ManagementPairs;
  readonly #host: ManagementHost;
  /** The first is being handled. They count as waiting in a mailbox. */
  readonly #requests = new Fifo<Buffer>();
  readonly #progress = new Signal();
  #handledCount = 0;
  /** Whether the client is ending it in good order. Its requests are still carried out, and need no response. */
  #isLeaving = false;

  constructor(session: LinkHost, handle: number, request: AttachFrame, pairs: ManagementPairs) {
    super(session, handle, request);
    const { caller, rules } = session.connection;
    this.#pairs = pairs;
    this.#host = { caller, renewToken: rules.renewToken, arrivedAt: (queue) => session.arrivedAt(queue) };
  }

  gate(): undefined {
    return undefined;
  }

  override requestsDone(): Promise<void> {
    const count = this.#handledCount + this.#requests.length;
    return this.#progress.until(() => this.#handledCount >= count);
  }

  override settleDown(): Promise<void> {
    this.#isLeaving = true;
    this.#pairs.get(this.name)?.review();
    return this.requestsDone();
  }

  protected open(terminus: Terminus, request: AttachFrame): void {
    checkPaired(request);
    this.answer(terminus, PAIRED);
    this.session.holdChanged(this);
    this.reviewCredit();
  }

  protected override close(): Promise<void> {
    this.#isLeaving = false;
    this.session.holdChanged(this);
    return super.close();
  }

  protected isCreditWithheld(): boolean {
    return this.#requests.length > 0;
  }

  protected received({ properties, body }: Publication): void {
    const request = Buffer.concat([properties, body].map(({ bytes, start, end }) => bytes.subarray(start, end)));
    this.outcomes.published(true);
    this.session.connection.mailboxes.add(request.length);
    this.#requests.push(request);
    if (this.#requests.length === 1) void this.#serve();
    else this.#pairs.get(this.name)?.review();
  }

  async #serve(): Promise<void> {
    const { mailboxes, wake } = this.session.connection;
    for (let request = this.#requests.first; request; request = this.#requests.first) {
      const isWanted = this.state === "attached" || this.#isLeaving;
      if (isWanted) await this.#handle(request).catch((error: unknown) => this.fail(error));
      this.#requests.shift();
      this.#handledCount++;
      this.#progress.notify();
      mailboxes.add(-request.length);
      wake();
    }
    this.reviewCredit();
  }

  async #handle(request: Buffer): Promise<void> {
    const responses = this.#pairs.get(this.name);
    if (!responses && !this.#isLeaving) {
      throw new EndpointError("session", "precondition-failed", `no link named '${this.name}' takes the response`);
    }
    const response = await respond(request, this.#host);
    await responses?.send(response, () => !this.#isLeaving);
  }
}

export class ResponseLink extends OutgoingLink {
  readonly unsettledCount = 0;
  readonly #pairs: ManagementPairs;
  readonly #changed = new Signal();

  constructor(session: LinkHost, handle: number, request: AttachFrame, pairs: ManagementPairs) {
    super(session, handle, request);
    this.#pairs = pairs;
    this.settleMode = "settled";
  }

  /** Resolves when the client has had room for the response, or the link has ended, or it is no longer worth a wait. */
  async send(response: Buffer, isAwaited: () => boolean): Promise<void> {
    // The test and the transfer are in one turn, or another link could take the room in between.
    while (this.room === 0 && this.state === "attached" && isAwaited()) {
      // The connection is no longer read, so the flow that would end this wait could never come.
      if (this.session.connection.mailboxes.isFull) throw piledUp();
      await this.#changed.next();
    }
    if (this.room === 0) return;
    this.transmit(this.session.deliveries.nextTag(), payloadOf(response), undefined, response.length);
  }

  /** Has a response that waits check again whether it can be sent, or ever will. */
  review(): void {
    this.#changed.notify();
  }

  override roomGained(): void {
    this.review();
  }

  protected open(terminus: Terminus, request: AttachFrame): void {
    checkPaired(request);
    this.#pairs.set(this.name, this);
    this.answer(terminus, PAIRED);
  }

  protected creditChanged(): void {
    this.#changed.notify();
  }

  protected async available(): Promise<number> {
    return 0;
  }

  protected override close(): Promise<void> {
    if (this.#pairs.get(this.name) === this) this.#pairs.delete(this.name);
    this.#changed.notify();
    return super.close();
  }
}

function checkPaired({ properties }: AttachFrame): void {
  const paired = valueAt(properties, "paired");
  if (paired?.type === "boolean" && paired.value) return;
  throw new EndpointError("link", "invalid-field", "a link to /management needs the property paired = true");
}

function piledUp(): EndpointError {
  const problem = "requests have piled up while the client gave no credit or window for their responses";
  return new EndpointError("link", "resource-limit-exceeded", problem);
}

function payloadOf(bytes: Buffer): TransferPayload {
  const payload: TransferPayload = {
    length: bytes.length,
    copyTo: (to, at, offset, count) => at + bytes.copy(to, at, offset, offset + count),
    detach: () => payload,
  };
  return payload;
}
