import type { Clock } from "../platform/clock.ts";
import { Coalescer } from "../primitives/coalescer.ts";
import { Fifo } from "../primitives/fifo.ts";
import { GroupedFifo } from "../primitives/grouped-fifo.ts";
import type { Budget } from "./budget.ts";
import { type Share, TURN_BYTES } from "./share.ts";

/** How long readers may run before timers, the disk and the outboxes get the event loop back. */
const SLICE_MS = 1;
/**
 * However many light readers wait, a heavy one gets a turn this often. If it were more often, tiny messages would come
 * in faster than their acks are read.
 */
const MAX_HEAVY_WAIT_MS = 20;
/** A heavy reader behind this many others is reported as held, even if the budget has room. */
const CROWD = 16;

/** A connection's reader, as the scheduler sees it. */
export interface Contender {
  readonly share: Share;
  /** Handles one read's worth of frames, synchronously. */
  takeTurn(): void;
  /** Tells the reader that it waits because of other publishers, for its flow state. */
  held(): void;
}

/**
 * Hands out turns to read, one at a time. A connection that has lately published little is *light*: it goes first and
 * needs no budget, so overload slows neither acks nor quiet publishers. *Heavy* ones share what the budget allows,
 * round robin by bytes.
 */
export class ReadScheduler {
  readonly #clock: Clock;
  readonly #budget: Budget;
  readonly #runSoon: Coalescer;
  readonly #nextSlice: Coalescer;
  readonly #light = new Fifo<Contender>();
  /** Grouped by queue, so that one queue's publishers share a commit, and each of its consumers gets one write. */
  readonly #heavy = new GroupedFifo<Contender>();
  /** The line that each contender waits in. One that moves to the light line leaves a stale place in the heavy one. */
  readonly #lineOf = new Map<Contender, object>();
  #sliceEndMs: number | undefined;
  #heavyDueMs = 0;

  constructor(clock: Clock, budget: Budget) {
    this.#clock = clock;
    this.#budget = budget;
    this.#runSoon = Coalescer.untilTurnEnds(() => this.#runOne());
    this.#nextSlice = Coalescer.untilLoopTurns(clock, () => {
      this.#sliceEndMs = undefined;
      this.#runOne();
    });
    budget.onRoom(() => this.#runSoon.request());
  }

  /** Whether so many heavy readers wait that each must sit out a long round. */
  get isCrowded(): boolean {
    return this.#heavy.length >= CROWD;
  }

  /** Whether the contender whose turn it is may begin another message. */
  admits(share: Share): boolean {
    return share.isAssured || (!this.#budget.isSpent && (share.isBudgeted || this.#heavy.length === 0));
  }

  /** Puts a contender in line. One that already waits keeps its place, unless it no longer needs the budget. */
  request(contender: Contender, needsBudget: boolean): void {
    const line = needsBudget ? this.#heavy : this.#light;
    const current = this.#lineOf.get(contender);
    if (current === line || current === this.#light) return;
    if (needsBudget && (this.#budget.isSpent || this.isCrowded)) contender.held();
    if (needsBudget && line.length === 0) this.#heavyDueMs = this.#clock.nowMs() + MAX_HEAVY_WAIT_MS;
    this.#lineOf.set(contender, line);
    line.push(contender, contender.share.destination);
    this.#runSoon.request();
  }

  /** Runs one turn, and asks to be run again after the microtasks that this turn has queued. */
  #runOne(): void {
    const mayServeHeavy = this.#heavy.length > 0 && !this.#budget.isSpent;
    if (!mayServeHeavy && this.#heavy.length <= CROWD) for (const waiting of this.#heavy) this.#hold(waiting);
    if (!mayServeHeavy && this.#light.length === 0) return;
    this.#nextSlice.request();
    const nowMs = this.#clock.nowMs();
    this.#sliceEndMs ??= nowMs + SLICE_MS;
    if (nowMs >= this.#sliceEndMs) return;
    const isBudgeted = mayServeHeavy && (nowMs >= this.#heavyDueMs || this.#light.length === 0);
    const contender = isBudgeted ? this.#nextHeavy() : this.#light.shift();
    if (isBudgeted) this.#heavyDueMs = nowMs + MAX_HEAVY_WAIT_MS;
    if (contender) {
      this.#lineOf.delete(contender);
      contender.share.beginTurn(isBudgeted);
      contender.takeTurn();
      contender.share.endTurn();
    }
    this.#runSoon.request();
  }

  #nextHeavy(): Contender | undefined {
    for (let next = this.#heavy.shift(); next; next = this.#heavy.shift()) {
      if (this.#lineOf.get(next) !== this.#heavy) continue;
      if (this.#heavy.length === 0) next.share.debtBytes = 0;
      if (next.share.debtBytes < TURN_BYTES) return next;
      next.share.debtBytes -= TURN_BYTES;
      this.#heavy.push(next, next.share.destination);
    }
    return undefined;
  }

  #hold(contender: Contender): void {
    if (this.#lineOf.get(contender) === this.#heavy) contender.held();
  }
}
