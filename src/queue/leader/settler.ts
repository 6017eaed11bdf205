import { IdRanges } from "../../primitives/ids/id-ranges.ts";
import type { Lazy } from "../../primitives/lazy.ts";
import type { Delays } from "../delays/delays.ts";
import { isDelayedBy, type RetryRule, retryWaitMs } from "../delays/retry.ts";
import { type Disposition, isRequeue } from "../requests.ts";
import type { LeaderContext } from "./context.ts";
import type { DeadLetterBuffer } from "./dead-letter-buffer.ts";
import type { Dispatcher } from "./dispatcher.ts";
import type { Lifetime } from "./lifetime.ts";
import type { Backlog } from "./ready/backlog.ts";
import type { SettlementBuffer } from "./settlement-buffer.ts";

/** Without a delivery limit, a message that has failed this often goes to the back, so that it starves no other. */
const FAILURES_BEFORE_POSTPONING = 20;

export interface SettlerParts {
  readonly backlog: Backlog;
  readonly delays: Lazy<Delays>;
  readonly settlements: SettlementBuffer;
  readonly deadLetters: DeadLetterBuffer;
  readonly dispatcher: Dispatcher;
  readonly lifetime: Lifetime;
}

/** Decides what becomes of a delivered message: it is removed, made ready again, or dead-lettered. */
export class Settler {
  acknowledgedCount = 0;
  readonly #context: LeaderContext;
  readonly #parts: SettlerParts;

  constructor(context: LeaderContext, parts: SettlerParts) {
    this.#context = context;
    this.#parts = parts;
  }

  /** No node holds `ids` any more. `done` is called when they are durably gone, or back in the queue. */
  settle(disposition: Disposition, ids: IdRanges, done?: () => void): void {
    const { settlements, deadLetters, dispatcher, lifetime } = this.#parts;
    if (!lifetime.isServing) return;
    const { deliveryLimit, isSingleActive, retry } = this.#context.rules();
    if (isRequeue(disposition) || disposition === "release") {
      if (isRequeue(disposition) && (deliveryLimit !== undefined || retry)) settlements.add("return", ids);
      if (retry && isDelayedBy(retry, disposition)) this.#retryLater(ids, retry, deliveryLimit);
      else this.#requeue(ids, deliveryLimit ?? Number.POSITIVE_INFINITY);
      dispatcher.groups?.settled(ids);
      dispatcher.request();
      done?.();
      return;
    }
    if (disposition === "ack") {
      this.acknowledgedCount += ids.count;
      settlements.add("remove", ids);
    } else {
      deadLetters.take("rejected", ids);
    }
    dispatcher.groups?.settled(ids);
    if (done) settlements.afterAll(done);
    // A consumer of higher priority takes over only when nothing is unacknowledged.
    if (isSingleActive) dispatcher.request();
  }

  /** For first deliveries that were sent to a node and reached no client there. They are not flagged as redelivered. */
  takeBack(ids: IdRanges): void {
    ids.forEachRange((from, to) => this.#parts.backlog.listOf(from).markUnseen(from, to));
    this.settle("release", ids);
  }

  /** Makes each message wait as long as its failures call for, but for those that have failed too often. */
  #retryLater(ids: IdRanges, rule: RetryRule, deliveryLimit: number = Number.POSITIVE_INFINITY): void {
    const { delays, settlements, deadLetters } = this.#parts;
    const overLimit = new IdRanges();
    const byWait = new Map<number, IdRanges>();
    this.#context.state.forEachLive(ids, (from, to) =>
      settlements.returnsIn(from, to).forEachRun(from, to, (runFrom, runTo, returns) => {
        const waitMs = retryWaitMs(rule, returns);
        const alike = returns > deliveryLimit ? overLimit : (byWait.get(waitMs) ?? new IdRanges());
        if (alike !== overLimit) byWait.set(waitMs, alike);
        alike.addRange(runFrom, runTo);
      }),
    );
    for (const [waitMs, alike] of byWait) delays.get().retry(alike, waitMs);
    deadLetters.take("delivery_limit", overLimit);
  }

  /** Makes messages ready again in their old places, but for those that have failed too often. */
  #requeue(ids: IdRanges, deliveryLimit: number): void {
    const { backlog, settlements, deadLetters } = this.#parts;
    const overLimit = new IdRanges();
    // A message group keeps its order, and takes turns with the others anyway.
    const postpones =
      !Number.isFinite(deliveryLimit) && !this.#context.rules().groups && !this.#parts.dispatcher.groups;
    const maxReturnsInLine = postpones ? FAILURES_BEFORE_POSTPONING - 1 : deliveryLimit;
    const requeueLive = (from: number, to: number): void => {
      const list = backlog.listOf(from);
      let next = from;
      settlements.returnsIn(from, to).forEachRun(from, to, (runFrom, runTo, returns) => {
        if (returns <= maxReturnsInLine) return;
        list.add(next, runFrom);
        next = runTo;
        if (returns > deliveryLimit) overLimit.addRange(runFrom, runTo);
        else backlog.postpone(runFrom, runTo);
      });
      list.add(next, to);
    };
    ids.forEachRange((from, to) => this.#context.state.levelOf(from).ids.forEachRun(from, to, requeueLive));
    deadLetters.take("delivery_limit", overLimit);
  }
}
