import type { FastifyInstance } from "fastify";
import type { FlowBody } from "../../diagnosis/body.ts";
import { Diagnostician } from "../../diagnosis/diagnostician.ts";
import type { NodeHistory } from "../../history/node-history.ts";
import { Semaphore } from "../../http/semaphore.ts";
import type { NodeView } from "../../node-view.ts";

/** How many requests are examined at once. Each keeps figures of every connection and queue in memory meanwhile. */
const MAX_EXAMINATIONS = 8;

/** The diagnosis is needed most when the node is cut off, so this route replies then too. */
export function addFlowRoute(api: FastifyInstance, node: NodeView, history: NodeHistory): void {
  const diagnostician = new Diagnostician(node, history);
  const examinations = new Semaphore(node.context.clock, MAX_EXAMINATIONS);
  api.get(
    "/flow",
    { config: { tag: "management", answersAlways: true } },
    ({ requester }, reply): Promise<FlowBody> => {
      const scope = requester.is("monitoring")
        ? null
        : { user: requester.user.name, vhosts: requester.vhosts().map(({ name }) => name) };
      return examinations.run(reply, () => diagnostician.examine(scope));
    },
  );
}
