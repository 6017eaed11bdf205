import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { queueShape, queueTraits } from "../../../broker/definitions/shapes.ts";
import { requireQueue } from "../../../catalog/lookups.ts";
import { GONE } from "../../../groups/client/queue-client.ts";
import { flatMapLazily } from "../../../primitives/slices.ts";
import type { NodeView } from "../../node-view.ts";
import { HttpError, parse } from "../errors.ts";
import { sendList, sendRow } from "../listing.ts";
import type { Reports } from "../reports/reports.ts";
import { openTo } from "../requester.ts";
import { requireLeader, withTimeout } from "../timeouts.ts";

const QUEUE = "/queues/:vhost/:queue";
const HOW_TO_FORCE = ". If that is for good, an administrator can give up its messages by deleting it with force";

const declarationShape = queueShape.extend({ node: z.string().nullish() });
const option = z.stringbool().default(false);
const deletionQuery = z.object({ "if-unused": option, "if-empty": option, force: option });

export function addQueueRoutes(api: FastifyInstance, node: NodeView, reports: Reports): void {
  const { groups } = node.broker;
  const open = openTo("management");

  for (const url of ["/queues", "/queues/detailed", "/queues/:vhost"]) {
    api.get(url, open, (request, reply) => {
      const grids = reports.gridsOf(request, "list");
      const records = flatMapLazily(request.requester.vhosts(), ({ queues }) => queues.values());
      return sendList(reply, records, (page) => reports.queues.describe(page, grids));
    });
  }
  api.get(QUEUE, open, async (request, reply) => {
    const { requester } = request;
    const record = requireQueue(requester.vhost(), requester.param("queue"));
    const row = (await reports.queues.describe([record], reports.gridsOf(request)))(record);
    const grids = reports.consumerGridsOf(request, row.consumers ?? 0);
    const selection = { vhosts: [record.vhost], queue: record.name, grids };
    const consumers = row.consumers ? await reports.consumers(selection) : [];
    return sendRow(reply, {
      ...row,
      exclusive_consumer_tag: consumers.find(({ exclusive }) => exclusive)?.consumer_tag ?? null,
      single_active_consumer_tag: consumers.find((of) => of.activity_status === "single_active")?.consumer_tag ?? null,
      consumer_details: consumers,
    });
  });
  api.put(QUEUE, open, async ({ requester, body }, reply) => {
    const { node: home, ...fields } = parse(declarationShape, body);
    const member = home ? groups.admission.nodes.find(({ name }) => name === home)?.member : undefined;
    if (home && !member) throw new HttpError(400, `no node '${home}'`);
    const request = { name: requester.param("queue"), exclusive: false, member, ...queueTraits(fields) };
    const declared = await withTimeout(node, () => requester.caller().declareQueue(request));
    return reply.code(declared === GONE || declared.isNew ? 201 : 204).send();
  });
  api.delete(QUEUE, open, async ({ requester, query }, reply) => {
    const { "if-unused": ifUnused, "if-empty": ifEmpty, force } = parse(deletionQuery, query);
    const { id, name } = requireQueue(requester.vhost(), requester.param("queue"));
    if (force) {
      requester.require("administrator");
      if (ifUnused || ifEmpty) throw new HttpError(400, "force does not ask the queue whether it is unused or empty");
      await withTimeout(node, () => node.broker.changes.apply({ kind: "delete-queue", id }, requester.actor));
    } else {
      await withTimeout(node, () =>
        requester
          .caller()
          .deleteQueue(name, { ifUnused, ifEmpty }, (queue) => requireLeader(node, queue, HOW_TO_FORCE)),
      );
    }
    return reply.code(204).send();
  });
  api.delete(`${QUEUE}/contents`, open, async ({ requester }, reply) => {
    await withTimeout(node, () =>
      requester.caller().purgeQueue(requester.param("queue"), (queue) => requireLeader(node, queue)),
    );
    return reply.code(204).send();
  });
}
