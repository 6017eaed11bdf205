import { type Procedure, Unreachable } from "../peers/calls.ts";
import { failIfBroken } from "./faults.ts";
import type { NodeView } from "./node-view.ts";
import { within } from "./within.ts";

/** A node that takes longer counts as silent, so that a frozen node does not hang every listing. */
const REPLY_TIMEOUT_MS = 2000;

/** A question that any node can ask of any other. Each node makes one under the same name, and so serves it too. */
export class NodeQuery<Input, Output> {
  readonly #node: NodeView;
  readonly #procedure: Procedure<Input, Output>;

  constructor(node: NodeView, name: string, answer: (input: Input) => Output | Promise<Output>) {
    this.#node = node;
    this.#procedure = { name };
    node.broker.groups.calls.serve(this.#procedure, async (input) => {
      try {
        return await answer(input);
      } catch (error) {
        // A broken invariant must end this node. The node that asked would get only the text of the error.
        failIfBroken(node, error);
        throw error;
      }
    });
  }

  /** Returns undefined if that node is down or silent. */
  async ask(member: string, input: Input): Promise<Output | undefined> {
    const { calls, identity } = this.#node.broker.groups;
    const answer = calls.call(member, this.#procedure, input);
    try {
      return await (member === identity.member ? answer : within(this.#node, REPLY_TIMEOUT_MS, answer));
    } catch (error) {
      if (error instanceof Unreachable) return undefined;
      throw error;
    }
  }

  /** Leaves out the nodes that are down or silent. */
  async askAll(input: Input): Promise<Output[]> {
    const answers = await Promise.all(this.#node.broker.groups.members.map((member) => this.ask(member, input)));
    return answers.filter((answer) => answer !== undefined);
  }
}
