import { Signal } from "../flow/signal.ts";
import { type Leader, VERDICTS, type Verdict } from "../queue/attachment.ts";
import { IdRanges } from "../queue/id-ranges.ts";

interface Report {
  readonly verdict: Verdict;
  readonly ids: IdRanges;
}

/** What this node's clients have said of one queue's deliveries, until a leader has answered for it. */
export class Verdicts {
  readonly #gathering = new Map<Verdict, Report>();
  /** With those that are still gathering. */
  readonly #unanswered = new Set<Report>();
  readonly #answered = new Signal();

  get unansweredCount(): number {
    return this.#unanswered.size;
  }

  add(verdict: Verdict, from: number, to: number): void {
    (this.#gathering.get(verdict) ?? this.#begin(verdict)).ids.addRange(from, to);
  }

  sendTo(leader: Leader): void {
    if (this.#gathering.size === 0) return;
    for (const verdict of VERDICTS) {
      const report = this.#gathering.get(verdict);
      this.#gathering.delete(verdict);
      if (report) this.#send(leader, report);
    }
  }

  /**
   * The leader is gone. Answers the ids that the next one must leave to this node, so that `resend` can settle them.
   * A requeue is not sent again, since another node may hold the message by now: what nobody claims comes back anyway.
   */
  reclaim(): IdRanges {
    const ids = new IdRanges();
    for (const report of this.#sent()) {
      if (report.verdict === "requeue" || report.verdict === "release") this.#finish(report);
      else ids.addAll(report.ids);
    }
    return ids;
  }

  resend(leader: Leader): void {
    for (const report of this.#sent()) this.#send(leader, report);
    this.sendTo(leader);
  }

  /** Resolves when all verdicts so far have been answered for. */
  allAnswered(): Promise<void> {
    const awaited = [...this.#unanswered];
    return this.#answered.until(() => !awaited.some((report) => this.#unanswered.has(report)));
  }

  clear(): void {
    this.#gathering.clear();
    for (const report of this.#unanswered) this.#finish(report);
  }

  #begin(verdict: Verdict): Report {
    const report = { verdict, ids: new IdRanges() };
    this.#gathering.set(verdict, report);
    this.#unanswered.add(report);
    return report;
  }

  #sent(): Report[] {
    return [...this.#unanswered].filter((report) => this.#gathering.get(report.verdict) !== report);
  }

  #send(leader: Leader, report: Report): void {
    leader.resolve(report.verdict, report.ids, () => this.#finish(report));
  }

  #finish(report: Report): void {
    this.#unanswered.delete(report);
    this.#answered.notify();
  }
}
