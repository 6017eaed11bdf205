import type { FastifyInstance } from "fastify";
import type { FlowBody } from "../flow/body.ts";
import { Diagnostician } from "../flow/diagnostician.ts";
import type { NodeView } from "../node-view.ts";

/** It matters most when the node is cut off, so it answers then too. */
export function addFlowRoute(api: FastifyInstance, node: NodeView): void {
  const diagnostician = new Diagnostician(node);
  api.get("/flow", { config: { tag: "management", answersAlways: true } }, ({ visitor }): Promise<FlowBody> => {
    if (visitor.is("monitoring")) return diagnostician.examine(null);
    return diagnostician.examine({ user: visitor.user.name, vhosts: visitor.vhosts().map(({ name }) => name) });
  });
}
