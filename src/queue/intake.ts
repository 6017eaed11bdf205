import { Credit, type CreditTerms } from "../flow/credit.ts";
import type { Cause, Holds } from "../flow/holds.ts";
import { assert } from "../platform/assert.ts";
import type { Clock } from "../platform/clock.ts";
import { type BatchShape, sizeAt } from "./batch.ts";
import type { Enqueue } from "./commands.ts";
import type { Dispatcher } from "./dispatcher.ts";
import { type IdRanges, NO_IDS } from "./id-ranges.ts";
import type { Journal } from "./journal.ts";
import { type Length, type LengthLimit, overflowOf } from "./length-limit.ts";
import type { Stamp } from "./senders.ts";
import type { QueueState } from "./state.ts";

/** A batch that a sender wants in the queue. */
export interface Offer {
  readonly stamp: Stamp;
  readonly bytes: Buffer;
  readonly shape: BatchShape;
  /** Whether it must survive a restart. */
  readonly isLogged: boolean;
  /** A classic queue has taken it, and returns the sender's credit ahead of the answer. */
  handled(): void;
  /** It is as safe as it will get, except for the messages at the offsets in `rejected`. */
  answered(rejected: IdRanges): void;
}

export interface IntakeOptions {
  readonly state: QueueState;
  readonly journal: Journal;
  readonly clock: Clock;
  readonly limit: LengthLimit;
  /** A classic queue's credit with the log. A quorum queue has none: its senders count their pending commands. */
  readonly logCredit: CreditTerms | undefined;
  readonly holds: Holds;
}

const HELD_BY_LOG: Cause = { gate: "credit", account: "the log" };

/** A leader's way in: numbers messages, keeps out repeats and what exceeds the length limit, and writes the rest. */
export class Intake {
  readonly #options: IntakeOptions;
  readonly #dispatcher: Dispatcher;
  readonly #logCredit: Credit | undefined;
  readonly #lastTaken = new Map<string, Stamp>();
  /** Accepted by a quorum queue and not yet applied. */
  readonly #coming = { count: 0, bodyBytes: 0 };
  #nextId: number;

  constructor(options: IntakeOptions, dispatcher: Dispatcher) {
    this.#options = options;
    this.#dispatcher = dispatcher;
    this.#logCredit = options.logCredit && new Credit(options.logCredit);
    // An id under the horizon would be flagged as redelivered by the next leader.
    this.#nextId = Math.max(options.state.nextId, options.state.horizon);
  }

  /** The ready messages, with those that are on their way to be. */
  get length(): Length {
    const { ready } = this.#dispatcher;
    return { count: ready.count + this.#coming.count, bodyBytes: ready.bodyBytes + this.#coming.bodyBytes };
  }

  take(offer: Offer): void {
    const { state, journal, clock } = this.#options;
    const { stamp, shape } = offer;
    if (this.isRepeat(stamp)) {
      journal.afterWrites(() => offer.answered(state.senders.rejected(stamp, stamp.sequence)));
      return;
    }
    this.#lastTaken.set(stamp.member, stamp);
    const rejected = this.#overflowOf(offer);
    const timeMs = Math.floor(clock.wallMs());
    const command: Enqueue = { kind: "enqueue", stamp, firstId: this.#nextId, shape, timeMs, rejected };
    const bytes = rejected.count < shape.count ? offer.bytes : undefined;
    if (bytes) this.#nextId += shape.count;
    if (this.#logCredit) this.#takeClassic(offer, command, bytes, this.#logCredit);
    else this.#takeQuorum(offer, command, bytes);
  }

  protected isRepeat(stamp: Stamp): boolean {
    const taken = this.#lastTaken.get(stamp.member);
    const last = taken?.boot === stamp.boot ? taken.sequence : this.#options.state.senders.lastSequence(stamp);
    assert(stamp.sequence <= Math.max(last + 1, stamp.answeredBelow), "a sender's commands come without a gap");
    return stamp.sequence <= last;
  }

  #takeQuorum(offer: Offer, command: Enqueue, bytes: Buffer | undefined): void {
    const accepted = acceptedOf(command);
    this.#coming.count += accepted.count;
    this.#coming.bodyBytes += accepted.bodyBytes;
    this.#options.journal.write(command, bytes, () => {
      this.#coming.count -= accepted.count;
      this.#coming.bodyBytes -= accepted.bodyBytes;
      offer.answered(command.rejected);
    });
  }

  #takeClassic(offer: Offer, command: Enqueue, bytes: Buffer | undefined, credit: Credit): void {
    const { journal, holds } = this.#options;
    const { isLogged } = offer;
    if (!isLogged) journal.applyUnlogged(command, bytes);
    if (!isLogged && !journal.isSpilling) {
      offer.answered(command.rejected);
      return;
    }
    const written = (): void => {
      credit.handled(offer.shape.count);
      credit.grant();
      if (!credit.isSpent) holds.set(undefined);
      offer.answered(command.rejected);
    };
    if (isLogged) journal.write(command, bytes, written);
    else journal.afterWrites(written);
    credit.spend(offer.shape.count);
    if (credit.isSpent) holds.set(HELD_BY_LOG);
    else offer.handled();
  }

  #overflowOf({ bytes, shape }: Offer): IdRanges {
    const { limit } = this.#options;
    if (limit.overflow === "drop-head") return NO_IDS;
    return overflowOf(shape, this.length, this.#dispatcher.consumers.room(bytes.length / shape.count), limit);
  }
}

function acceptedOf({ shape: { count, sizes }, rejected }: Enqueue): Length {
  let bodyBytes = typeof sizes === "number" ? count * sizes : sizes.reduce((sum, size) => sum + size, 0);
  rejected.forEachId((offset) => {
    bodyBytes -= sizeAt(sizes, offset);
  });
  return { count: count - rejected.count, bodyBytes };
}
