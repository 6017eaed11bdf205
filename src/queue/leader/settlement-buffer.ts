import type { Timer } from "../../platform/clock.ts";
import { IdRanges } from "../../primitives/ids/id-ranges.ts";
import { RangeMap } from "../../primitives/ids/range-map.ts";
import type { SettleCommand } from "../state/commands.ts";
import type { LeaderContext } from "./context.ts";

/** In the order in which they can befall one message. */
const KINDS: readonly SettleCommand["kind"][] = ["return", "reject", "remove"];

/** A sync of their own would hold up the next publish, and nobody waits for an ack unless they say so. */
const MAX_WAIT_MS = 10;

/** What a leader has to log about messages that are not ready. It goes with the queue's next enqueue, if one comes. */
export class SettlementBuffer {
  readonly #context: LeaderContext;
  readonly #gathered = new Map<SettleCommand["kind"], IdRanges>();
  /** By message, the returns that the state has not applied yet. */
  readonly #lateReturns = new RangeMap();
  #answers: (() => void)[] = [];
  #timer: Timer | undefined;
  #isStopped = false;

  constructor(context: LeaderContext) {
    this.#context = context;
  }

  add(kind: SettleCommand["kind"], ids: IdRanges): void {
    if (ids.isEmpty) return;
    const gathered = this.#gathered.get(kind) ?? new IdRanges();
    gathered.addAll(ids);
    this.#gathered.set(kind, gathered);
    if (kind === "return") this.#countLate(ids, 1);
    this.#flushLater();
  }

  /** Calls back when all so far is durable. */
  afterAll(answer: () => void): void {
    this.#answers.push(answer);
    this.#flushLater();
  }

  /** The state has applied one of these. That may be long before it is reported as done. */
  applied({ kind, ids }: SettleCommand): void {
    if (kind === "return") this.#countLate(ids, -1);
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

  flush(): void {
    if (!this.#timer) return;
    this.#timer.cancel();
    this.#timer = undefined;
    const { state, journal, isClassic } = this.#context;
    for (const kind of KINDS) {
      const ids = this.#gathered.get(kind);
      if (!ids) continue;
      if (isClassic && !state.hasLogged) journal.applyUnlogged({ kind, ids }, undefined);
      else journal.write({ kind, ids }, undefined, () => {});
    }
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

  #flushLater(): void {
    if (!this.#isStopped) this.#timer ??= this.#context.clock.after(MAX_WAIT_MS, () => this.flush());
  }

  #countLate(ids: IdRanges, change: number): void {
    ids.forEachRange((from, to) => this.#lateReturns.increase(from, to, change));
  }
}
