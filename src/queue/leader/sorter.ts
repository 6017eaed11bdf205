import { IdRanges } from "../../primitives/ids/id-ranges.ts";
import type { Batch } from "../state/batch.ts";
import type { Level } from "../state/level.ts";
import { DeadLetterCause, type QueueState } from "../state/state.ts";
import type { Backlog } from "./backlog.ts";
import type { DeadLetterBuffer } from "./dead-letter-buffer.ts";
import type { DeliveryOwners } from "./delivery-owners.ts";
import type { SettlementBuffer } from "./settlement-buffer.ts";

/** Without a delivery limit, a message that has failed this often goes to the back, so that it starves no other. */
const FAILURES_BEFORE_POSTPONING = 20;

/** Decides where a leader keeps a message that is new to it, or that has come back from a consumer. */
export class Sorter {
  readonly #state: QueueState;
  readonly #backlog: Backlog;
  readonly #owners: DeliveryOwners;
  readonly #settlements: SettlementBuffer;
  readonly #deadLetters: DeadLetterBuffer;

  constructor(
    state: QueueState,
    backlog: Backlog,
    owners: DeliveryOwners,
    settlements: SettlementBuffer,
    deadLetters: DeadLetterBuffer,
  ) {
    this.#state = state;
    this.#backlog = backlog;
    this.#owners = owners;
    this.#settlements = settlements;
    this.#deadLetters = deadLetters;
  }

  /** For a new leader. A message under the horizon may be held. */
  sortLevel({ ids, horizon }: Level): void {
    ids.without(this.#state.awaitingDeadLetter).forEachRange((from, to) => {
      this.#owners.unclaimed.addRange(from, Math.min(to, horizon));
      if (to > horizon) this.#backlog.listOf(from).add(Math.max(from, horizon), to);
    });
    ids.forEachRun(0, Number.POSITIVE_INFINITY, (from, to) => this.#resumeDeadLetters(from, to));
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
    this.#resumeDeadLetters(firstId, endId);
  }

  /** Makes messages ready again, but for those that have been returned too often. */
  putBack(ids: IdRanges, deliveryLimit: number): void {
    const spent = new IdRanges();
    const maxReturnsInLine = Number.isFinite(deliveryLimit) ? deliveryLimit : FAILURES_BEFORE_POSTPONING - 1;
    const putBackLive = (from: number, to: number): void => {
      const list = this.#backlog.listOf(from);
      let next = from;
      this.#settlements.returnsIn(from, to).forEachRun(from, to, (runFrom, runTo, returns) => {
        if (returns <= maxReturnsInLine) return;
        list.add(next, runFrom);
        next = runTo;
        if (returns > deliveryLimit) spent.addRange(runFrom, runTo);
        else this.#backlog.postpone(runFrom, runTo);
      });
      list.add(next, to);
    };
    ids.forEachRange((from, to) => this.#state.levelOf(from).ids.forEachRun(from, to, putBackLive));
    this.#deadLetters.take("delivery_limit", spent);
  }

  #resumeDeadLetters(from: number, to: number): void {
    this.#state.awaitingDeadLetter.forEachRun(from, to, (runFrom, runTo, cause) => {
      const ids = new IdRanges([runFrom, runTo]);
      if (cause === DeadLetterCause.rejected) this.#deadLetters.resume("rejected", ids);
      else this.#deadLetters.take("maxlen", ids);
    });
  }
}
