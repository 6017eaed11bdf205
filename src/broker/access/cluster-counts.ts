import type { Groups } from "../../groups/groups.ts";
import { ifFailed, type Procedure } from "../../peers/calls.ts";
import type { Clock } from "../../platform/clock.ts";
import { within } from "../../primitives/time-limit.ts";

/** A node that takes longer counts as having no clients, so that it holds up no login. */
const REPLY_TIMEOUT_MS = 250;

const COUNT: Procedure<readonly string[], number[]> = { name: "count-clients" };

/** Counts this node's connections and channels under names, and asks the others for theirs where a limit is set. */
export class ClusterCounts {
  readonly #groups: Groups;
  readonly #clock: Clock;
  readonly #counts = new Map<string, number>();

  constructor(groups: Groups, clock: Clock) {
    this.#groups = groups;
    this.#clock = clock;
    groups.calls.serve(COUNT, (counters) => counters.map((counter) => this.#countOf(counter)));
  }

  add(counter: string, amount: number): void {
    const count = this.#countOf(counter) + amount;
    if (count === 0) this.#counts.delete(counter);
    else this.#counts.set(counter, count);
  }

  /**
   * Throws or rejects with the refusal of a limit that is exceeded. A new connection or channel is counted before it is
   * checked, so two that race on different nodes never both take the last place.
   */
  check(all: readonly CountLimit[]): Promise<void> | undefined {
    const limits = all.filter(({ max }) => Number.isFinite(max));
    if (limits.length === 0) return undefined;
    const counters = limits.map(({ counter }) => counter);
    const own = counters.map((counter) => this.#countOf(counter));
    const enforce = (answers: readonly number[][]): void => {
      const exceeded = limits.find(({ max }, i) => answers.reduce((sum, counts) => sum + (counts[i] ?? 0), 0) > max);
      if (exceeded) throw exceeded.refusal();
    };
    enforce([own]);
    const others = this.#groups.members.filter((member) => member !== this.#groups.identity.member);
    if (others.length === 0) return undefined;
    return Promise.all(others.map((member) => this.#ask(member, counters))).then((theirs) => enforce([own, ...theirs]));
  }

  async #ask(member: string, counters: readonly string[]): Promise<number[]> {
    const counts = this.#groups.calls.call(member, COUNT, counters).catch(ifFailed<number[]>([]));
    return (await within(this.#clock, REPLY_TIMEOUT_MS, counts)) ?? [];
  }

  #countOf(counter: string): number {
    return this.#counts.get(counter) ?? 0;
  }
}

export interface CountLimit {
  readonly counter: string;
  readonly max: number;
  readonly refusal: () => Error;
}
