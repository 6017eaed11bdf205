import type { AddressInfo } from "node:net";
import type { FastifyInstance } from "fastify";
import type { NodeView } from "../../node-view.ts";
import type { ConsumerRow } from "./client-shapes.ts";
import { ClientReports, type Selection } from "./clients.ts";
import { NodeReports } from "./nodes.ts";
import { QueueReports } from "./queues.ts";
import { SAMPLE_PERIOD_MS } from "./rates.ts";

/** What this node can tell of the whole cluster. It answers its peers' questions, too. */
export class Reports {
  readonly nodes: NodeReports;
  readonly queues: QueueReports;
  readonly clients: ClientReports;
  readonly #node: NodeView;

  constructor(app: FastifyInstance, node: NodeView) {
    this.#node = node;
    this.nodes = new NodeReports(node, () => ({
      host: node.context.settings["management.tcp.ip"] ?? node.context.settings.host,
      port: (app.server.address() as AddressInfo | null)?.port ?? 0,
    }));
    this.queues = new QueueReports(node);
    this.clients = new ClientReports(node);
    const timer = node.context.clock.every(SAMPLE_PERIOD_MS, () => {
      for (const part of [this.nodes, this.queues, this.clients.rows]) part.sample();
    });
    app.addHook("onClose", async () => timer.cancel());
  }

  /** A consumer's node does not know whether it is a queue's single active one. The queue's leader does. */
  async consumers(selection: Selection): Promise<ConsumerRow[]> {
    const { catalog } = this.#node.broker;
    const rows = await this.clients.list("consumers", selection);
    const waiting = rows.filter(({ active }) => !active);
    const records = new Set(waiting.flatMap(({ queue }) => catalog.vhost(queue.vhost)?.queues.get(queue.name) ?? []));
    const queues = await this.queues.describe([...records]);
    const unclaimed = new Set(queues.map((of) => JSON.stringify([of.vhost, of.name, of.active_consumer_since])));
    for (const row of waiting) {
      row.active = unclaimed.delete(JSON.stringify([row.queue.vhost, row.queue.name, row.subscribed_at]));
      if (row.active) row.activity_status = "single_active";
    }
    return rows;
  }
}
