import { Credit, type CreditTerms } from "../../flow/credit.ts";
import type { Cause, Holds } from "../../flow/holds.ts";
import { assert } from "../../platform/assert.ts";
import { type IdRanges, NO_IDS } from "../../primitives/ids/id-ranges.ts";
import type { Lazy } from "../../primitives/lazy.ts";
import type { Deduplicator } from "../deduplication/deduplicator.ts";
import { hasDueTimes } from "../delays/delay-section.ts";
import { type Length, limitBeside, overflowOf, withOvertakers } from "../length-limit.ts";
import type { Offer } from "../requests.ts";
import { sumOf } from "../state/batch.ts";
import type { Enqueue } from "../state/commands.ts";
import { firstIdOf } from "../state/priorities.ts";
import type { Stamp } from "../state/senders.ts";
import type { LeaderContext } from "./context.ts";
import type { DeadLetterBuffer } from "./dead-letter-buffer.ts";
import type { Dispatcher } from "./dispatcher.ts";
import type { Backlog } from "./ready/backlog.ts";

export interface IntakeOptions extends LeaderContext {
  /** A classic queue's credit with the log. A quorum queue has none: its senders count their pending commands. */
  readonly logCredit: CreditTerms;
  readonly holds: Holds;
}

/** `room` says how many messages would be delivered at once, and so take no room under a length limit. */
type Outlet = Pick<Dispatcher, "room" | "request">;

const HELD_BY_LOG: Cause = { gate: "credit", account: "the log" };
const HELD_BY_DEAD_LETTERS: Cause = { gate: "credit", account: "its dead letters" };
/**
 * While a queue's own dead letters are backed up, it withholds its answers. For a batch of another queue's dead letters
 * it does so only this long: two queues that are each other's target would otherwise wait for each other for ever.
 */
const DEAD_LETTER_DELAY_MS = 1000;

/**
 * A leader's way in: gives messages their ids, keeps out repeated batches and what exceeds the length limit, and logs
 * the rest.
 */
export class Intake {
  /** Set once the queue has had a delayed message. It may hold back the answer to a batch that has some. */
  paceDelayed: ((answer: () => void) => void) | undefined;
  readonly #options: IntakeOptions;
  readonly #backlog: Backlog;
  readonly #outlet: Outlet;
  readonly #deadLetters: DeadLetterBuffer;
  readonly #deduplicator: Lazy<Deduplicator>;
  readonly #logCredit: Credit | undefined;
  readonly #lastTaken = new Map<string, Stamp>();
  /** The messages that a quorum queue has accepted and not yet applied. */
  readonly #coming = { count: 0, bodyBytes: 0 };
  /** The answers that wait until the queue's dead letters have moved on. Their senders' gates close meanwhile. */
  #withheld: (() => void)[] = [];
  /** The id for the next message of each level. It is ahead of the state's while enqueues are uncommitted. */
  readonly #nextIds = new Map<number, number>();

  constructor(
    options: IntakeOptions,
    backlog: Backlog,
    outlet: Outlet,
    deadLetters: DeadLetterBuffer,
    deduplicator: Lazy<Deduplicator>,
  ) {
    this.#deduplicator = deduplicator;
    this.#options = options;
    this.#backlog = backlog;
    this.#outlet = outlet;
    this.#deadLetters = deadLetters;
    this.#logCredit = options.behaviour.gate === "credit" ? new Credit(options.logCredit) : undefined;
    // New ids begin at the horizon at least, since the next leader would flag any below it as redelivered.
    for (const [level, { nextId, horizon }] of options.state.levels) {
      this.#nextIds.set(level, Math.max(nextId, horizon));
    }
  }

