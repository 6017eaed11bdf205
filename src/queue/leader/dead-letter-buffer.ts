import { Coalescer } from "../../primitives/coalescer.ts";
import { Fifo } from "../../primitives/fifo.ts";
import { IdRanges } from "../../primitives/ids/id-ranges.ts";
import { IdSet } from "../../primitives/ids/id-set.ts";
import type { RangeMap } from "../../primitives/ids/range-map.ts";
import { Deadline } from "../../primitives/scheduling/deadline.ts";
import { sum } from "../../primitives/sum.ts";
import type { MessageView } from "../message/layout.ts";
import { DEATHS, type DeadLetterRoute, type Death, hasStrictGroups } from "../rules.ts";
import type { Mark } from "../state/commands.ts";
import { CAUSE_OF_MARK } from "../state/state.ts";
import type { LeaderContext } from "./context.ts";
import { Cursor } from "./cursor.ts";
import type { DeletionRule } from "./lifetime.ts";
import type { SettlementBuffer } from "./settlement-buffer.ts";

/** Dead letters leave in rounds of this size, one round at a time. */
const ROUND_BYTES = 256 * 1024;
const FIRST_RETRY_MS = 50;
const LAST_RETRY_MS = 1000;
const ROUTE_CHECK_MS = 1000;
/** A purge also removes the dead letters of a round that has been unanswered for this long. */
const STUCK_MS = 500;
/** The queue's publishers are held while more dead letters than this cannot leave, or not as fast as they come. */
const MAX_WAITING_COUNT = 100_000;
const MAX_WAITING_BYTES = 32 * 1024 * 1024;

const MARK_OF: Readonly<Record<Death, Mark>> = {
  rejected: "reject",
  expired: "expire",
  maxlen: "overflow",
  delivery_limit: "exhaust",
};

/** How far a dead letter with several targets has come. */
export interface Fanout {
  /** Every target is told the same time of death, so that they can share one body. */
  readonly wallSeconds: number;
  /** The ids of the queues that need not get it again. */
  readonly reached: Set<number>;
}

/** A target that is full or has no leader, or that earlier messages still wait for. */
export interface Refusal {
  readonly queue: string;
  /** The message is over the target's length limit all by itself. */
  readonly isTooLarge: boolean;
}

/** Takes over the messages that a target refuses, so that they hold up none for other targets. */
export interface RefusalKeeper {
  /** Those that it has. */
  readonly ids: RangeMap;
  readonly isFull: boolean;
  hasAnyFor(queue: string): boolean;
  keep(id: number, refusal: Refusal): void;
  /** As for the buffer itself. */
  purge(): number;
  stop(): void;
}

/** A dead letter during one round. */
export interface DeadLetter {
  readonly id: number;
  readonly death: Death;
  fanout: Fanout | undefined;
  /** Only with a `RefusalKeeper`. These targets then count as reached. */
  refusals?: Refusal[];
  /**
   * `unfinished`: the round had no room for all its targets. `refused`: a target is full or has no leader. `unrouted`:
   * it has no target.
   */
  outcome: "forwarded" | "unfinished" | "refused" | "unrouted";
}

/** Takes a queue's dead letters to where its rules send them. */
export interface DeadLetterSink {
  /** Changes whenever a message might find another route. */
  readonly routesVersion: number;
  /** What to wait for before a round may begin, if anything. The wait may end early once `isWanted` is false. */
  obstacle(isWanted: () => boolean): Promise<unknown> | undefined;
  /** Copies what it needs of `message`. Returns whether the round has room for another letter. */
  offer(route: DeadLetterRoute, letter: DeadLetter, message: MessageView, keeper: RefusalKeeper | undefined): boolean;
  /** Ends the round, and resolves when each letter's `outcome` is final. */
  finishRound(): Promise<void>;
  /** A sink that sends each letter to this queue, whatever the routes say. */
  onlyFor(queue: string): DeadLetterSink;
  /** For the metrics, as are the next three. */
  tally(death: Death, count: number, route: DeadLetterRoute | undefined): void;
  settled(forwardedCount: number, droppedCount: number): void;
  droppedDuplicates(count: number): void;
  queueDeletedItself(rule: DeletionRule, messageCount: number): void;
}

interface Run {
  readonly death: Death;
  from: number;
  to: number;
  /** Set only for a run of one message, which has reached some of its targets. */
  readonly fanout?: Fanout | undefined;
}

/**
 * Takes the messages that a rule removes, and drops them or sends them on as dead letters. A dead letter stays in its
 * queue's state until the next queue has it, so a crash repeats it and never loses it.
 */
