import { isDeepStrictEqual } from "node:util";
import { IdRanges } from "../../primitives/ids/id-ranges.ts";
import { Signal } from "../../primitives/signal.ts";
import type { Modification } from "../../queue/modifications/modification.ts";
import type { Disposition, Leader } from "../../queue/requests.ts";
import { DISPOSITIONS, isRequeue } from "../../queue/requests.ts";

/** Settlements of one kind that go to the leader in one request. */
interface Report {
  readonly disposition: Disposition;
  readonly ids: IdRanges;
  readonly modification?: Modification;
}

/**
 * The acks, rejections and requeues of this node's clients for one queue, kept until a leader has answered for them.
 */
export class PendingSettlements {
  readonly #gathering = new Map<Disposition, Report>();
  /** Unsent too. Each has a report of its own, unless it is like the one before. */
  #modified: Report[] = [];
  /** The reports that were sent and are unanswered, and the unsent ones. */
  readonly #unanswered = new Set<Report>();
  readonly #answered = new Signal();

  get unansweredCount(): number {
    return this.#unanswered.size;
  }

  add(disposition: Disposition, from: number, to: number): void {
    (this.#gathering.get(disposition) ?? this.#begin(disposition)).ids.addRange(from, to);
  }

  addModified(disposition: Disposition, from: number, to: number, modification: Modification): void {
    const last = this.#modified.at(-1);
    if (last?.disposition === disposition && isDeepStrictEqual(last.modification, modification)) {
      last.ids.addRange(from, to);
      return;
    }
    const report = { disposition, ids: new IdRanges([from, to]), modification };
    this.#modified.push(report);
    this.#unanswered.add(report);
  }

  sendTo(leader: Leader): void {
    if (this.#modified.length > 0) for (const report of this.#modified.splice(0)) this.#send(leader, report);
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
    this.#modified = [];
    for (const report of this.#unanswered) this.#finish(report);
  }

  #begin(disposition: Disposition): Report {
    const report = { disposition, ids: new IdRanges() };
    this.#gathering.set(disposition, report);
    this.#unanswered.add(report);
    return report;
  }

  #sent(): Report[] {
    const unsent = new Set([...this.#gathering.values(), ...this.#modified]);
    return [...this.#unanswered].filter((report) => !unsent.has(report));
  }

  #send(leader: Leader, report: Report): void {
    leader.settle(report.disposition, report.ids, () => this.#finish(report), report.modification);
  }

  #finish(report: Report): void {
    this.#unanswered.delete(report);
    this.#answered.notify();
  }
}
