import type { Placement } from "../../catalog/arguments/declare.ts";
import type { Groups } from "../../groups/groups.ts";
import type { Random } from "../../platform/random.ts";

const START_TURNS = 1000;

/** Chooses the nodes for the queues that are declared here. It takes them in turn, those that are up first. */
export class Placer {
  readonly #groups: Groups;
  #turn: number;

  /** The turn starts at random, or the first queue that is declared on each node would go to the same members. */
  constructor(groups: Groups, random: Random) {
    this.#groups = groups;
    this.#turn = random.below(START_TURNS);
  }

  /** Returns the members for a new queue, with its first leader in front. */
  place({ size, isBalanced }: Placement, declarer?: string): string[] {
    const { members, peers, identity } = this.#groups;
    const self = declarer ?? identity.member;
    if (size === 1 && !isBalanced) return [self];
    const candidates = members.filter((member) => isBalanced || member !== self);
    const up = candidates.filter((member) => member === self || peers.isStaying(member));
    const start = this.#turn++ % Math.max(1, up.length);
    const order = new Set([...(isBalanced ? [] : [self]), ...up.slice(start), ...up, ...candidates]);
    return [...order].slice(0, size);
  }
}
