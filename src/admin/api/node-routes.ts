import type { FastifyInstance } from "fastify";
import type { NodeView } from "../node-view.ts";
import { found } from "./errors.ts";
import { sendList, sendRow } from "./listing.ts";
import type { Reports } from "./reports/reports.ts";
import { openTo } from "./visitor.ts";

export function addNodeRoutes(api: FastifyInstance, node: NodeView, { nodes }: Reports): void {
  const open = openTo("management");

  api.get("/whoami", open, ({ visitor: { user } }) => ({ name: user.name, tags: user.tags }));
  api.get("/cluster-name", open, () => ({ name: node.context.settings.cluster_name }));
  api.get("/overview", open, async ({ visitor }, reply) =>
    sendRow(reply, await nodes.overview(visitor.is("monitoring") ? null : visitor.vhosts().map(({ name }) => name))),
  );
  api.get("/nodes", openTo("monitoring"), async (_, reply) => sendList(reply, await nodes.list()));
  api.get("/nodes/:node", openTo("monitoring"), async ({ visitor }, reply) => {
    const name = visitor.param("node");
    const row = (await nodes.list()).find((other) => other.name === name);
    return sendRow(reply, found(row, `node '${name}'`));
  });
}
