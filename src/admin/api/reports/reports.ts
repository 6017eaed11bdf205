import type { FastifyInstance, FastifyRequest } from "fastify";
import type { QueueRecord } from "../../../catalog/records.ts";
import { filterInSlices, forEachInSlices } from "../../../primitives/slices.ts";
import type { NodeHistory } from "../../history/node-history.ts";
import type { SampleGrids } from "../../history/stats.ts";
import { SAMPLE_PERIOD_MS } from "../../history/time-series.ts";
import type { NodeView } from "../../node-view.ts";
import type { ConsumerRow } from "./client-shapes.ts";
import { ClientReports, type ClientSelection } from "./clients.ts";
import { NodeReports } from "./nodes.ts";
import { QueueTotals } from "./queue-totals.ts";
import { QueueReports } from "./queues.ts";
import { sampleGridsOf } from "./sample-grids.ts";
import { TrafficReports } from "./traffic.ts";

/** The `consumer_details` of a queue or channel with more consumers have no samples: that reply is made in one piece. */
const MAX_SAMPLED_CONSUMERS = 100;

/** What this node reports of the whole cluster, and of itself to its peers. It takes the samples of the history. */
export class Reports {
  readonly nodes: NodeReports;
  readonly queues: QueueReports;
  readonly clients: ClientReports;
  readonly traffic: TrafficReports;
  readonly #node: NodeView;
  readonly #history: NodeHistory;
  #isSampling = false;

  constructor(app: FastifyInstance, node: NodeView, history: NodeHistory) {
    this.#node = node;
    this.#history = history;
    this.queues = new QueueReports(node, history.queues);
    this.nodes = new NodeReports(node, this.queues, history.messages);
    this.clients = new ClientReports(node, history.clients);
    this.traffic = new TrafficReports(node, history.clients);
    const timer = node.context.clock.every(SAMPLE_PERIOD_MS, () => void this.#sample().catch(node.failed));
    app.addHook("onClose", async () => timer.cancel());
  }

  /** The samples of the history that a request asks for. A list gets fewer of each figure than one object does. */
  gridsOf({ query }: FastifyRequest, reply: "one" | "list" = "one"): SampleGrids {
    return sampleGridsOf(query, this.#node.context.clock.wallMs(), reply);
  }

  /** The same for the consumers of one queue or channel, which has `count` of them. */
  consumerGridsOf(request: FastifyRequest, count: number): SampleGrids {
    return count <= MAX_SAMPLED_CONSUMERS ? this.gridsOf(request, "list") : {};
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
  async describeVhosts(
    rows: readonly { name: string }[],
    grids: SampleGrids = {},
  ): Promise<(row: { name: string }) => object> {
    const { admission, peers, catalog } = this.#node.broker.groups;
    const vhosts = rows.flatMap(({ name }) => catalog.vhost(name) ?? []);
    const [{ byVhost }, statsOf] = await Promise.all([
      this.queues.totals(vhosts),
      this.traffic.ofVhosts(vhosts, grids.msg_rates),
    ]);
    const states = admission.nodes.map(({ name, member }) => [name, peers.isLinked(member) ? "running" : "nodedown"]);
    return (row) => {
      const totals = byVhost.get(row.name) ?? new QueueTotals();
      const vhost = catalog.vhost(row.name);
      return {
        tracing: false,
        ...row,
        cluster_state: Object.fromEntries(states),
        ...this.queues.lengths(totals, vhost ? [vhost] : [], grids.lengths),
        message_stats: vhost && statsOf(vhost),
        stale: totals.isStale,
      };
    };
  }

  async #sample(): Promise<void> {
    if (this.#isSampling) return;
    this.#isSampling = true;
    for (const part of [this.#history, this.nodes, this.traffic]) await part.sample();
    this.#isSampling = false;
  }
}
