import type { Groups } from "../groups/groups.ts";
import { type Procedure, Unreachable } from "../peers/calls.ts";
import type { Clock } from "../platform/clock.ts";
import type { NodeView } from "./node-view.ts";
import { within } from "./within.ts";

/** A node that takes longer is left out, so that a frozen one hangs no listing. */
const PATIENCE_MS = 2000;

/** A question that every node can answer about itself. */
export class Survey<Input, Output> {
  readonly #groups: Groups;
  readonly #clock: Clock;
  readonly #procedure: Procedure<Input, Output>;

  constructor({ broker, context }: NodeView, name: string, answer: (input: Input) => Output | Promise<Output>) {
    this.#groups = broker.groups;
    this.#clock = context.clock;
    this.#procedure = { name };
    broker.groups.calls.serve(this.#procedure, answer);
  }

  /** Undefined if the node does not answer. */
  async ask(member: string, input: Input): Promise<Output | undefined> {
    const { calls, identity } = this.#groups;
    const answer = calls.call(member, this.#procedure, input);
    try {
      return await (member === identity.member ? answer : within(this.#clock, PATIENCE_MS, answer));
    } catch (error) {
      if (error instanceof Unreachable) return undefined;
      throw error;
    }
  }

  async askAll(input: Input): Promise<Output[]> {
    const answers = await Promise.all(this.#groups.members.map((member) => this.ask(member, input)));
    return answers.filter((answer) => answer !== undefined);
  }
}
