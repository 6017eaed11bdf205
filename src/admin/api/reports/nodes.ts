import { availableParallelism } from "node:os";
import { DIALECT } from "../../../amqp/dialect.ts";
import type { Counters } from "../../../broker/counters.ts";
import { levelOf } from "../../../catalog/features/levels.ts";
import { forEachInSlices } from "../../../primitives/slices.ts";
import { sum } from "../../../primitives/sum.ts";
import { TLS_PROTOCOLS } from "../../../settings/tls.ts";
import type { MessageHistory } from "../../history/message-history.ts";
import { Recorder } from "../../history/recorder.ts";
import {
  addStats,
  atRest,
  type Readings,
  type SampleGrid,
  type SampleGrids,
  type Stats,
  withSamples,
} from "../../history/stats.ts";
import { listenersOf } from "../../listeners.ts";
import { MESSAGE_TOTALS, type MessageTotal, nodeTotals } from "../../message-totals.ts";
import { NodeQuery } from "../../node-query.ts";
import type { NodeView } from "../../node-view.ts";
import { selector } from "./clients.ts";
import {
  CHURN_TOTALS,
  type ChurnTotal,
  type ListenerRow,
  NODE_GAUGES,
  type NodeGauge,
  type NodeOverview,
  type NodeRow,
  type Overview,
  type Vitals,
  WRITE_TOTALS,
  type WriteTotal,
} from "./node-shapes.ts";
import { nodeTraits, overviewTraits } from "./node-traits.ts";
import type { QueueReports } from "./queues.ts";

interface OverviewRequest {
  /** Null for all. */
  readonly vhosts: readonly string[] | null;
  /** For the churn. */
  readonly grid: SampleGrid | undefined;
}

/** Describes the nodes, and adds up their parts of the cluster's totals. */
export class NodeReports {
  readonly #node: NodeView;
  readonly #queues: QueueReports;
  readonly #history: MessageHistory;
  readonly #messages: Recorder<Counters, MessageTotal>;
  readonly #churn: Recorder<NodeView, ChurnTotal>;
  readonly #resources: Recorder<NodeView, WriteTotal | NodeGauge>;
  readonly #vitals: NodeQuery<SampleGrids, Vitals>;
  readonly #overviews: NodeQuery<OverviewRequest, NodeOverview>;
  /** By member, for when it is silent. */
  readonly #lastChurn = new Map<string, Stats<ChurnTotal>>();

