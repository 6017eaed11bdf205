import type { FastifyInstance } from "fastify";
import type { QueueRecord } from "../../../catalog/records.ts";
import { filterInSlices, forEachInSlices } from "../../../primitives/slices.ts";
import type { NodeView } from "../../node-view.ts";
import type { ConsumerRow } from "./client-shapes.ts";
import { ClientReports, type ClientSelection } from "./clients.ts";
import { NodeReports } from "./nodes.ts";
import { QueueTotals } from "./queue-totals.ts";
import { QueueReports } from "./queues.ts";
import { SAMPLE_PERIOD_MS } from "./rates.ts";
import { TrafficReports } from "./traffic.ts";

/** What this node can tell of the whole cluster. It answers its peers' questions, too. */
export class Reports {
  readonly nodes: NodeReports;
  readonly queues: QueueReports;
  readonly clients: ClientReports;
  readonly traffic: TrafficReports;
  readonly #node: NodeView;
  #isSampling = false;

  constructor(app: FastifyInstance, node: NodeView) {
    this.#node = node;
    this.queues = new QueueReports(node);
    this.nodes = new NodeReports(node, this.queues);
    this.clients = new ClientReports(node);
    this.traffic = new TrafficReports(node);
    const timer = node.context.clock.every(SAMPLE_PERIOD_MS, () => void this.#sample().catch(node.failed));
    app.addHook("onClose", async () => timer.cancel());
  }

  /** A consumer's node does not know whether it is a queue's single active one. The queue's leader does. */
  async consumers(selection: ClientSelection): Promise<ConsumerRow[]> {
    const rows = await this.clients.list("consumers", selection);
    const waiting = await filterInSlices(rows, ({ active }) => !active);
    const recordOf = ({ queue }: ConsumerRow): QueueRecord | undefined =>
      this.#node.broker.catalog.vhost(queue.vhost)?.queues.get(queue.name);
    const records = new Set<QueueRecord | undefined>();
    await forEachInSlices(waiting, (row) => records.add(recordOf(row)));
    records.delete(undefined);
    const unclaimed = new Set<string>();
    await this.queues.figures.visit(records as Set<QueueRecord>, true, ({ id }, figures) =>
      unclaimed.add(`${id} ${figures?.activity?.active_consumer_since}`),
    );
    await forEachInSlices(waiting, (row) => {
      row.active = unclaimed.delete(`${recordOf(row)?.id} ${row.subscribed_at}`);
      if (row.active) row.activity_status = "single_active";
    });
    return rows;
  }

  /** Returns what adds its figures to the row of each of these vhosts. */
  async describeVhosts(rows: readonly { name: string }[]): Promise<(row: { name: string }) => object> {
    const { admission, peers, catalog } = this.#node.broker.groups;
    const vhosts = rows.flatMap(({ name }) => catalog.vhost(name) ?? []);
    const [{ byVhost }, statsOf] = await Promise.all([this.queues.totals(vhosts), this.traffic.ofVhosts(vhosts)]);
    const states = admission.nodes.map(({ name, member }) => [name, peers.isLinked(member) ? "running" : "nodedown"]);
    return (row) => {
      const { lengths, isStale } = byVhost.get(row.name) ?? new QueueTotals();
      const vhost = catalog.vhost(row.name);
      return {
        tracing: false,
        ...row,
        cluster_state: Object.fromEntries(states),
        ...lengths,
        message_stats: vhost && statsOf(vhost),
        stale: isStale,
      };
    };
  }

  async #sample(): Promise<void> {
    if (this.#isSampling) return;
    this.#isSampling = true;
    for (const part of [this.nodes, this.queues.figures, this.clients.rows, this.traffic]) await part.sample();
    this.#isSampling = false;
  }
}