  /** The ready messages, with those that are on their way to be. */
  get length(): Length {
    const ready = this.#backlog;
    return { count: ready.count + this.#coming.count, bodyBytes: ready.bodyBytes + this.#coming.bodyBytes };
  }

  take(given: Offer): void {
    const { state, journal, clock } = this.#options;
    const { stamp, level } = given;
    if (this.isRepeat(stamp)) {
      journal.afterWrites(() => given.answered(state.senders.rejected(stamp, stamp.sequence)));
      return;
    }
    this.#lastTaken.set(stamp.member, stamp);
    const screened =
      given.shape.facts?.deduplicationKey === undefined ? undefined : this.#deduplicator.get().screen(given);
    const offer = screened ?? given;
    const { shape, transient } = offer;
    const enqueuedAtMs = Math.floor(clock.wallMs());
    const { limit, deadLetter } = this.#options.rules();
    const keepsRejected = limit.overflow === "reject-publish-dlx" && deadLetter !== undefined && !offer.isMoved;
    const overflow = this.#overflowOf(offer);
    const rejected = offer.isDeadLetter && !keepsRejected ? withOvertakers(overflow, shape, limit) : overflow;
    const firstId = this.#nextIds.get(level) ?? firstIdOf(level);
    const command: Enqueue = {
      kind: "enqueue",
      stamp,
      firstId,
      shape,
      enqueuedAtMs,
      transient,
      rejected,
      keepsRejected,
      keys: screened?.admit(firstId, rejected),
    };
    const bytes = shape.count > (keepsRejected ? 0 : rejected.count) ? offer.bytes : undefined;
    if (bytes) this.#nextIds.set(level, firstId + shape.count);
    if (this.#logCredit) this.#takeClassic(offer, command, bytes, this.#logCredit);
    else this.#takeQuorum(offer, command, bytes);
  }

  /** Returns the first of `count` ids for a batch that the leader writes itself, and must write at once. */
  allocateIds(level: number, count: number): number {
    const firstId = this.#nextIds.get(level) ?? firstIdOf(level);
    this.#nextIds.set(level, firstId + count);
    return firstId;
  }

  /** The state has applied an enqueue. That may be long before it is reported as done. */
  applied(command: Enqueue): void {
    if (!this.#logCredit) this.#countComing(command, -1);
  }

  /** The queue's dead letters may have moved on. */
  relieved(): void {
    if (this.#withheld.length === 0 || this.#deadLetters.isBackedUp) return;
    const answers = this.#withheld;
    this.#withheld = [];
    this.#reviewHold();
    for (const answer of answers) answer();
  }

  /** Not private, so that the simulation can plant a fault here. */
  protected isRepeat(stamp: Stamp): boolean {
    const taken = this.#lastTaken.get(stamp.member);
    const last = taken?.boot === stamp.boot ? taken.sequence : this.#options.state.senders.lastSequence(stamp);
    assert(stamp.sequence <= Math.max(last + 1, stamp.answeredBelow), "a sender's commands come without a gap");
    return stamp.sequence <= last;
  }

  #takeQuorum(offer: Offer, command: Enqueue, bytes: Buffer | undefined): void {
    this.#countComing(command, 1);
    this.#options.journal.write(command, bytes, () => this.#answer(offer, command));
  }

  #takeClassic(offer: Offer, command: Enqueue, bytes: Buffer | undefined, credit: Credit): void {
    const { journal } = this.#options;
    const isLogged = offer.transient.count < offer.shape.count;
    if (!isLogged) journal.applyUnlogged(command, bytes);
    if (!isLogged && !journal.isSpilling) {
      this.#answer(offer, command);
      return;
    }
    // A classic queue delivers before the sync, but not a message with a deduplication key. A crash could lose that key,
    // and the publisher's repeat would reach the consumer as a new message.
    const horizon = command.keys?.added.length ? this.#backlog.listOf(command.firstId).horizon : undefined;
    horizon?.withhold(command.firstId);
    const written = (): void => {
      if (horizon) {
        horizon.endWithholding();
        this.#outlet.request();
      }
      credit.handled(offer.shape.count);
      credit.grant();
      this.#reviewHold();
      this.#answer(offer, command);
    };
    if (isLogged) journal.write(command, bytes, written);
    else journal.afterWrites(written);
    credit.spend(offer.shape.count);
    if (credit.isSpent) this.#reviewHold();
    else if (!this.#deadLetters.isBackedUp) offer.handled();
  }

  #answer(offer: Offer, command: Enqueue): void {
    if (this.paceDelayed && hasDueTimes(command)) this.paceDelayed(() => this.#answerUnlessBackedUp(offer, command));
    else this.#answerUnlessBackedUp(offer, command);
  }

  #answerUnlessBackedUp(offer: Offer, { rejected }: Enqueue): void {
    if (!this.#deadLetters.isBackedUp) offer.answered(rejected);
    else if (offer.isDeadLetter) this.#options.clock.after(DEAD_LETTER_DELAY_MS, () => offer.answered(rejected));
    else {
      this.#withheld.push(() => offer.answered(rejected));
      this.#reviewHold();
    }
  }

  #reviewHold(): void {
    const cause = this.#logCredit?.isSpent ? HELD_BY_LOG : undefined;
    this.#options.holds.set(this.#withheld.length > 0 ? HELD_BY_DEAD_LETTERS : cause);
  }

  #countComing({ shape: { count, sizes }, rejected }: Enqueue, sign: 1 | -1): void {
    let bodyBytes = sumOf(sizes, 0, count);
    rejected.forEachRange((from, to) => {
      bodyBytes -= sumOf(sizes, from, to);
    });
    this.#coming.count += sign * (count - rejected.count);
    this.#coming.bodyBytes += sign * bodyBytes;
  }

  #overflowOf({ bytes, shape, isMoved }: Offer): IdRanges {
    const { limit } = this.#options.rules();
    if ((limit.overflow === "drop-head" && !isMoved) || shape.count === 0) return NO_IDS;
    const consumerRoom = hasDueTimes({ shape }) ? 0 : this.#outlet.room(bytes.length / shape.count);
    return overflowOf(shape, this.length, consumerRoom, limitBeside(this.#backlog.delayed, limit));
  }
}