  constructor(node: NodeView, queues: QueueReports, history: MessageHistory) {
    const { clock } = node.context;
    this.#node = node;
    this.#queues = queues;
    this.#history = history;
    this.#messages = new Recorder(clock, { counters: MESSAGE_TOTALS, read: nodeTotals });
    this.#churn = new Recorder(clock, { counters: CHURN_TOTALS, read: churnTotals });
    this.#resources = new Recorder<NodeView, WriteTotal | NodeGauge>(clock, {
      counters: WRITE_TOTALS,
      gauges: NODE_GAUGES,
      read: resourcesOf,
    });
    this.#vitals = new NodeQuery(node, "node-vitals", (grids) => this.vitals(grids));
    this.#overviews = new NodeQuery(node, "node-overview", (request) => this.#ownOverview(request));
  }

  async sample(): Promise<void> {
    await this.#messages.sample([this.#node.broker.counters]);
    for (const recorder of [this.#churn, this.#resources]) await recorder.sample([this.#node]);
  }

  list(grids: SampleGrids = {}): Promise<NodeRow[]> {
    return Promise.all(
      this.#node.broker.groups.admission.nodes.map(async (node) => {
        const silent = { name: node.name, type: "disc", running: false, weir_version: node.version };
        return { ...((await this.#vitals.ask(node.member, grids)) ?? silent), feature_level: levelOf(node) };
      }),
    );
  }

  /** For a user who sees only some vhosts, it counts those, and has nothing that is about the whole cluster. */
  async overview(vhostNames: readonly string[] | null, grids: SampleGrids): Promise<Overview> {
    const { broker, context } = this.#node;
    const { settings, version } = context;
    const vhosts = vhostNames?.flatMap((name) => broker.catalog.vhost(name) ?? []) ?? [...broker.catalog.vhosts()];
    const request = { vhosts: vhostNames, grid: grids.node_stats };
    const [parts, { all: queues }] = await Promise.all([
      Promise.all(broker.groups.members.map((member) => this.#partOf(member, request))),
      this.#queues.totals(vhosts),
    ]);
    const total = (name: keyof NodeOverview["counts"]): number => sum(parts, ({ counts }) => counts?.[name] ?? 0);
    const messages = addStats(parts.flatMap((part) => part.messages ?? []));
    const { msg_rates: rateGrid } = grids;
    return {
      ...overviewTraits(this.#node),
      product_name: DIALECT.product,
      product_version: DIALECT.version,
      rabbitmq_version: DIALECT.version,
      management_version: DIALECT.version,
      weir_version: version,
      cluster_name: settings.cluster_name,
      node: settings.node_name,
      default_queue_type: settings.default_queue_type,
      stale: queues.isStale || parts.some(({ counts }) => !counts),
      queue_totals: this.#queues.lengths(queues, vhostNames && vhosts, grids.lengths),
      object_totals: {
        connections: total("connections"),
        channels: total("channels"),
        consumers: queues.consumers,
        queues: sum(vhosts, ({ queues }) => queues.size),
        exchanges: sum(vhosts, ({ exchanges }) => exchanges.size),
      },
      ...(!vhostNames && {
        message_stats: rateGrid ? withSamples(messages, (name) => this.#history.samples(name, rateGrid)) : messages,
        churn_rates: {
          ...addStats(parts.flatMap(({ churn }) => churn ?? [])),
          // Every node counts each queue that is created or deleted, so those are not added up.
          ...this.#churn.stats(this.#node, grids.node_stats, ["queue_created", "queue_deleted"]),
        },
        listeners: parts.flatMap(({ listeners }) => listeners ?? []),
      }),
    };
  }

  listeners(): ListenerRow[] {
    return listenersOf(this.#node).map(({ protocol, host, port }) => ({
      node: this.#node.context.settings.node_name,
      protocol,
      ip_address: host,
      port,
      tls: ["clustering", ...Object.values(TLS_PROTOCOLS)].includes(protocol),
    }));
  }

  vitals({ node_stats: grid }: SampleGrids = {}): Vitals {
    const { context, memory, disk, listener, maxOpenFiles } = this.#node;
    return {
      name: context.settings.node_name,
      type: "disc",
      running: true,
      weir_version: context.version,
      os_pid: String(process.pid),
      uptime: Math.round(process.uptime() * 1000),
      processors: availableParallelism(),
      partitions: [],
      mem_limit: memory.limitBytes,
      mem_alarm: context.alarms.isRaised("memory"),
      disk_free_limit: disk.limitBytes,
      disk_free_alarm: context.alarms.isRaised("disk"),
      fd_total: maxOpenFiles,
      sockets_total: listener.maxConnections,
      ...this.#resources.stats(this.#node, grid),
      ...this.#churn.stats(this.#node, grid),
      ...nodeTraits(this.#node),
    };
  }

  /** What a silent node had counted stays in the totals, which would otherwise fall. Its clients do not. */
  async #partOf(member: string, request: OverviewRequest): Promise<Partial<NodeOverview>> {
    const part = await this.#overviews.ask(member, request);
    if (part) {
      this.#history.note(member, part.messages);
      this.#lastChurn.set(member, atRest<ChurnTotal>(part.churn));
      return part;
    }
    const messages = this.#history.lastOf(member);
    return { messages: messages && atRest(messages), churn: this.#lastChurn.get(member) };
  }

  async #ownOverview({ vhosts, grid }: OverviewRequest): Promise<NodeOverview> {
    const { broker, listener } = this.#node;
    const isSelected = selector({ vhosts: vhosts ?? undefined });
    const counts = { connections: 0, channels: 0 };
    await forEachInSlices(listener.connections, (connection) => {
      if (!isSelected(connection)) return;
      counts.connections++;
      counts.channels += connection.channels.length;
    });
    const [messages, churn] = [this.#messages.stats(broker.counters), this.#churn.stats(this.#node, grid)];
    return { counts, messages, churn, listeners: this.listeners() };
  }
}

function resourcesOf({ memory, disk, listener, log, countOpenFiles }: NodeView): Readings<WriteTotal | NodeGauge> {
  const { flushBytes, syncTime } = log.stats;
  // The log syncs each write.
  const flushCount = sum(flushBytes.counts, (inBucket) => inBucket);
  return {
    io_write_bytes: flushBytes.sum,
    io_write_count: flushCount,
    io_sync_count: flushCount,
    mem_used: memory.bytes,
    disk_free: disk.bytes,
    fd_used: countOpenFiles(),
    sockets_used: listener.connections.size,
    io_sync_avg_time: syncTime.recentMs ?? 0,
  };
}

function churnTotals({ broker: { counters, groups } }: NodeView): Readings<ChurnTotal> {
  return {
    connection_created: counters.connectionsOpened,
    connection_closed: counters.connectionsClosed,
    channel_created: counters.channelsOpened,
    channel_closed: counters.channelsClosed,
    queue_declared: counters.queuesDeclared,
    queue_created: groups.queues.churn.created,
    queue_deleted: groups.queues.churn.deleted,
  };
}