export class DeadLetterBuffer {
  /** Set for a delayed exchange. */
  keeper: RefusalKeeper | undefined;
  /** The dead letters that are still here. */
  readonly #ids = new IdSet();
  readonly #context: LeaderContext;
  readonly #settlements: Pick<SettlementBuffer, "add" | "modified">;
  readonly #deadLetterSink: DeadLetterSink;
  readonly #relieved: () => void;
  readonly #cursor = new Cursor();
  readonly #stepSoon: Coalescer = Coalescer.untilTurnEnds(() => this.#step());
  readonly #retry: Deadline;
  readonly #routeCheck: Deadline;
  readonly #runs = new Fifo<Run>();
  /** The runs that the last round did not finish, in reverse order. They go before `#runs`. */
  #again: Run[] = [];
  #unrouted: Run[] = [];
  #unroutedCount = 0;
  /** How many of the dead letters a length limit has pushed out. */
  #surplusCount = 0;
  #round: { readonly sinceMs: number; letters: readonly DeadLetter[] } | undefined;
  /** The wait before the next round. Above 0 while a target refuses. */
  #retryMs = 0;
  #triedVersion = 0;
  #isBusy = false;
  #isStopped = false;

  /** `relieved` is called when `isBackedUp` may have ended. */
  constructor(
    context: LeaderContext,
    settlements: Pick<SettlementBuffer, "add" | "modified">,
    deadLetterSink: DeadLetterSink,
    relieved: () => void,
  ) {
    this.#context = context;
    this.#settlements = settlements;
    this.#deadLetterSink = deadLetterSink;
    this.#relieved = relieved;
    this.#retry = new Deadline(context.clock, this.#goOn);
    this.#routeCheck = new Deadline(context.clock, () => this.#checkRoutes());
  }

  get count(): number {
    return this.#ids.size + (this.keeper?.ids.size ?? 0);
  }

  /** Without those that its keeper has. */
  get ownCount(): number {
    return this.#ids.size;
  }

  has(id: number): boolean {
    return this.#ids.has(id) || (this.keeper?.ids.get(id) ?? 0) > 0;
  }

  /**
   * Whether the queue's publishers must wait. Expired and rejected messages count only while a target refuses them, or
   * two queues that are each other's target could wait for each other.
   */
  get isBackedUp(): boolean {
    const waitingCount = this.#retryMs > 0 ? this.count : this.#unroutedCount + this.#surplusCount;
    if (waitingCount === 0) return false;
    const { count, bodyBytes } = this.#context.state;
    return waitingCount > MAX_WAITING_COUNT || waitingCount * bodyBytes > MAX_WAITING_BYTES * count;
  }

  /** For messages that are neither ready nor held. */
  take(death: Death, ids: IdRanges): void {
    if (ids.isEmpty) return;
    const rules = this.#context.rules();
    const needsMark = death === "rejected" || hasStrictGroups(rules);
    if (rules.deadLetter && needsMark) this.#settlements.add(MARK_OF[death], ids);
    this.#dispose(death, ids);
  }

