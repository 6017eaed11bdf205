import type { Groups } from "../../groups/groups.ts";
import { ifFailed, type Procedure } from "../../peers/calls.ts";
import type { Clock } from "../../platform/clock.ts";
import { within } from "../../primitives/time-limit.ts";

/** A node that takes longer counts as having no clients, so that it holds up no login. */
const PATIENCE_MS = 250;

const COUNT: Procedure<readonly string[], number[]> = { name: "count-clients" };

/** Counts this node's connections and channels under names, and asks the others for theirs where a limit is set. */
export class ClusterCounts {
  readonly #groups: Groups;
  readonly #clock: Clock;
  readonly #counts = new Map<string, number>();

  constructor(groups: Groups, clock: Clock) {
    this.#groups = groups;
    this.#clock = clock;
    groups.calls.serve(COUNT, (tallies) => tallies.map((tally) => this.#countOf(tally)));
  }

  add(tally: string, amount: number): void {
    const count = this.#countOf(tally) + amount;
    if (count === 0) this.#counts.delete(tally);
    else this.#counts.set(tally, count);
  }

  /**
   * Throws or rejects with the refusal of a limit that is exceeded. A newcomer is added before it is checked, so two
   * that race on different nodes never both take the last place.
   */
  check(all: readonly Limit[]): Promise<void> | undefined {
    const limits = all.filter(({ max }) => Number.isFinite(max));
    if (limits.length === 0) return undefined;
    const tallies = limits.map(({ tally }) => tally);
    const own = tallies.map((tally) => this.#countOf(tally));
    const enforce = (answers: readonly number[][]): void => {
      const exceeded = limits.find(({ max }, i) => answers.reduce((sum, counts) => sum + (counts[i] ?? 0), 0) > max);
      if (exceeded) throw exceeded.refusal();
    };
    enforce([own]);
    const others = this.#groups.members.filter((member) => member !== this.#groups.identity.member);
    if (others.length === 0) return undefined;
    return Promise.all(others.map((member) => this.#ask(member, tallies))).then((theirs) => enforce([own, ...theirs]));
  }

  async #ask(member: string, tallies: readonly string[]): Promise<number[]> {
    const counts = this.#groups.calls.call(member, COUNT, tallies).catch(ifFailed<number[]>([]));
    return (await within(this.#clock, PATIENCE_MS, counts)) ?? [];
  }

  #countOf(tally: string): number {
    return this.#counts.get(tally) ?? 0;
  }
}

export interface Limit {
  readonly tally: string;
  readonly max: number;
  readonly refusal: () => Error;
}
