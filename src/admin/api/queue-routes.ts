import type { FastifyInstance } from "fastify";
import { requireQueue } from "../../catalog/lookups.ts";
import { sendList, sendRow } from "./listing.ts";
import type { Reports } from "./reports/reports.ts";
import { openTo } from "./visitor.ts";

export function addQueueRoutes(api: FastifyInstance, reports: Reports): void {
  const open = openTo("management");

  for (const url of ["/queues", "/queues/detailed", "/queues/:vhost"]) {
    api.get(url, open, ({ visitor }, reply) => {
      const records = visitor.vhosts().flatMap(({ queues }) => [...queues.values()]);
      return sendList(reply, records, (page) => reports.queues.describe(page));
    });
  }
  api.get("/queues/:vhost/:queue", open, async ({ visitor }, reply) => {
    const record = requireQueue(visitor.vhost(), visitor.param("queue"));
    const [row] = await reports.queues.describe([record]);
    const consumers = row?.consumers ? await reports.consumers({ vhosts: [record.vhost] }) : [];
    return sendRow(reply, { ...row, consumer_details: consumers.filter(({ queue }) => queue.name === record.name) });
  });
}
