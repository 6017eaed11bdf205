import { Credit, type CreditTerms } from "../flow/credit.ts";
import type { Cause, Holds } from "../flow/holds.ts";
import { assert } from "../platform/assert.ts";
import type { Backlog } from "./backlog.ts";
import { type BatchShape, sizeAt } from "./batch.ts";
import type { Enqueue } from "./commands.ts";
import type { Audience } from "./consumers.ts";
import { type IdRanges, NO_IDS } from "./id-ranges.ts";
import { type Length, overflowOf } from "./length-limit.ts";
import { firstIdOf } from "./level.ts";
import type { Stamp } from "./senders.ts";
import type { Tenure } from "./tenure.ts";

/** A batch that a sender wants in the queue. */
export interface Offer {
  readonly stamp: Stamp;
  readonly bytes: Buffer;
  readonly shape: BatchShape;
  readonly priority: number;
  /** Whether it must survive a restart. */
  readonly isLogged: boolean;
  /** A classic queue has taken it, and returns the sender's credit ahead of the answer. */
  handled(): void;
  /** It is as safe as it will get, except for the messages at the offsets in `rejected`. */
  answered(rejected: IdRanges): void;
}

export interface IntakeOptions extends Tenure {
  /** A classic queue's credit with the log. A quorum queue has none: its senders count their pending commands. */
  readonly logCredit: CreditTerms;
  readonly holds: Holds;
}

const HELD_BY_LOG: Cause = { gate: "credit", account: "the log" };

/** A leader's way in: numbers messages, keeps out repeats and what exceeds the length limit, and writes the rest. */
export class Intake {
  readonly #options: IntakeOptions;
  readonly #backlog: Backlog;
  readonly #audience: Audience;
  readonly #logCredit: Credit | undefined;
  readonly #lastTaken = new Map<string, Stamp>();
  /** Accepted by a quorum queue and not yet applied. */
  readonly #coming = { count: 0, bodyBytes: 0 };
  /** By priority. */
  readonly #nextIds = new Map<number, number>();

  constructor(options: IntakeOptions, backlog: Backlog, audience: Audience) {
    this.#options = options;
    this.#backlog = backlog;
    this.#audience = audience;
    this.#logCredit = options.isClassic ? new Credit(options.logCredit) : undefined;
    // An id under the horizon would be flagged as redelivered by the next leader.
    for (const [priority, { nextId, horizon }] of options.state.levels) {
      this.#nextIds.set(priority, Math.max(nextId, horizon));
    }
  }

  /** The ready messages, with those that are on their way to be. */
  get length(): Length {
    const ready = this.#backlog;
    return { count: ready.count + this.#coming.count, bodyBytes: ready.bodyBytes + this.#coming.bodyBytes };
  }

  take(offer: Offer): void {
    const { state, journal, clock } = this.#options;
    const { stamp, shape, priority } = offer;
    if (this.isRepeat(stamp)) {
      journal.afterWrites(() => offer.answered(state.senders.rejected(stamp, stamp.sequence)));
      return;
    }
    this.#lastTaken.set(stamp.member, stamp);
    const rejected = this.#overflowOf(offer);
    const timeMs = Math.floor(clock.wallMs());
    const { limit, deadLetter } = this.#options.rules();
    const keepsRejected = limit.overflow === "reject-publish-dlx" && deadLetter !== undefined;
    const firstId = this.#nextIds.get(priority) ?? firstIdOf(priority);
    const command: Enqueue = { kind: "enqueue", stamp, firstId, shape, timeMs, rejected, keepsRejected };
    const bytes = keepsRejected || rejected.count < shape.count ? offer.bytes : undefined;
    if (bytes) this.#nextIds.set(priority, firstId + shape.count);
    if (this.#logCredit) this.#takeClassic(offer, command, bytes, this.#logCredit);
    else this.#takeQuorum(offer, command, bytes);
  }

  /** Not private, so that the simulation can plant a fault here. */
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
    const { limit } = this.#options.rules();
    if (limit.overflow === "drop-head") return NO_IDS;
    return overflowOf(shape, this.length, this.#audience.room(bytes.length / shape.count), limit);
  }
}

function acceptedOf({ shape: { count, sizes }, rejected }: Enqueue): Length {
  let bodyBytes = typeof sizes === "number" ? count * sizes : sizes.reduce((sum, size) => sum + size, 0);
  rejected.forEachId((offset) => {
    bodyBytes -= sizeAt(sizes, offset);
  });
  return { count: count - rejected.count, bodyBytes };
}
