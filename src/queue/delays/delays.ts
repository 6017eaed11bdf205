import { Coalescer } from "../../primitives/coalescer.ts";
import { Fifo } from "../../primitives/fifo.ts";
import { IdRanges } from "../../primitives/ids/id-ranges.ts";
import { IdSet } from "../../primitives/ids/id-set.ts";
import { Deadline } from "../../primitives/scheduling/deadline.ts";
import type { LeaderContext } from "../leader/context.ts";
import type { DeadLetterBuffer } from "../leader/dead-letter-buffer.ts";
import type { Backlog } from "../leader/ready/backlog.ts";
import { exceeds, type Length } from "../length-limit.ts";
import { hasStrictGroups } from "../rules.ts";
import type { Batch } from "../state/batch.ts";
import type { DelayMessages, Enqueue, ReleaseMessages } from "../state/commands.ts";
import { DELAYS, type DelaySection } from "./delay-section.ts";
import { DueReadAhead, READ_AHEAD_MS, READ_AHEAD_ROUND_MS } from "./read-ahead.ts";
import { dueAfter } from "./retry.ts";
import { Schedule } from "./schedule.ts";
import { Sorter, type SorterHost } from "./sorter.ts";

/** After so many looks at the schedule, or so many messages, the event loop gets a turn. */
const LOOKS_PER_TURN = 256;
const MESSAGES_PER_TURN = 10_000;
/** The wall clock may jump ahead, which no timer notices. */
const MAX_SLEEP_MS = 5000;
/** A delayed exchange releases no more while this many are on their way. The rest wait on disk, in order. */
const MAX_FORWARDING_COUNT = 10_000;

export interface DelayParts extends Omit<SorterHost, "replacing"> {
  readonly backlog: Backlog;
  readonly deadLetters: DeadLetterBuffer;
  /** Asks the dispatcher for a run. */
  dispatchSoon(): void;
}

/**
 * Keeps the messages that wait for a time, on a queue's leader: those with a time for their first delivery, and those
 * that wait for a retry. When one is due, it logs the release, and only then makes the message ready. With strict
 * groups a first delivery is ready at once, and its release is logged when its turn comes: see `MessageGroups`. In the
 * queue of a delayed exchange it logs nothing and sends the message on, the way that dead letters go.
 */
export class Delays implements Length {
  /**
   * Those that have been delivered before. An id is here from the moment of its requeue until it is ready again, so a
   * queue that must keep an order can hold back what follows it.
   */
  readonly retrying = new IdSet();
  /** The ranges of unreleased messages in the order in which they came due, until their groups have taken them in. */
  readonly dueOrder = new Fifo<{ from: number; readonly to: number }>();
  readonly #context: LeaderContext;
  readonly #parts: DelayParts;
  readonly #schedule: Schedule;
  readonly #sorter: Sorter;
  readonly #readAhead: DueReadAhead;
  /** They count as waiting, but are not in the schedule: a command about each is on its way through the log. */
  readonly #pending = new IdSet();
  readonly #stepSoon: Coalescer;
  readonly #nextStep: Deadline;
  /** Unreleased messages whose turn has come in the dispatch that is running. */
  readonly #inTurn = new IdSet();
  #writesInTurnCount = 0;
  #isStopped = false;

