import type { QueueRecord } from "../../catalog/records.ts";
import { HELD_BY_BUDGET } from "../../flow/budget.ts";
import type { QueueClient } from "../../groups/client/queue-client.ts";
import { formatAddress } from "../../platform/network/network.ts";
import { filterInSlices, forEachInSlices, mapLazily } from "../../primitives/slices.ts";
import { sum } from "../../primitives/sum.ts";
import type { QueueLeader, Traffic } from "../../queue/leader/leader.ts";
import type { ClientChannel, ClientConnection, ClientLogin } from "../../transport/client.ts";
import { consumersOf } from "../channels.ts";
import type { Gauge, NodeView } from "../node-view.ts";
import type { ByteGauge, FlowChannel, FlowConnection, Trend } from "./body.ts";
import {
  fallsBehind,
  groupByCause,
  type HeldGroup,
  type Observation,
  type QueuePart,
  type Scope,
  visibleQueues,
} from "./observation.ts";
import { topConnections, topRanked, topRankedInSlices } from "./ranking.ts";

/** Rates come from two looks this far apart, so nothing is recorded while nobody asks. */
const WINDOW_MS = 500;
const MAX_LABEL_LENGTH = 100;

interface Mark extends Traffic {
  readonly ready: number;
}

/** Looks at this node for whoever makes a diagnosis. */
export class Observer {
  readonly #node: NodeView;
  /** Of the last window. */
  readonly #trends = new WeakMap<QueueLeader, Trend>();

  constructor(node: NodeView) {
    this.#node = node;
  }

  async observe(scope: Scope | null): Promise<Observation> {
    const { context, listener } = this.#node;
    const { clock } = context;
    const beganMs = clock.nowMs();
    const marks = new Map<QueueLeader, Mark>();
    const published = new Map<ClientConnection, number>();
    await this.#forEachLeader(await visibleQueues(this.#node, scope), (leader) => marks.set(leader, markOf(leader)));
    await forEachInSlices(listener.connections, (connection) => published.set(connection, publishedBy(connection)));
    await new Promise<void>((resolve) => clock.after(WINDOW_MS, resolve));
    const seconds = (clock.nowMs() - beganMs) / 1000;
    const perSecond = (change: number): number => Math.round(change / seconds);

    const queues = await visibleQueues(this.#node, scope);
    const totals = { messages_ready: 0, messages_unacknowledged: 0, publish_rate: 0, deliver_rate: 0, ack_rate: 0 };
    const summed = Object.keys(totals) as (keyof typeof totals)[];
    await this.#forEachLeader(queues, (leader) => {
      const trend = trendOf(leader, marks.get(leader), perSecond);
      this.#trends.set(leader, trend);
      for (const figure of summed) totals[figure] += trend[figure];
    });
    const byLabel = new Map<string, QueueRecord>();
    await forEachInSlices(queues, ({ label, record }) => byLabel.set(label, record));
    const connections: FlowConnection[] = [];
    await forEachInSlices(listener.connections, (connection) => {
      const { login } = connection;
      if (!login || !maySee(scope, login)) return;
      const rate = perSecond(Math.max(0, publishedBy(connection) - (published.get(connection) ?? 0)));
      connections.push(this.#describe(connection, login, rate, byLabel));
    });
    const held = await filterInSlices(connections, ({ hold }) => hold !== null);
    const heldGroups = await groupByCause(mapLazily(held, (first) => ({ count: 1, first }) as HeldGroup));
    const notable = await filterInSlices(connections, ({ hold, publish_rate, channel }) =>
      Boolean(hold || publish_rate > 0 || channel?.pending_commands),
    );
    return {
      node: this.#describeNode(scope, held),
      totals: { connections: connections.length, held: held.length, ...totals },
      connections: await topConnections(
        notable,
        heldGroups.map(({ first }) => first.name),
      ),
      heldGroups,
      candidates: await this.#rankQueues(queues, heldGroups),
    };
  }

  async inspect(ids: readonly number[]): Promise<QueuePart[]> {
    const { broker, listener } = this.#node;
    const { clients, replicas } = broker.groups.queues;
    const countsById = new Map(ids.map((id) => [id, { count: 0, at_prefetch: 0, not_reading: 0 }]));
    const consumers = consumersOf(listener);
    await forEachInSlices(consumers, ({ queue, stall }) => {
      const counts = countsById.get(queue.record.id);
      if (!counts) return;
      counts.count++;
      if (stall) counts[stall === "socket" ? "not_reading" : "at_prefetch"]++;
    });
    return [...countsById].map(([id, consumers]) => {
      const client = clients.get(id);
      const account = client && broker.budget.find(client);
      const replica = replicas.get(id);
      return {
        pendingCommands: client?.pendingCommands ?? 0,
        account: account ? { bytes: account.bytes, is_stuck: account.isStuck } : null,
        consumers,
        storedIndex: replica?.group?.storedIndex ?? null,
        leader: replica?.leader
          ? {
              lastIndex: replica.group?.raft.lastIndex ?? 0,
              usesLog: replica.group !== undefined || replica.isSpilling || replica.holds.recent !== undefined,
              backedUpDeadLetters: replica.leader.backedUpDeadLetters,
              trend: this.#trends.get(replica.leader) ?? null,
            }
          : null,
      };
    });
  }

