import { IdRanges } from "../../primitives/ids/id-ranges.ts";
import { Signal } from "../../primitives/signal.ts";
import type { Disposition, Leader } from "../../queue/requests.ts";
import { DISPOSITIONS, isRequeue } from "../../queue/requests.ts";

/** Settlements of one kind that go to the leader in one request. */
interface Report {
  readonly disposition: Disposition;
  readonly ids: IdRanges;
}

/**
 * The acks, rejections and requeues of this node's clients for one queue, kept until a leader has answered for them.
 */
export class PendingSettlements {
  readonly #gathering = new Map<Disposition, Report>();
  /** The reports that were sent and are unanswered, and those in `#gathering`. */
  readonly #unanswered = new Set<Report>();
  readonly #answered = new Signal();

  get unansweredCount(): number {
    return this.#unanswered.size;
  }

  add(disposition: Disposition, from: number, to: number): void {
    (this.#gathering.get(disposition) ?? this.#begin(disposition)).ids.addRange(from, to);
  }

  sendTo(leader: Leader): void {
    if (this.#gathering.size === 0) return;
    for (const disposition of DISPOSITIONS) {
      const report = this.#gathering.get(disposition);
      this.#gathering.delete(disposition);
      if (report) this.#send(leader, report);
    }
  }

  /**
   * Prepares for a new leader, and returns the ids that this node must claim from it so that `resend` can settle them.
   * A requeue is dropped and not sent again: another node may hold that message by now, and a message that nobody
   * claims is requeued anyway.
   */
  reclaim(): IdRanges {
    const ids = new IdRanges();
    for (const report of this.#sent()) {
      if (isRequeue(report.disposition) || report.disposition === "release") this.#finish(report);
      else ids.addAll(report.ids);
    }
    return ids;
  }

  resend(leader: Leader): void {
    for (const report of this.#sent()) this.#send(leader, report);
    this.sendTo(leader);
  }

  /** Resolves when a leader has answered for every settlement so far. */
  allAnswered(): Promise<void> {
    const awaited = [...this.#unanswered];
    return this.#answered.until(() => !awaited.some((report) => this.#unanswered.has(report)));
  }

  clear(): void {
    this.#gathering.clear();
    for (const report of this.#unanswered) this.#finish(report);
  }

  #begin(disposition: Disposition): Report {
    const report = { disposition, ids: new IdRanges() };
    this.#gathering.set(disposition, report);
    this.#unanswered.add(report);
    return report;
  }

  #sent(): Report[] {
    return [...this.#unanswered].filter((report) => this.#gathering.get(report.disposition) !== report);
  }

  #send(leader: Leader, report: Report): void {
    leader.settle(report.disposition, report.ids, () => this.#finish(report));
  }

  #finish(report: Report): void {
    this.#unanswered.delete(report);
    this.#answered.notify();
  }
}
