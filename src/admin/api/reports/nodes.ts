import { availableParallelism } from "node:os";
import type { Counters } from "../../../broker/counters.ts";
import { levelOf } from "../../../catalog/features/levels.ts";
import { DIALECT } from "../../../connection/handshake.ts";
import type { Address } from "../../../platform/network.ts";
import { sum } from "../../../platform/sum.ts";
import type { NodeView } from "../../node-view.ts";
import { Survey } from "../../survey.ts";
import type { ChurnTotal, ListenerRow, MessageTotal, NodeRow, Overview, Share, Vitals } from "./node-shapes.ts";
import { addStats, Rates, type Totals } from "./rates.ts";

/** Describes the nodes, and adds up their shares of the cluster's totals. */
export class NodeReports {
  readonly #node: NodeView;
  readonly #httpAddress: () => Address;
  readonly #messages: Rates<Counters, MessageTotal>;
  readonly #churn: Rates<NodeView, ChurnTotal>;
  readonly #vitals: Survey<null, Vitals>;
  readonly #shares: Survey<readonly string[] | null, Share>;

  constructor(node: NodeView, httpAddress: () => Address) {
    this.#node = node;
    this.#httpAddress = httpAddress;
    this.#messages = new Rates(node.context.clock, messageTotals);
    this.#churn = new Rates(node.context.clock, churnTotals);
    this.#vitals = new Survey(node, "node-vitals", () => this.vitals());
    this.#shares = new Survey(node, "node-share", (vhosts) => this.share(vhosts));
  }

  sample(): void {
    this.#messages.sample([this.#node.broker.counters]);
    this.#churn.sample([this.#node]);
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
    const shares = await this.#shares.askAll(vhostNames);
    const vhosts = vhostNames?.flatMap((name) => broker.catalog.vhost(name) ?? []) ?? [...broker.catalog.vhosts()];
    const total = (name: keyof Share["counts"]): number => sum(shares, ({ counts }) => counts[name]);
    return {
      product_name: DIALECT.product,
      product_version: DIALECT.version,
      rabbitmq_version: DIALECT.version,
      management_version: DIALECT.version,
      weir_version: version,
      cluster_name: settings.cluster_name,
      node: settings.node_name,
      default_queue_type: settings.default_queue_type,
      rates_mode: "basic",
      queue_totals: {
        messages: total("ready") + total("unacknowledged"),
        messages_ready: total("ready"),
        messages_unacknowledged: total("unacknowledged"),
      },
      object_totals: {
        connections: total("connections"),
        channels: total("channels"),
        consumers: total("consumers"),
        queues: sum(vhosts, ({ queues }) => queues.size),
        exchanges: sum(vhosts, ({ exchanges }) => exchanges.size),
      },
      ...(!vhostNames && {
        message_stats: addStats(shares.map(({ messages }) => messages)),
        churn_rates: addStats(shares.map(({ churn }) => churn)),
        listeners: shares.flatMap(({ listeners }) => listeners),
      }),
    };
  }

  listeners(): ListenerRow[] {
    const node = this.#node.context.settings.node_name;
    const ports: [string, Address][] = [...this.#node.listener.ports, ["http", this.#httpAddress()]];
    return ports.map(([protocol, { host, port }]) => ({ node, protocol, ip_address: host, port }));
  }

  vitals(): Vitals {
    const { context, memory, disk, listener, maxOpenFiles, countOpenFiles } = this.#node;
    return {
      name: context.settings.node_name,
      type: "disc",
      running: true,
      weir_version: context.version,
      os_pid: String(process.pid),
      uptime: Math.round(process.uptime() * 1000),
      processors: availableParallelism(),
      partitions: [],
      mem_used: memory.bytes,
      mem_limit: memory.limitBytes,
      mem_alarm: context.alarms.isRaised("memory"),
      disk_free: disk.bytes,
      disk_free_limit: disk.limitBytes,
      disk_free_alarm: context.alarms.isRaised("disk"),
      fd_used: countOpenFiles(),
      fd_total: maxOpenFiles,
      sockets_used: listener.connections.size,
      ...this.#churn.of(this.#node),
    };
  }

  share(vhostNames: readonly string[] | null): Share {
    const { broker, listener } = this.#node;
    const allowed = vhostNames && new Set(vhostNames);
    const counts = { ready: 0, unacknowledged: 0, consumers: 0, connections: 0, channels: 0 };
    for (const { record, leader } of broker.groups.queues.replicas.values()) {
      if (!leader || allowed?.has(record.vhost) === false) continue;
      const own = leader.counts;
      for (const name of ["ready", "unacknowledged", "consumers"] as const) counts[name] += own[name];
    }
    for (const { session, channels } of listener.connections) {
      if (!session || allowed?.has(session.caller.vhostName) === false) continue;
      counts.connections++;
      counts.channels += channels.length;
    }
    const [messages, churn] = [this.#messages.of(broker.counters), this.#churn.of(this.#node)];
    return { counts, messages, churn, listeners: this.listeners() };
  }
}

function messageTotals(counters: Counters): Totals<MessageTotal> {
  const outgoing = Object.values(counters.deliveries);
  return {
    publish: counters.received,
    confirm: counters.confirmed,
    return_unroutable: counters.unroutableReturned,
    drop_unroutable: counters.unroutableDropped,
    deliver: sum(outgoing, (of) => of.consumeManualAck),
    deliver_no_ack: sum(outgoing, (of) => of.consumeAutoAck),
    get: sum(outgoing, (of) => of.getManualAck),
    get_no_ack: sum(outgoing, (of) => of.getAutoAck),
    get_empty: sum(outgoing, (of) => of.getEmpty),
    deliver_get: sum(outgoing, (of) => of.consumeManualAck + of.consumeAutoAck + of.getManualAck + of.getAutoAck),
    redeliver: sum(outgoing, (of) => of.redelivered),
    ack: sum(outgoing, (of) => of.acknowledged),
  };
}

function churnTotals({ broker: { counters } }: NodeView): Totals<ChurnTotal> {
  return {
    connection_created: counters.connectionsOpened,
    connection_closed: counters.connectionsClosed,
    channel_created: counters.channelsOpened,
    channel_closed: counters.channelsClosed,
    queue_declared: counters.queuesDeclared,
  };
}