  constructor(context: LeaderContext, parts: DelayParts) {
    const step = (): void => this.#step();
    this.#context = context;
    this.#parts = parts;
    this.#schedule = new Schedule(context.state, { loaded: step, found: (...run) => this.#sortIfNeeded(...run) });
    this.#readAhead = new DueReadAhead(context.state, this.#schedule);
    this.#stepSoon = Coalescer.untilLoopTurns(context.clock, step);
    this.#nextStep = new Deadline(context.clock, step);
    this.#sorter = new Sorter(context, {
      ...parts,
      replacing: (id, batch, newId) => {
        this.#schedule.take(id, batch);
        this.#pending.add(newId);
      },
    });
    parts.backlog.delayed = this;
  }

  get count(): number {
    return this.#schedule.count + this.#pending.size;
  }

  get bodyBytes(): number {
    return this.#schedule.bodyBytes;
  }

  get isSorting(): boolean {
    return this.#sorter.isWriting;
  }

  /** Whether a ready message still waits in the state, and so may not be delivered yet. */
  isUnreleased(id: number): boolean {
    return this.#context.state.sections.get(DELAYS)?.waiting.has(id) ?? false;
  }

  /** Takes an unreleased message out of the dispatcher's hands, for `releaseInTurn`. Returns whether it takes more. */
  takeInTurn(id: number): boolean {
    this.#inTurn.add(id);
    return this.#inTurn.size < MESSAGES_PER_TURN;
  }

  /** Returns whether messages whose turn has come will be there for a later dispatch. */
  releaseInTurn(): boolean {
    if (this.#inTurn.size === 0) return this.#writesInTurnCount > 0;
    this.#writesInTurnCount++;
    this.release(this.#inTurn.takeAll(), () => this.#writesInTurnCount--);
    return true;
  }

  has(id: number): boolean {
    return this.#schedule.ids.has(id) || this.#pending.has(id);
  }

  /** When a waiting message, which is in `batch`, is due. */
  dueAtMsOf(id: number, batch: Batch): number {
    return this.#schedule.dueAtMsOf(id, batch);
  }

  /** For a new leader. */
  takeOver({ waiting, retryAtMs }: DelaySection): void {
    waiting.forEachRun(0, Number.POSITIVE_INFINITY, (from, to) => this.#schedule.add(from, to));
    retryAtMs.forEachRun(0, Number.POSITIVE_INFINITY, (from, to) => this.retrying.addRange(from, to));
    this.review();
  }

  /** Takes the waiting messages of a new batch. Returns the offsets of all its messages that are not to be ready. */
  addBatch(batch: Batch, { rejected }: Enqueue): IdRanges {
    const { firstId, endId } = batch;
    const offsets = IdSet.of(rejected);
    this.#context.state.sections.get(DELAYS)?.waiting.forEachRun(firstId, endId, (from, to) => {
      this.#schedule.addFrom(batch, from, to);
      this.#sorter.add(from, to);
      offsets.addRange(from - firstId, to - firstId);
    });
    this.review();
    return offsets.toRanges();
  }

  /** Takes a batch that the sorter has written. */
  addSorted(batch: Batch): void {
    const ids = this.#pending.take(new IdRanges([batch.firstId, batch.endId]));
    ids.forEachRange((from, to) => this.#schedule.addFrom(batch, from, to));
    this.review();
  }

  /** Makes messages that no node holds any more wait for their next delivery. */
  retry(ids: IdRanges, waitMs: number): void {
    this.retrying.addAll(ids);
    const dueAtMs = dueAfter(this.#context.clock.wallMs(), waitMs);
    this.#write({ kind: "delay", ids, dueAtMs }, (kept) =>
      kept.forEachRange((from, to) => this.#schedule.add(from, to)),
    );
  }

  /**
   * Releases a message, which is in `batch`, whatever its time. Call `release` with those for which it returns true.
   * It returns false for one about which a command is under way.
   */
  takeForRelease(id: number, batch: Batch): boolean {
    if (!this.#schedule.take(id, batch)) return false;
    this.#pending.add(id);
    this.#sorter.forget(id, id + 1);
    return true;
  }

  /** For messages that have left the schedule. `done` is called when their release is durable. */
  release(ids: IdRanges, done?: () => void): void {
    this.#write({ kind: "release", ids }, (kept) => {
      this.#handOn(kept);
      done?.();
    });
  }

  /** Gives up a message, which is in `batch`. The caller must see to its removal. */
  takeOut(id: number, batch: Batch): void {
    if (!this.#schedule.take(id, batch)) this.#pending.delete(id);
    this.retrying.delete(id);
    this.#sorter.forget(id, id + 1);
  }

  /** Gives up all its messages. The caller must see to their removal. */
  takeAll(): IdRanges {
    const ids = this.#schedule.takeAll();
    ids.addAll(this.#pending.takeAll());
    this.retrying.takeAll();
    this.#sorter.forget(0, Number.POSITIVE_INFINITY);
    return ids;
  }

  /** Paces the confirms of delayed messages, so that they come no faster than they can be sorted. */
  whenSorted(answer: () => void): void {
    this.#sorter.whenCaughtUp(answer);
  }

  /** For an operator, who knows messages by their ids. Returns false if some ids are changing right now. */
  keepIdsStable(): boolean {
    return this.#sorter.pause();
  }

  /** The rules may have changed, or released messages may have moved on. */
  review(): void {
    this.#stepSoon.request();
  }

  stop(): void {
    this.#isStopped = true;
    this.#nextStep.clear();
    this.#sorter.stop();
    this.#readAhead.stop();
  }

  get #forwards(): boolean {
    return this.#context.rules().delayedExchange !== undefined;
  }

  #step(): void {
    if (this.#isStopped) return;
    const schedule = this.#schedule;
    const { ownCount, keeper } = this.#parts.deadLetters;
    if (this.#forwards && (ownCount > MAX_FORWARDING_COUNT || keeper?.isFull)) return;
    const wallMs = this.#context.clock.wallMs();
    const due = new IdRanges();
    const leastCount = schedule.count - MAX_FORWARDING_COUNT;
    let isLoading = false;
    for (let looks = 0; looks < LOOKS_PER_TURN && schedule.count > leastCount && !isLoading; looks++) {
      if (schedule.nextDueAtMs > wallMs) break;
      isLoading = !schedule.takeDue(wallMs, due);
    }
    due.forEachRange((from, to) => this.#sorter.forget(from, to));
    if (!due.isEmpty) this.#endWait(due);
    if (isLoading) return;
    this.#dropSurplus();
    if (schedule.nextDueAtMs <= wallMs) this.review();
    else if (schedule.count > 0) this.#sleep(wallMs);
  }

  #endWait(due: IdRanges): void {
    // A new leader finds them due again, and so sends what is left in the order of its times.
    if (this.#forwards) this.#handOn(due);
    else if (hasStrictGroups(this.#context.rules())) this.#releaseRetries(due);
    else this.release(due);
  }

  /** The others are ready at once, unreleased. */
  #releaseRetries(due: IdRanges): void {
    const unreleased = IdSet.of(due).without(this.retrying);
    const retries = IdSet.of(due).without(IdSet.of(unreleased));
    due.forEachRange((from, to) => this.dueOrder.push({ from, to }));
    this.#handOn(unreleased);
    if (!retries.isEmpty) this.release(retries);
  }

  /** Until the next message is due, or until it is time to read ahead. */
  #sleep(wallMs: number): void {
    const waitMs = this.#schedule.nextDueAtMs - wallMs;
    if (waitMs > READ_AHEAD_MS) {
      this.#nextStep.setIn(Math.min(waitMs - READ_AHEAD_MS, MAX_SLEEP_MS));
    } else {
      this.#readAhead.request(wallMs);
      this.#nextStep.setIn(Math.min(waitMs, READ_AHEAD_ROUND_MS));
    }
  }

  /** A new leader goes on sorting what the last one left. Retries keep their ids. */
  #sortIfNeeded(batch: Batch, from: number, to: number): void {
    if (batch.facts?.enqueuedAtMs !== undefined || this.retrying.countIn(from, to) === to - from) return;
    const unsorted = IdSet.of(new IdRanges([from, to]));
    this.retrying.forEachRun(from, to, (runFrom, runTo) => unsorted.deleteRange(runFrom, runTo));
    unsorted.forEachRun(from, to, (runFrom, runTo) => this.#sorter.add(runFrom, runTo));
  }

  /** Ready messages make room first. The oldest waiting ones go only if the waiting alone exceed the length limit. */
  #dropSurplus(): void {
    const { limit } = this.#context.rules();
    const schedule = this.#schedule;
    if (limit.overflow !== "drop-head" || !exceeds(schedule, limit)) return;
    const ids = new IdRanges();
    for (let count = 0; count < MESSAGES_PER_TURN && exceeds(schedule, limit); count++) {
      const id = schedule.ids.lowest as number;
      const batch = schedule.batchOf(id);
      if (!batch) break;
      this.takeOut(id, batch);
      ids.add(id);
    }
    if (ids.isEmpty) return;
    this.#parts.deadLetters.take("maxlen", ids);
    this.review();
  }

  /** Calls back when the command is durable, with those of its ids that nobody has taken out meanwhile. */
  #write(command: DelayMessages | ReleaseMessages, written: (kept: IdRanges) => void): void {
    const { state, journal, behaviour } = this.#context;
    const done = (): void => {
      if (this.#isStopped) return;
      written(this.#pending.take(command.ids));
      this.review();
    };
    this.#pending.addAll(command.ids);
    if (behaviour.keepsTransientInMemory && !state.hasLogged) {
      journal.applyUnlogged(command, undefined);
      done();
    } else {
      journal.write(command, undefined, done);
    }
  }

  #handOn(ids: IdRanges): void {
    const { backlog, deadLetters, dispatchSoon } = this.#parts;
    if (this.#forwards) {
      deadLetters.take("expired", ids);
      return;
    }
    const undelivered = IdSet.of(ids).without(this.retrying);
    undelivered.forEachRange((from, to) => backlog.listOf(from).addUndelivered(from, to));
    this.retrying.take(ids).forEachRange((from, to) => backlog.listOf(from).add(from, to));
    dispatchSoon();
  }
}
