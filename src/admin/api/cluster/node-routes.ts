import type { FastifyInstance } from "fastify";
import { z } from "zod";
import type { NodeRecord } from "../../../catalog/records.ts";
import { loadedCertificates } from "../../certificates.ts";
import { NodeQuery } from "../../node-query.ts";
import type { NodeView } from "../../node-view.ts";
import { found, HttpError, parse } from "../errors.ts";
import { sendList, sendRow } from "../listing.ts";
import { inPercent, memoryBreakdown } from "../reports/node-traits.ts";
import type { Reports } from "../reports/reports.ts";
import { openTo, type Requester } from "../requester.ts";

/** What RabbitMQ says of the memory of a node that is down. */
const NOT_AVAILABLE = "not_available";

const nodeQuery = z.object({ memory: z.stringbool().default(false) });

export function addNodeRoutes(api: FastifyInstance, node: NodeView, reports: Reports): void {
  const { nodes } = reports;
  const [open, monitoring] = [openTo("management"), openTo("monitoring")];
  const { groups, counters } = node.broker;
  const memories = new NodeQuery(node, "node-memory", memoryBreakdown);
  const logins = new NodeQuery(node, "node-logins", () => counters.logins);
  const nodeIn = (requester: Requester): NodeRecord => {
    const name = requester.param("node");
    return found(
      groups.admission.nodes.find((other) => other.name === name),
      `node '${name}'`,
    );
  };

  api.get("/certificates", monitoring, () => loadedCertificates(node));
  api.get("/whoami", open, ({ requester: { user } }) => ({
    name: user.name,
    tags: user.tags,
    is_internal_user: user.source === "catalog",
  }));
  api.get("/cluster-name", open, () => ({ name: node.context.settings.cluster_name }));
  api.put("/cluster-name", () => {
    throw new HttpError(400, "the name is the setting cluster_name of each node");
  });
  api.get("/overview", open, async ({ requester }, reply) =>
    sendRow(
      reply,
      await nodes.overview(
        requester.is("monitoring") ? null : requester.vhosts().map(({ name }) => name),
        reports.gridsOf(reply.request),
      ),
    ),
  );
  api.get("/nodes", monitoring, async (request, reply) =>
    sendList(reply, await nodes.list(reports.gridsOf(request, "list"))),
  );
  api.get("/nodes/:node", monitoring, async ({ requester, query }, reply) => {
    const { name, member } = nodeIn(requester);
    const row = (await nodes.list(reports.gridsOf(reply.request))).find((other) => other.name === name);
    const memory = parse(nodeQuery, query).memory ? ((await memories.ask(member, null)) ?? NOT_AVAILABLE) : undefined;
    return sendRow(reply, { ...row, memory });
  });
  for (const [ending, present] of [
    ["", (memory: object): object => memory],
    ["/relative", inPercent],
  ] as const) {
    api.get(`/nodes/:node/memory${ending}`, monitoring, async ({ requester }) => {
      const memory = await memories.ask(nodeIn(requester).member, null);
      return { memory: memory ? present(memory) : NOT_AVAILABLE };
    });
  }
  api.get("/auth/attempts/:node", monitoring, async ({ requester }) => {
    const { name, member } = nodeIn(requester);
    const byProtocol = await logins.ask(member, null);
    if (!byProtocol) throw new HttpError(503, `node '${name}' does not answer`);
    return Object.entries(byProtocol).map(([protocol, { succeeded, failed }]) => ({
      protocol,
      auth_attempts: succeeded + failed,
      auth_attempts_succeeded: succeeded,
      auth_attempts_failed: failed,
    }));
  });
  // Every node runs every vhost, so there is never one to start.
  api.post("/vhosts/:vhost/start/:node", ({ requester }, reply) => {
    requester.vhost();
    nodeIn(requester);
    return reply.code(204).send();
  });
}