  /** Takes the messages in a range that the state has marked as waiting to be dead-lettered. */
  takeMarked(from: number, to: number): void {
    this.#context.state.awaitingDeadLetter.forEachRun(from, to, (runFrom, runTo, cause) => {
      const ids = new IdRanges([runFrom, runTo]);
      const death = DEATHS.find((candidate) => CAUSE_OF_MARK[MARK_OF[candidate]] === cause) as Death;
      // The leader that logged the mark has counted it in the metrics, unless the mark came with the message's batch.
      if (death === "maxlen") this.#dispose(death, ids);
      else this.#queueUp(death, ids);
    });
  }

  #dispose(death: Death, ids: IdRanges): void {
    const route = this.#context.rules().deadLetter;
    this.#deadLetterSink.tally(death, ids.count, route);
    if (route) this.#queueUp(death, ids);
    else this.#settlements.add("remove", ids);
  }

  #queueUp(death: Death, ids: IdRanges): void {
    this.#ids.addAll(ids);
    this.#countSurplus(death, ids.count);
    ids.forEachRange((from, to) => {
      const last = this.#runs.last;
      if (last?.to === from && last.death === death && !last.fanout) last.to = to;
      else this.#runs.push({ death, from, to });
    });
    this.#stepSoon.request();
  }

  /** Removes the dead letters that cannot leave, and returns their count. Those that are merely on their way go on. */
  purge(): number {
    const round = this.#round;
    const runs = this.#unrouted;
    this.#unrouted = [];
    this.#unroutedCount = 0;
    if (this.#retryMs > 0 || (round && this.#context.clock.nowMs() - round.sinceMs > STUCK_MS)) {
      for (const letter of round?.letters ?? []) append(runs, letter);
      if (round) round.letters = [];
      for (let run = this.#shiftRun(); run; run = this.#shiftRun()) runs.push(run);
      this.#retryMs = 0;
    }
    return this.#remove(runs) + (this.keeper?.purge() ?? 0);
  }

  stop(): void {
    this.keeper?.stop();
    this.#isStopped = true;
    this.#retry.clear();
    this.#routeCheck.clear();
  }

  get #firstRun(): Run | undefined {
    return this.#again.at(-1) ?? this.#runs.first;
  }

  #shiftRun(): Run | undefined {
    return this.#again.pop() ?? this.#runs.shift();
  }

  readonly #goOn = (): void => {
    this.#isBusy = false;
    this.#step();
  };

  #step(): void {
    if (this.#isBusy || this.#isStopped) return;
    const route = this.#context.rules().deadLetter;
    if (!route) this.#dropAll();
    const id = this.#firstRun?.from;
    if (id === undefined || !route) return;
    const level = this.#context.state.levelOf(id);
    const obstacle = this.#deadLetterSink.obstacle(() => !this.#isStopped);
    this.#isBusy = true;
    if (obstacle) void obstacle.then(this.#goOn);
    else if (level.find(id)?.body.bytes) this.#beginRound(route);
    else level.loadBodies(id, this.#goOn);
  }

  #beginRound(route: DeadLetterRoute): void {
    const { state, clock } = this.#context;
    const letters: DeadLetter[] = [];
    const round = { sinceMs: clock.nowMs(), letters };
    if (this.#unrouted.length === 0) this.#triedVersion = this.#deadLetterSink.routesVersion;
    for (let run = this.#firstRun, bytes = 0; run && bytes < ROUND_BYTES; run = this.#firstRun) {
      const { death, from: id, fanout } = run;
      const batch = state.levelOf(id).find(id);
      if (!batch?.body.bytes) break;
      if (++run.from === run.to) this.#shiftRun();
      const letter: DeadLetter = { id, death, fanout, outcome: "forwarded" };
      const message = this.#settlements.modified(id, this.#cursor.seek(batch, id));
      letters.push(letter);
      bytes += message.end - message.start;
      if (!this.#deadLetterSink.offer(route, letter, message, this.keeper)) break;
    }
    this.#cursor.rest();
    this.#round = round;
    void this.#deadLetterSink.finishRound().then(() => this.#isStopped || this.#endRound(route, round.letters));
  }

  #endRound({ waitsForRoute }: DeadLetterRoute, letters: readonly DeadLetter[]): void {
    const [done, again]: [Run[], Run[]] = [[], []];
    const counts = { forwarded: 0, unfinished: 0, refused: 0, unrouted: 0 };
    const hadUnrouted = this.#unrouted.length > 0;
    for (const letter of letters) {
      const { outcome } = letter;
      counts[outcome]++;
      for (const refusal of letter.refusals ?? []) this.keeper?.keep(letter.id, refusal);
      if (outcome === "unrouted") append(waitsForRoute ? this.#unrouted : done, letter);
      else append(outcome === "forwarded" ? done : again, letter);
    }
    if (waitsForRoute) this.#unroutedCount += counts.unrouted;
    // Only the first unrouted letter starts the timer, or a stream of them would put the check off for ever.
    if (!hadUnrouted && this.#unrouted.length > 0) this.#routeCheck.setIn(ROUTE_CHECK_MS);
    this.#round = undefined;
    this.#again = this.#again.concat(again.reverse());
    const retryMs = counts.forwarded > 0 ? FIRST_RETRY_MS : Math.max(FIRST_RETRY_MS, 2 * this.#retryMs);
    this.#retryMs = counts.refused === 0 ? 0 : Math.min(retryMs, LAST_RETRY_MS);
    this.#deadLetterSink.settled(counts.forwarded, waitsForRoute ? 0 : counts.unrouted);
    this.#remove(done);
    // The next round waits for the event loop. With transient queues at both ends, rounds would otherwise starve all
    // else.
    if (this.#retryMs > 0) this.#retry.setIn(this.#retryMs);
    else this.#context.clock.soon(this.#goOn);
  }

  /** Drops the dead letters that wait, since the queue no longer has a dead-letter exchange. */
  #dropAll(): void {
    const runs: Run[] = [];
    for (let run = this.#shiftRun(); run; run = this.#shiftRun()) {
      this.#deadLetterSink.tally(run.death, run.to - run.from, undefined);
      runs.push(run);
    }
    this.#retryMs = 0;
    this.#remove(runs);
  }

  #remove(runs: readonly Run[]): number {
    const ids = new IdRanges();
    for (const { death, from, to } of runs) {
      ids.addRange(from, to);
      this.#ids.deleteRange(from, to);
      this.#countSurplus(death, from - to);
    }
    this.#settlements.add("remove", this.keeper?.ids.size ? IdSet.of(ids).without(this.keeper.ids) : ids);
    this.#relieved();
    return sum(runs, ({ from, to }) => to - from);
  }

  #countSurplus(death: Death, count: number): void {
    if (death === "maxlen") this.#surplusCount += count;
  }

  #checkRoutes(): void {
    if (this.#unrouted.length === 0) return;
    if (this.#deadLetterSink.routesVersion === this.#triedVersion) {
      this.#routeCheck.setIn(ROUTE_CHECK_MS);
      return;
    }
    for (const run of this.#unrouted) this.#runs.push(run);
    this.#unrouted = [];
    this.#unroutedCount = 0;
    this.#step();
  }
}

function append(runs: Run[], { id, death, fanout }: DeadLetter): void {
  const last = runs.at(-1);
  if (last?.to === id && last.death === death && !last.fanout && !fanout) last.to++;
  else runs.push({ death, from: id, to: id + 1, fanout });
}
