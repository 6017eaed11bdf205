import { availableParallelism } from "node:os";
import { DIALECT } from "../../../amqp/dialect.ts";
import type { Counters } from "../../../broker/counters.ts";
import { levelOf } from "../../../catalog/features/levels.ts";
import type { Address } from "../../../platform/network/network.ts";
import { forEachInSlices } from "../../../primitives/slices.ts";
import { sum } from "../../../primitives/sum.ts";
import { type MessageTotal, nodeTotals } from "../../message-totals.ts";
import { NodeQuery } from "../../node-query.ts";
import type { NodeView } from "../../node-view.ts";
import { selector } from "./clients.ts";
import type {
  ChurnTotal,
  ListenerRow,
  NodeGauge,
  NodeOverview,
  NodeRow,
  Overview,
  Vitals,
  WriteTotal,
} from "./node-shapes.ts";
import { nodeTraits, overviewTraits } from "./node-traits.ts";
import type { QueueReports } from "./queues.ts";
import { addStats, atRest, Rates, type Readings } from "./rates.ts";

/** Describes the nodes, and adds up their shares of the cluster's totals. */
export class NodeReports {
  readonly #node: NodeView;
  readonly #queues: QueueReports;
  readonly #messages: Rates<Counters, MessageTotal>;
  readonly #churn: Rates<NodeView, ChurnTotal>;
  readonly #writes: Rates<NodeView, WriteTotal>;
  readonly #levels: Rates<NodeView, NodeGauge>;
  readonly #vitals: NodeQuery<null, Vitals>;
  readonly #shares: NodeQuery<readonly string[] | null, NodeOverview>;
  /** By member. */
  readonly #lastShares = new Map<string, NodeOverview>();

  constructor(node: NodeView, queues: QueueReports) {
    const { clock } = node.context;
    this.#node = node;
    this.#queues = queues;
    this.#messages = new Rates(clock, nodeTotals);
    this.#churn = new Rates(clock, churnTotals);
    this.#writes = new Rates(clock, writeTotals);
    this.#levels = new Rates(clock, levelsOf, "gauges");
    this.#vitals = new NodeQuery(node, "node-vitals", () => this.vitals());
    this.#shares = new NodeQuery(node, "node-share", (vhosts) => this.#ownShare(vhosts));
  }

  async sample(): Promise<void> {
    await this.#messages.sample([this.#node.broker.counters]);
    for (const rates of [this.#churn, this.#writes, this.#levels]) await rates.sample([this.#node]);
  }

  list(): Promise<NodeRow[]> {
    return Promise.all(
      this.#node.broker.groups.admission.nodes.map(async (node) => {
        const silent = { name: node.name, type: "disc", running: false, weir_version: node.version };
        return { ...((await this.#vitals.ask(node.member, null)) ?? silent), feature_level: levelOf(node) };
      }),
    );
  }

  /** For a user who sees only some vhosts, it counts those, and has nothing that is about the whole cluster. */
  async overview(vhostNames: readonly string[] | null): Promise<Overview> {
    const { broker, context } = this.#node;
    const { settings, version } = context;
    const vhosts = vhostNames?.flatMap((name) => broker.catalog.vhost(name) ?? []) ?? [...broker.catalog.vhosts()];
    const [asked, { all: queues }] = await Promise.all([
      Promise.all(broker.groups.members.map((member) => this.#shareOf(member, vhostNames))),
      this.#queues.totals(vhosts),
    ]);
    const shares = asked.flatMap(({ share }) => share ?? []);
    const total = (name: keyof NodeOverview["counts"]): number => sum(shares, ({ counts }) => counts[name]);
    // Every node counts each queue that is created or deleted.
    const { queue_created, queue_created_details, queue_deleted, queue_deleted_details } = this.#churn.of(this.#node);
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
      stale: queues.isStale || asked.some(({ isStale }) => isStale),
      queue_totals: queues.lengths,
      object_totals: {
        connections: total("connections"),
        channels: total("channels"),
        consumers: queues.consumers,
        queues: sum(vhosts, ({ queues }) => queues.size),
        exchanges: sum(vhosts, ({ exchanges }) => exchanges.size),
      },
      ...(!vhostNames && {
        message_stats: addStats(shares.map(({ messages }) => messages)),
        churn_rates: {
          ...addStats(shares.map(({ churn }) => churn)),
          queue_created,
          queue_created_details,
          queue_deleted,
          queue_deleted_details,
        },
        listeners: shares.flatMap(({ listeners }) => listeners),
      }),
    };
  }

  listeners(): ListenerRow[] {
    const { context, listener, httpPorts, broker } = this.#node;
    const { address } = broker.groups.admission.own;
    const ports: [string, Address][] = [...listener.ports, ...httpPorts];
    if (address) ports.push(["clustering", address]);
    return ports.map(([protocol, { host, port }]) => ({
      node: context.settings.node_name,
      protocol,
      ip_address: host,
      port,
      tls: protocol === "amqp/ssl" || protocol === "clustering",
    }));
  }

  vitals(): Vitals {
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
      ...this.#levels.of(this.#node),
      ...this.#churn.of(this.#node),
      ...this.#writes.of(this.#node),
      ...nodeTraits(this.#node),
    };
  }

  /** What a silent node had counted stays in the totals, which would otherwise fall. Its clients do not. */
  async #shareOf(
    member: string,
    vhostNames: readonly string[] | null,
  ): Promise<{ share?: NodeOverview; isStale: boolean }> {
    const share = await this.#shares.ask(member, vhostNames);
    if (share) {
      this.#lastShares.set(member, share);
      return { share, isStale: false };
    }
    const last = this.#lastShares.get(member);
    const gone = { counts: { connections: 0, channels: 0 }, listeners: [] };
    return { share: last && { ...gone, messages: atRest(last.messages), churn: atRest(last.churn) }, isStale: true };
  }

  async #ownShare(vhostNames: readonly string[] | null): Promise<NodeOverview> {
    const { broker, listener } = this.#node;
    const isSelected = selector({ vhosts: vhostNames ?? undefined });
    const counts = { connections: 0, channels: 0 };
    await forEachInSlices(listener.connections, (connection) => {
      if (!isSelected(connection)) return;
      counts.connections++;
      counts.channels += connection.channels.length;
    });
    const [messages, churn] = [this.#messages.of(broker.counters), this.#churn.of(this.#node)];
    return { counts, messages, churn, listeners: this.listeners() };
  }
}

/** The log syncs each write. */
function writeTotals({ log }: NodeView): Readings<WriteTotal> {
  const { flushBytes } = log.stats;
  const count = sum(flushBytes.counts, (inBucket) => inBucket);
  return { io_write_bytes: flushBytes.sum, io_write_count: count, io_sync_count: count };
}

function levelsOf({ memory, disk, listener, log, countOpenFiles }: NodeView): Readings<NodeGauge> {
  return {
    mem_used: memory.bytes,
    disk_free: disk.bytes,
    fd_used: countOpenFiles(),
    sockets_used: listener.connections.size,
    io_sync_avg_time: log.stats.syncTime.recentMs ?? 0,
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
