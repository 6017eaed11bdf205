import type { Amendments } from "./amendments.ts";
import type { Backlog } from "./backlog.ts";
import type { Disposal } from "./disposal.ts";
import type { Holdings } from "./holdings.ts";
import { IdRanges } from "./id-ranges.ts";
import type { Batch } from "./state/batch.ts";
import type { Level } from "./state/level.ts";
import { Doom, type QueueState } from "./state/state.ts";

/** Without a delivery limit, a message that has failed this often goes to the back, so that it starves no other. */
const FAILURES_BEFORE_POSTPONING = 20;

/** Decides where a leader keeps a message that is new to it, or that has come back from a consumer. */
export class Sorter {
  readonly #state: QueueState;
  readonly #backlog: Backlog;
  readonly #holdings: Holdings;
  readonly #amendments: Amendments;
  readonly #disposal: Disposal;

  constructor(state: QueueState, backlog: Backlog, holdings: Holdings, amendments: Amendments, disposal: Disposal) {
    this.#state = state;
    this.#backlog = backlog;
    this.#holdings = holdings;
    this.#amendments = amendments;
    this.#disposal = disposal;
  }

  /** For a new leader. A message under the horizon may be held. */
  sortLevel({ ids, horizon }: Level): void {
    ids.without(this.#state.doomed).forEachRange((from, to) => {
      this.#holdings.unclaimed.addRange(from, Math.min(to, horizon));
      if (to > horizon) this.#backlog.listOf(from).add(Math.max(from, horizon), to);
    });
    ids.forEachRun(0, Number.POSITIVE_INFINITY, (from, to) => this.#disposeOfDoomed(from, to));
  }

  /** `rejected` are the offsets of those that a length limit kept out. */
  sortNew(batch: Batch, rejected: IdRanges): void {
    const { firstId, endId } = batch;
    const list = this.#backlog.listOf(firstId);
    if (rejected.isEmpty) {
      list.addWhole(batch);
      return;
    }
    let next = firstId;
    rejected.forEachRange((from, to) => {
      list.add(next, firstId + from);
      next = firstId + to;
    });
    list.add(next, endId);
    this.#disposeOfDoomed(firstId, endId);
  }

  /** Makes messages ready again, but for those that have been returned too often. */
  putBack(ids: IdRanges, deliveryLimit: number): void {
    const spent = new IdRanges();
    const maxReturnsInLine = Number.isFinite(deliveryLimit) ? deliveryLimit : FAILURES_BEFORE_POSTPONING - 1;
    const putBackLive = (from: number, to: number): void => {
      const list = this.#backlog.listOf(from);
      let next = from;
      this.#amendments.returnsIn(from, to).forEachRun(from, to, (runFrom, runTo, returns) => {
        if (returns <= maxReturnsInLine) return;
        list.add(next, runFrom);
        next = runTo;
        if (returns > deliveryLimit) spent.addRange(runFrom, runTo);
        else this.#backlog.postpone(runFrom, runTo);
      });
      list.add(next, to);
    };
    ids.forEachRange((from, to) => this.#state.levelOf(from).ids.forEachRun(from, to, putBackLive));
    this.#disposal.take("delivery_limit", spent);
  }

  #disposeOfDoomed(from: number, to: number): void {
    this.#state.doomed.forEachRun(from, to, (runFrom, runTo, doom) => {
      const ids = new IdRanges([runFrom, runTo]);
      if (doom === Doom.rejected) this.#disposal.resume("rejected", ids);
      else this.#disposal.take("maxlen", ids);
    });
  }
}
