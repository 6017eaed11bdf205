import { type Procedure, Unreachable } from "../peers/calls.ts";
import { failIfBroken } from "./faults.ts";
import type { NodeView } from "./node-view.ts";
import { within } from "./within.ts";

/** A node that takes longer is left out, so that a frozen one hangs no listing. */
const PATIENCE_MS = 2000;

/** A question that every node can answer about itself. */
export class Survey<Input, Output> {
  readonly #node: NodeView;
  readonly #procedure: Procedure<Input, Output>;

  constructor(node: NodeView, name: string, answer: (input: Input) => Output | Promise<Output>) {
    this.#node = node;
    this.#procedure = { name };
    node.broker.groups.calls.serve(this.#procedure, async (input) => {
      try {
        return await answer(input);
      } catch (error) {
        // Only its text would reach the node that asked.
        failIfBroken(node, error);
        throw error;
      }
    });
  }

  /** Undefined if the node does not answer. */
  async ask(member: string, input: Input): Promise<Output | undefined> {
    const { calls, identity } = this.#node.broker.groups;
    const answer = calls.call(member, this.#procedure, input);
    try {
      return await (member === identity.member ? answer : within(this.#node, PATIENCE_MS, answer));
    } catch (error) {
      if (error instanceof Unreachable) return undefined;
      throw error;
    }
  }

  async askAll(input: Input): Promise<Output[]> {
    const answers = await Promise.all(this.#node.broker.groups.members.map((member) => this.ask(member, input)));
    return answers.filter((answer) => answer !== undefined);
  }
}