  #forEachLeader(queues: readonly QueueClient[], visit: (leader: QueueLeader) => void): Promise<void> {
    const { replicas } = this.#node.broker.groups.queues;
    return forEachInSlices(queues, ({ record }) => {
      const leader = replicas.get(record.id)?.leader;
      if (leader) visit(leader);
    });
  }

  /** Those that hold someone come first, then the leaderless, then those that fall behind, then the busiest. */
  async #rankQueues(
    queues: readonly QueueClient[],
    heldGroups: readonly HeldGroup[],
  ): Promise<Observation["candidates"]> {
    const { budget, groups } = this.#node.broker;
    const heldBy = new Map(heldGroups.map(({ count, first }) => [first.hold.queue, count]));
    const ranked = mapLazily(queues, (queue) => {
      const { id } = queue.record;
      const leader = groups.queues.replicas.get(id)?.leader;
      const trend = leader && this.#trends.get(leader);
      const isBehind = leader && trend && fallsBehind(trend, leader.consumers.count);
      const account = budget.find(queue);
      const rank = [
        heldBy.get(id) ?? 0,
        account?.isStuck ? account.bytes : 0,
        Number(!queue.leader),
        leader?.backedUpDeadLetters ?? 0,
        isBehind ? trend.messages_ready : 0,
        trend ? trend.publish_rate + trend.deliver_rate : 0,
        account?.bytes ?? 0,
        trend ? trend.messages_ready + trend.messages_unacknowledged : 0,
      ];
      return { id, rank };
    });
    return topRankedInSlices(ranked, ({ rank }) => rank);
  }

  #describe(
    { name, remote, state, holds, channels, connectionName }: ClientConnection,
    login: ClientLogin,
    rate: number,
    queues: ReadonlyMap<string, QueueRecord>,
  ): FlowConnection {
    const { settings } = this.#node.context;
    const { recent, recentMs } = holds;
    const queue = recent && queues.get(recent.account);
    const [channel = null] = topRanked(
      channels.map((of) => describeChannel(of, settings["credit_flow.initial"])),
      (of) => [Number(of.is_held), of.pending_commands, -of.credit],
      1,
    );
    return {
      name,
      label: (connectionName || formatAddress(remote)).slice(0, MAX_LABEL_LENGTH),
      node: settings.node_name,
      vhost: login.vhost,
      user: login.user,
      state,
      publish_rate: rate,
      hold: recent
        ? { ...recent, queue: queue?.vhost === login.vhost ? queue.id : null, ms: Math.round(recentMs) }
        : null,
      channel,
    };
  }

  #describeNode(scope: Scope | null, held: readonly FlowConnection[]): Observation["node"] {
    const { broker, context, log, memory, disk } = this.#node;
    const { budget, groups } = broker;
    const level = ({ bytes, limitBytes }: Gauge): ByteGauge | null =>
      scope ? null : { bytes, limit_bytes: limitBytes };
    return {
      state: groups.peers.hasLease ? "up" : "cut_off",
      round_trips: [...groups.peers.all.values()].flatMap(({ name, link, roundTripMs }) =>
        name && link ? { node: name, ms: roundTripMs } : [],
      ),
      figures: {
        budget: {
          bytes: budget.usedBytes,
          limit_bytes: budget.limitBytes,
          stuck_bytes: budget.pooledBytes,
          reserved_bytes: sum(context.reservations.pools, (pool) => pool.usedBytes),
          in_line: sum(held, ({ hold }) => Number(hold?.account === HELD_BY_BUDGET.account)),
        },
        log: { sync_ms: log.stats.syncTime.recentMs ?? null, backlog_bytes: log.backlogBytes },
        memory: level(memory),
        disk: level(disk),
      },
    };
  }
}

function maySee(scope: Scope | null, login: ClientLogin): boolean {
  return !scope || (login.user === scope.user && scope.vhosts.includes(login.vhost));
}

function publishedBy({ channels }: ClientConnection): number {
  return sum(channels, ({ publishing }) => publishing.publishedCount);
}

function describeChannel({ id, publishing, holds }: ClientChannel, creditLimit: number): FlowChannel {
  return {
    number: id,
    credit: publishing.credit,
    credit_limit: creditLimit,
    pending_commands: publishing.pendingCommands,
    is_held: holds.recent !== undefined,
  };
}

function markOf({ traffic, counts }: QueueLeader): Mark {
  return { ready: counts.ready, ...traffic };
}

/** A leader that began during the window has no rates yet. */
function trendOf(leader: QueueLeader, earlier: Mark | undefined, perSecond: (change: number) => number): Trend {
  const now = markOf(leader);
  const rate = (figure: keyof Mark): number => perSecond(now[figure] - (earlier ?? now)[figure]);
  return {
    messages_ready: now.ready,
    messages_unacknowledged: leader.counts.unacknowledged,
    publish_rate: rate("published"),
    deliver_rate: rate("delivered"),
    ack_rate: rate("acknowledged"),
    growth_rate: rate("ready"),
  };
}
