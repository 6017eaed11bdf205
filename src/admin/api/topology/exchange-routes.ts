import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { exchangeJson } from "../../../broker/definitions/export.ts";
import { exchangeShape, exchangeTraits } from "../../../broker/definitions/shapes.ts";
import { requireExchange } from "../../../catalog/lookups.ts";
import { DELAYED_EXCHANGE_TYPE, type ExchangeRecord } from "../../../catalog/records.ts";
import { holdingQueueNameOf } from "../../../catalog/routing/delayed.ts";
import { flatMapLazily } from "../../../primitives/slices.ts";
import type { SampleGrid } from "../../history/stats.ts";
import type { NodeView } from "../../node-view.ts";
import { parse } from "../errors.ts";
import { type RowMaker, sendList, sendRow } from "../listing.ts";
import { policyFields } from "../reports/queues.ts";
import type { Reports } from "../reports/reports.ts";
import { openTo } from "../requester.ts";
import { withTimeout } from "../timeouts.ts";

const EXCHANGE = "/exchanges/:vhost/:exchange";

const declarationShape = exchangeShape.extend({ type: z.string().default("direct") });
const deletionQuery = z.object({ "if-unused": z.stringbool().default(false) });

export function addExchangeRoutes(api: FastifyInstance, node: NodeView, reports: Reports): void {
  const open = openTo("management");
  const describe = async (
    exchanges: readonly ExchangeRecord[],
    grid?: SampleGrid,
  ): Promise<RowMaker<ExchangeRecord>> => {
    const statsOf = await reports.traffic.ofExchanges(exchanges, grid);
    const holdingQueues = exchanges
      .filter(({ type }) => type === DELAYED_EXCHANGE_TYPE)
      .flatMap((of) => node.broker.catalog.vhost(of.vhost)?.queues.get(holdingQueueNameOf(of)) ?? []);
    const delayedCounts = new Map<ExchangeRecord | undefined, number | undefined>();
    await reports.queues.figures.visit(holdingQueues, false, ({ vhost, holdsFor = "" }, figures) => {
      const exchange = node.broker.catalog.vhost(vhost)?.exchanges.get(holdsFor);
      // Those that are due still count until their queues have them.
      delayedCounts.set(exchange, figures && figures.counts.delayed + figures.counts.deadLetters);
    });
    return (of) => ({
      message_stats: statsOf(of),
      messages_delayed: delayedCounts.get(of),
      ...exchangeJson(of),
      ...policyFields(node.broker.catalog, of),
    });
  };

  for (const url of ["/exchanges", "/exchanges/:vhost"]) {
    api.get(url, open, ({ requester }, reply) => {
      const records = flatMapLazily(requester.vhosts(), ({ exchanges }) => exchanges.values());
      return sendList(reply, records, describe);
    });
  }
  api.get(EXCHANGE, open, async ({ requester }, reply) => {
    const exchange = requireExchange(requester.vhost(), requester.exchangeName());
    return sendRow(reply, (await describe([exchange], reports.gridsOf(reply.request).msg_rates))(exchange));
  });
  api.put(EXCHANGE, open, async ({ requester, body }, reply) => {
    const request = { name: requester.exchangeName(), ...exchangeTraits(parse(declarationShape, body)) };
    const isNew = !requester.vhost().exchanges.has(request.name);
    await withTimeout(node, () => requester.caller().declareExchange(request));
    return reply.code(isNew ? 201 : 204).send();
  });
  api.delete(EXCHANGE, open, async ({ requester, query }, reply) => {
    const { name } = requireExchange(requester.vhost(), requester.exchangeName());
    await withTimeout(node, () => requester.caller().deleteExchange(name, parse(deletionQuery, query)["if-unused"]));
    return reply.code(204).send();
  });
}
