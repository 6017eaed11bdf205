import { HELD_BY_BUDGET } from "../../flow/budget.ts";
import type { QueueClient } from "../../groups/client/queue-client.ts";
import { flatMapLazily, forEachInSlices } from "../../primitives/slices.ts";
import { sum } from "../../primitives/sum.ts";
import type { QueueLeader } from "../../queue/leader/leader.ts";
import { stallsOf } from "../channels.ts";
import type { NodeHistory } from "../history/node-history.ts";
import type { Gauge, NodeView } from "../node-view.ts";
import type { ByteGauge, FlowConnection, Trend } from "./body.ts";
import { ClientObserver } from "./client-observer.ts";
import { briefRate } from "./figures.ts";
import { type Observation, type QueuePart, type RateTotal, type Scope, vhostFilter } from "./observation.ts";
import { topRankedInSlices } from "./ranking.ts";
import { Symptoms } from "./symptoms.ts";

const COUNT_OF_STALL = { prefetch: "at_prefetch", credit: "without_credit", socket: "not_reading" } as const;

/** Describes this node for whichever node makes a diagnosis. */
export class Observer {
  readonly #node: NodeView;
  readonly #history: NodeHistory;
  readonly #symptoms: Symptoms;
  readonly #clients: ClientObserver;

  constructor(node: NodeView, history: NodeHistory) {
    this.#node = node;
    this.#history = history;
    this.#symptoms = new Symptoms(node, history);
    this.#clients = new ClientObserver(node, history.clients, this.#symptoms);
  }

  async observe(scope: Scope | null): Promise<Observation> {
    const { totals, connections, held, heldGroups } = await this.#clients.connections(scope);
    const clients = {
      heldGroups,
      consumers: await this.#clients.consumers(scope),
      loops: await this.#clients.loops(scope),
    };
    const { rates, candidates } = await this.#observeQueues(scope, clients);
    return {
      node: this.#describeNode(scope, held),
      totals: { ...totals, ...rates },
      connections,
      ...clients,
      candidates,
    };
  }

  async inspect(ids: readonly number[]): Promise<QueuePart[]> {
    const { broker, listener } = this.#node;
    const { clients, replicas } = broker.groups.queues;
    const countsById = new Map(ids.map((id) => [id, { count: 0, at_prefetch: 0, without_credit: 0, not_reading: 0 }]));
    const stalls = stallsOf(listener, (consumer) => this.#history.clients.recentStallOf(consumer));
    await forEachInSlices(stalls, ({ consumer, reason }) => {
      const counts = countsById.get(consumer.queue.record.id);
      if (!counts) return;
      counts.count++;
      if (reason) counts[COUNT_OF_STALL[reason]]++;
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
        leader:
          client && replica?.leader
            ? {
                lastIndex: replica.group?.raft.lastIndex ?? 0,
                usesLog: replica.group !== undefined || replica.isSpilling || replica.holds.recent !== undefined,
                backedUpDeadLetters: replica.leader.backedUpDeadLetters,
                trend: this.#trendOf(client, replica.leader),
                symptom: this.#symptoms.ofQueue(client) ?? null,
              }
            : null,
      };
    });
  }

  /** Adds up the rates of the queues that this node leads, and ranks all queues by how much they need a closer look. */
  async #observeQueues(
    scope: Scope | null,
    { heldGroups, consumers, loops }: Pick<Observation, "heldGroups" | "consumers" | "loops">,
  ): Promise<Pick<Observation, "candidates"> & { rates: Record<RateTotal, number> }> {
    const { budget, groups } = this.#node.broker;
    const isVisible = vhostFilter(scope);
    const heldBy = new Map(heldGroups.map(({ count, first }) => [first.hold.queue, count]));
    const withTroubledClients = new Set([...consumers, ...loops].map(({ queue }) => queue.id));
    const rates = { publish_rate: 0, deliver_rate: 0, ack_rate: 0, redeliver_rate: 0 };
    const ranked = flatMapLazily(groups.queues.clients.values(), (queue) => {
      const { id, vhost } = queue.record;
      if (!isVisible(vhost)) return [];
      const leader = groups.queues.replicas.get(id)?.leader;
      const trend = leader && this.#trendOf(queue, leader);
      if (trend) {
        rates.publish_rate += trend.publish_rate;
        rates.deliver_rate += trend.deliver_rate;
        rates.ack_rate += trend.ack_rate;
        rates.redeliver_rate += trend.redeliver_rate;
      }
      const account = budget.find(queue);
      const rank = [
        heldBy.get(id) ?? 0,
        account?.isStuck ? account.bytes : 0,
        Number(!queue.leader),
        leader?.backedUpDeadLetters ?? 0,
        Number(withTroubledClients.has(id)),
        trend && this.#symptoms.ofQueue(queue) ? trend.messages_ready : 0,
        trend ? trend.publish_rate + trend.deliver_rate : 0,
        account?.bytes ?? 0,
        trend ? trend.messages_ready + trend.messages_unacknowledged : 0,
      ];
      return [{ id, rank }];
    });
    return { candidates: await topRankedInSlices(ranked, ({ rank }) => rank), rates };
  }

  #trendOf(queue: QueueClient, { counts }: QueueLeader): Trend {
    const rateOf = this.#history.queues.queues.rates(queue);
    return {
      messages_ready: counts.ready,
      messages_unacknowledged: counts.unacknowledged,
      publish_rate: briefRate(rateOf("publish")),
      deliver_rate: briefRate(rateOf("deliver_get")),
      ack_rate: briefRate(rateOf("ack")),
      redeliver_rate: briefRate(rateOf("redeliver")),
      growth_rate: briefRate(rateOf("ready")),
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
