import { AmqpError } from "../amqp/errors.ts";
import type { Receipts } from "../broker/lanes.ts";
import type { Parcel } from "../broker/parcel.ts";
import type { Publication } from "../broker/publication.ts";
import type { Verdict } from "../queue/attachment.ts";
import type { IdRanges } from "../queue/id-ranges.ts";
import type { Session } from "./session.ts";
import { type Unacked, unknownTag } from "./unacked.ts";

/** For all the open transactions of one connection. */
const MIN_STAGED_LIMIT_BYTES = 256 * 1024 * 1024;
const MESSAGE_OVERHEAD_BYTES = 512;

/** What a channel in transaction mode has published and acknowledged since its last commit or rollback. */
export class Transaction implements Receipts {
  /** Whether a queue has refused a message of the commit that is under way. */
  isPartial = false;
  readonly #session: Session;
  readonly #unacked: Unacked;
  #messages: Publication[] = [];
  #stagedBytes = 0;
  /** By tag. */
  readonly #verdicts = new Map<number, Verdict>();
  /** A `multiple` has covered every tag up to this one. */
  #coveredTag = 0;

  constructor(session: Session, unacked: Unacked) {
    this.#session = session;
    this.#unacked = unacked;
  }

  /** `message` is the transaction's own from now on. */
  stage(message: Publication): void {
    const session = this.#session;
    const sizeBytes = message.sizeBytes + MESSAGE_OVERHEAD_BYTES;
    const limitBytes = Math.max(MIN_STAGED_LIMIT_BYTES, 2 * session.bodies.maxMessageBytes);
    if (session.stagedBytes + sizeBytes > limitBytes) {
      throw new AmqpError("PRECONDITION_FAILED", `the open transactions of this connection exceed ${limitBytes} bytes`);
    }
    this.#messages.push(message);
    this.#stagedBytes += sizeBytes;
    session.stagedBytes += sizeBytes;
  }

  resolve(tag: number, multiple: boolean, verdict: Verdict): void {
    if (this.#verdicts.has(tag)) throw unknownTag(tag);
    for (const covered of this.#unacked.tags(tag, multiple, this.#coveredTag)) {
      if (!this.#verdicts.has(covered)) this.#verdicts.set(covered, verdict);
      if (multiple) this.#coveredTag = covered;
    }
  }

  /** Ends the transaction, and answers what it held. */
  take(): { messages: Publication[]; verdicts: [tag: number, Verdict][] } {
    const taken = { messages: this.#messages, verdicts: [...this.#verdicts] };
    this.#session.stagedBytes -= this.#stagedBytes;
    this.#stagedBytes = 0;
    this.#messages = [];
    this.#verdicts.clear();
    this.#coveredTag = 0;
    return taken;
  }

  expect(): number {
    return 0;
  }

  opened(): void {}

  answered(_: Parcel, rejectedOffsets: IdRanges): void {
    this.isPartial ||= !rejectedOffsets.isEmpty;
  }
}
