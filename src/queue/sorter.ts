import type { Amendments } from "./amendments.ts";
import type { Backlog } from "./backlog.ts";
import { type Batch, Fate } from "./batch.ts";
import type { Disposal } from "./disposal.ts";
import type { Holdings } from "./holdings.ts";
import { IdRanges } from "./id-ranges.ts";
import type { QueueState } from "./state.ts";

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

  /** Gives each message of a batch its place: ready, a dead letter, or, if it is under `horizon`, perhaps held. */
  sort(batch: Batch, horizon: number): void {
    if (batch.endId > horizon) this.#backlog.listOf(batch.firstId).add(batch);
    if (batch.isPristine && batch.firstId >= horizon) return;
    const [rejected, overflowed] = [new IdRanges(), new IdRanges()];
    for (let id = batch.firstId; id < batch.endId; id++) {
      const fate = batch.fateOf(id);
      if (fate === Fate.open && id < horizon) this.#holdings.unclaimed.add(id);
      if (fate === Fate.rejected) rejected.add(id);
      if (fate === Fate.overflowed) overflowed.add(id);
    }
    this.#disposal.resume("rejected", rejected);
    this.#disposal.take("maxlen", overflowed);
  }

  /** Makes messages ready again, but for those that have been returned too often. */
  putBack(ids: IdRanges, deliveryLimit: number): void {
    const spent = new IdRanges();
    ids.forEachId((id) => {
      const batch = this.#state.find(id);
      if (batch && this.#amendments.returnsOf(batch, id) > deliveryLimit) spent.add(id);
      else if (batch) this.#backlog.listOf(id).putBack(batch, id);
    });
    this.#disposal.take("delivery_limit", spent);
  }
}
