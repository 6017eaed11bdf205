import type { FastifyInstance } from "fastify";
import type { FlowBody } from "../../diagnosis/body.ts";
import { Diagnostician } from "../../diagnosis/diagnostician.ts";
import { Semaphore } from "../../http/semaphore.ts";
import type { NodeView } from "../../node-view.ts";

/** Each keeps something of every connection and queue for half a second. */
const MAX_EXAMINATIONS = 8;

/** It matters most when the node is cut off, so it answers then too. */
export function addFlowRoute(api: FastifyInstance, node: NodeView): void {
  const diagnostician = new Diagnostician(node);
  const examinations = new Semaphore(node.context.clock, MAX_EXAMINATIONS);
  api.get("/flow", { config: { tag: "management", answersAlways: true } }, ({ visitor }, reply): Promise<FlowBody> => {
    const scope = visitor.is("monitoring")
      ? null
      : { user: visitor.user.name, vhosts: visitor.vhosts().map(({ name }) => name) };
    return examinations.run(reply, () => diagnostician.examine(scope));
  });
}
