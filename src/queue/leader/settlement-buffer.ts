import type { Timer } from "../../platform/clock.ts";
import { IdRanges } from "../../primitives/ids/id-ranges.ts";
import { IdSet } from "../../primitives/ids/id-set.ts";
import { RangeMap } from "../../primitives/ids/range-map.ts";
import type { MessageView } from "../message/layout.ts";
import { type Modification, withAddedAnnotations } from "../modifications/modification.ts";
import { MODIFICATIONS } from "../modifications/modification-section.ts";
import { Modifier } from "../modifications/modifier.ts";
import { MARKS, type SettleCommand } from "../state/commands.ts";
import type { LeaderContext } from "./context.ts";

/** They are logged in this order, in which they can happen to one message. A `return` counts a failed delivery. */
const KINDS: readonly SettleCommand["kind"][] = ["return", ...MARKS, "remove"];

/**
 * A client seldom waits for an ack to be durable. So acks gather for this long, and then share the next publish's sync.
 */
const GATHER_MS = 25;
/** If no publish comes, they get a sync of their own after this long. */
const MAX_WAIT_MS = 50;

/**
 * Gathers what a leader has to log about messages that are not ready: removals, failed deliveries and marks. If the
 * leader is lost before they are logged, those messages are delivered again, flagged as redelivered.
 */
export class SettlementBuffer {
  readonly #context: LeaderContext;
  readonly #gathered = new Map<SettleCommand["kind"], IdRanges>();
  /** For each message, the failed deliveries that are counted here and that the state has not applied yet. */
  readonly #lateReturns = new RangeMap();
  /** Only with deduplication: the messages whose removal or rejection is not durable yet. */
  #leaving: IdSet | undefined;
  /** Only for a queue whose consumers have used the outcome `modified`. */
  #modifier: Modifier | undefined;
  #answers: (() => void)[] = [];
  #timer: Timer | undefined;
  #dueMs = 0;
  #isStopped = false;

  constructor(context: LeaderContext) {
    this.#context = context;
    if (context.state.sections.get(MODIFICATIONS)) this.#modifier = new Modifier(context);
  }

  add(kind: SettleCommand["kind"], ids: IdRanges): void {
    if (ids.isEmpty) return;
    const gathered = this.#gathered.get(kind) ?? new IdRanges();
    gathered.addAll(ids);
    this.#gathered.set(kind, gathered);
    if (kind === "return") this.#countLate(ids, 1);
    else if (this.#context.rules().deduplication?.isWhileQueued) {
      this.#leaving ??= new IdSet();
      this.#leaving.addAll(ids);
    }
    this.#flushLater();
  }

  modify(ids: IdRanges, modification: Modification): void {
    this.#modifier ??= new Modifier(this.#context);
    this.#modifier.add(ids, modification);
    this.#flushLater();
  }

  /** How often consumers have said that the delivery of a message failed. Other returns do not count. */
  failedCountOf(id: number): number {
    return this.#modifier?.get(id).failedCount ?? 0;
  }

  /** A stored message with the annotations that consumers have added. */
  modified(id: number, message: MessageView): MessageView {
    return this.#modifier ? withAddedAnnotations(message, this.#modifier.get(id).annotations) : message;
  }

  /** Calls back when all that has been added so far is durable. */
  afterAll(answer: () => void): void {
    this.#answers.push(answer);
    this.#flushLater();
  }

  /** The state has applied a `return`. That may be long before the journal reports it as done. */
  returnApplied(ids: IdRanges): void {
    this.#countLate(ids, -1);
  }

  /** Whether a message that the state still has is acknowledged, dropped or rejected. Only for a queue with deduplication. */
  isLeaving(id: number): boolean {
    return this.#leaving?.has(id) || this.#context.state.awaitingDeadLetter.get(id) > 0;
  }

  returnsOf(id: number): number {
    return this.#context.state.returns.get(id) + this.#lateReturns.get(id);
  }

  returnsIn(from: number, to: number): RangeMap {
    const returns = new RangeMap();
    for (const part of [this.#context.state.returns, this.#lateReturns]) {
      part.forEachRun(from, to, (runFrom, runTo, count) => returns.increase(runFrom, runTo, count));
    }
    return returns;
  }

  /** A publish is about to be logged. */
  flushWithPublish(): void {
    if (this.#timer && this.#context.clock.nowMs() >= this.#dueMs) this.flush();
  }

  flush(): void {
    if (!this.#timer) return;
    this.#timer.cancel();
    this.#timer = undefined;
    const { state, journal, behaviour } = this.#context;
    this.#modifier?.flush();
    for (const kind of KINDS) {
      const ids = this.#gathered.get(kind);
      if (!ids) continue;
      if (behaviour.keepsTransientInMemory && !state.hasLogged) journal.applyUnlogged({ kind, ids }, undefined);
      else journal.write({ kind, ids }, undefined, () => {});
    }
    if (this.#leaving) this.#forgetLeaving([...MARKS, "remove" as const].map((kind) => this.#gathered.get(kind)));
    this.#gathered.clear();
    const answers = this.#answers;
    if (answers.length === 0) return;
    this.#answers = [];
    journal.afterWrites(() => {
      for (const answer of answers) answer();
    });
  }

  stop(): void {
    this.#isStopped = true;
    this.#timer?.cancel();
    this.#timer = undefined;
  }

  #forgetLeaving(written: readonly (IdRanges | undefined)[]): void {
    this.#context.journal.afterWrites(() => {
      for (const ids of written) if (ids) this.#leaving?.take(ids);
    });
  }

  #flushLater(): void {
    if (this.#isStopped || this.#timer) return;
    const { clock } = this.#context;
    this.#dueMs = clock.nowMs() + GATHER_MS;
    this.#timer = clock.after(MAX_WAIT_MS, () => this.flush());
  }

  #countLate(ids: IdRanges, change: number): void {
    ids.forEachRange((from, to) => this.#lateReturns.increase(from, to, change));
  }
}
