import type { QueueRecord } from "../../catalog/records.ts";
import { filterInSlices, forEachInSlices, mapLazily } from "../../primitives/slices.ts";
import type { ClientChannel, ClientConnection, ClientLogin } from "../../transport/client.ts";
import type { ClientHistory } from "../history/client-history.ts";
import type { NodeView } from "../node-view.ts";
import type { FlowChannel, FlowConnection, FlowConsumer, FlowHold, QueueName } from "./body.ts";
import { briefRate } from "./figures.ts";
import {
  type ConnectionTotal,
  groupByCause,
  groupConsumers,
  groupLoops,
  type HeldGroup,
  type RequeueLoop,
  type Scope,
  vhostFilter,
} from "./observation.ts";
import { topConnections, topRanked } from "./ranking.ts";
import { labelOf, type Symptoms } from "./symptoms.ts";

/** A user without the tag `monitoring` learns that something is wrong with a queue, but not the name of who does it. */
const HIDDEN_CLIENT = { label: "A client of another user", connection: null } as const;

export interface ObservedConnections {
  readonly totals: Record<ConnectionTotal, number>;
  readonly connections: FlowConnection[];
  readonly held: FlowConnection[];
  readonly heldGroups: HeldGroup[];
}

/** Describes this node's clients for a diagnosis, as far as one user may see them. */
export class ClientObserver {
  readonly #node: NodeView;
  readonly #history: ClientHistory;
  readonly #symptoms: Symptoms;

  constructor(node: NodeView, history: ClientHistory, symptoms: Symptoms) {
    this.#node = node;
    this.#history = history;
    this.#symptoms = symptoms;
  }

  async connections(scope: Scope | null): Promise<ObservedConnections> {
    const isVisible = vhostFilter(scope);
    const queues = await this.#holdingQueues();
    const totals = { connections: 0, held: 0, hidden_publishers: 0, hidden_held: 0 };
    const notable: FlowConnection[] = [];
    await forEachInSlices(this.#node.listener.connections, (connection) => {
      const { login, holds, channels } = connection;
      if (!login || !isVisible(login.vhost)) return;
      const isHeld = holds.recent !== undefined;
      const rate = this.#history.publishRateOf(connection);
      const isPublishing = isHeld || rate > 0 || channels.some(({ publishing }) => publishing.pendingCommands > 0);
      if (scope && scope.user !== login.user) {
        totals.hidden_publishers += Number(isPublishing);
        totals.hidden_held += Number(isHeld);
        return;
      }
      totals.connections++;
      totals.held += Number(isHeld);
      if (isPublishing) notable.push(this.#describe(connection, login, rate, queues));
    });
    const held = await filterInSlices(notable, ({ hold }) => hold !== null);
    const heldGroups = await groupByCause(mapLazily(held, (first) => ({ count: 1, first }) as HeldGroup));
    return { totals, connections: await topConnections(notable, heldGroups), held, heldGroups };
  }

  async consumers(scope: Scope | null): Promise<FlowConsumer[]> {
    const isVisible = vhostFilter(scope);
    const troubled = await filterInSlices(await this.#symptoms.consumers(), ({ channel }) => isVisible(channel.vhost));
    return groupConsumers(
      mapLazily(troubled, ({ cause, consumer, held, channel, connection }): FlowConsumer => {
        const rateOf = consumer ? this.#history.consumers.rates(consumer) : this.#history.channels.rates(channel);
        return {
          cause,
          ...clientNames(scope, connection, connection.login?.user),
          channel: channel.id,
          consumer_tag: consumer?.tag ?? null,
          node: this.#node.context.settings.node_name,
          queue: nameOf(held.queue.record),
          prefetch_count: consumer?.prefetchCount ?? 0,
          messages_unacknowledged: held.unackedCount,
          oldest_unacknowledged_ms: held.oldestUnackedMs,
          ack_rate: briefRate(rateOf("ack")),
          redeliver_rate: briefRate(rateOf("redeliver")),
          others: 0,
        };
      }),
    );
  }

  loops(scope: Scope | null): Promise<RequeueLoop[]> {
    const isVisible = vhostFilter(scope);
    return groupLoops(
      this.#symptoms
        .loops()
        .filter(({ queue }) => isVisible(queue.record.vhost))
        .map(({ queue, message: { client, hasOtherClients, times, firstMs, lastMs } }) => ({
          queue: nameOf(queue.record),
          ...clientNames(scope, client, client.user),
          hasOtherClients,
          times,
          ms: lastMs - firstMs,
        })),
    );
  }

  /** A hold names its queue only in words. Returns the queues that hold a connection, by those words. */
  async #holdingQueues(): Promise<Map<string, QueueRecord>> {
    const { listener, broker } = this.#node;
    const accounts = new Set<string>();
    await forEachInSlices(listener.connections, ({ holds: { recent } }) => recent && accounts.add(recent.account));
    const queues = new Map<string, QueueRecord>();
    if (accounts.size === 0) return queues;
    await forEachInSlices(
      broker.groups.queues.clients.values(),
      ({ label, record }) => accounts.has(label) && queues.set(label, record),
    );
    return queues;
  }

  #describe(
    connection: ClientConnection,
    { vhost, user }: ClientLogin,
    rate: number,
    queues: ReadonlyMap<string, QueueRecord>,
  ): FlowConnection {
    const { settings } = this.#node.context;
    const { name, state, holds, channels } = connection;
    const { recent, recentMs } = holds;
    const queue = recent && queues.get(recent.account);
    const hold: FlowHold | null = recent
      ? { ...recent, queue: queue?.vhost === vhost ? queue.id : null, ms: Math.round(recentMs) }
      : null;
    const [channel = null] = topRanked(
      channels.map((of) => describeChannel(of, settings["credit_flow.initial"])),
      (of) => [Number(of.is_held), of.pending_commands, -of.credit],
      1,
    );
    const label = labelOf(connection);
    return { name, label, node: settings.node_name, vhost, user, state, publish_rate: briefRate(rate), hold, channel };
  }
}

function clientNames(
  scope: Scope | null,
  client: Pick<ClientConnection, "name" | "connectionName" | "remote">,
  user: string | undefined,
): Pick<FlowConsumer, "label" | "connection"> {
  return scope && scope.user !== user ? HIDDEN_CLIENT : { label: labelOf(client), connection: client.name };
}

function nameOf({ id, vhost, name }: QueueRecord): QueueName {
  return { id, vhost, name };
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
