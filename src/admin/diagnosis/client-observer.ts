import type { QueueRecord } from "../../catalog/records.ts";
import { filterInSlices, forEachInSlices, mapInSlices, mapLazily, pause } from "../../primitives/slices.ts";
import type { ClientChannel, ClientConnection, ClientLink, ClientLogin } from "../../transport/client.ts";
import { hasSessions, holdsOf, stateOf } from "../connection-state.ts";
import type { ClientHistory } from "../history/client-history.ts";
import type { NodeView } from "../node-view.ts";
import type { FlowChannel, FlowConnection, FlowConsumer, FlowHold, QueueName } from "./body.ts";
import { briefRate } from "./figures.ts";
import { busiestSenderOf, type HeldPart, heldPartsOf } from "./links.ts";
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
import { type Rank, topConnections, topRanked } from "./ranking.ts";
import { labelOf, type Symptoms, shortened } from "./symptoms.ts";

/** A user without the tag `monitoring` learns that something is wrong with a queue, but not the name of who does it. */
const HIDDEN_CLIENT = { label: "A client of another user", connection: null } as const;

export interface ObservedConnections {
  readonly totals: Record<ConnectionTotal, number>;
  readonly connections: FlowConnection[];
  readonly held: FlowConnection[];
  readonly heldGroups: HeldGroup[];
}

interface PublishingClient {
  readonly connection: ClientConnection;
  readonly login: ClientLogin;
  readonly rate: number;
  readonly parts: HeldPart[];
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
    const totals = { connections: 0, held: 0, hidden_publishers: 0, hidden_held: 0 };
    const publishers: PublishingClient[] = [];
    await forEachInSlices(this.#node.listener.connections, (connection) => {
      const { login, channels } = connection;
      if (!login || !isVisible(login.vhost)) return;
      const isHeld = holdsOf(connection).recent !== undefined;
      const rate = this.#history.publishRateOf(connection);
      const isPublishing = isHeld || rate > 0 || channels.some(({ publishing }) => publishing.pendingCommands > 0);
      if (scope && scope.user !== login.user) {
        totals.hidden_publishers += Number(isPublishing);
        totals.hidden_held += Number(isHeld);
        return;
      }
      totals.connections++;
      totals.held += Number(isHeld);
      if (isPublishing) publishers.push({ connection, login, rate, parts: [] });
    });
    for (const { connection, parts } of publishers) {
      if (connection.holds.recent) parts.push({ holds: connection.holds, linkCount: 0 });
      else if (holdsOf(connection).recent) parts.push(...(await heldPartsOf(connection.channels)));
      await pause();
    }
    const queues = await this.#holdingQueues(publishers);
    // A connection is described once for each cause that holds it, and is listed with the first.
    const described = await mapInSlices(publishers, (of) =>
      (of.parts.length > 0 ? of.parts : [undefined]).map((part) => this.#describe(of, part, queues)),
    );
    const held = await filterInSlices(described.flat(), ({ hold }) => hold !== null);
    const heldGroups = await groupByCause(mapLazily(held, (first) => ({ count: 1, first }) as HeldGroup));
    const notable = described.map(([first]) => first as FlowConnection);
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
          is_link: hasSessions(connection),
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
  async #holdingQueues(publishers: readonly PublishingClient[]): Promise<Map<string, QueueRecord>> {
    const { broker } = this.#node;
    const accounts = new Set<string>();
    await forEachInSlices(publishers, ({ parts }) => {
      for (const { holds } of parts) if (holds.recent) accounts.add(holds.recent.account);
    });
    const queues = new Map<string, QueueRecord>();
    if (accounts.size === 0) return queues;
    await forEachInSlices(
      broker.groups.queues.clients.values(),
      ({ label, record }) => accounts.has(label) && queues.set(label, record),
    );
    return queues;
  }

  #describe(
    { connection, login: { vhost, user }, rate }: PublishingClient,
    part: HeldPart | undefined,
    queues: ReadonlyMap<string, QueueRecord>,
  ): FlowConnection {
    const { settings } = this.#node.context;
    const recent = part?.holds.recent;
    const queue = recent && queues.get(recent.account);
    const hold: FlowHold | null = recent
      ? {
          ...recent,
          queue: queue?.vhost === vhost ? queue.id : null,
          ms: Math.round(part.holds.recentMs),
          ...(part.link && { links: part.linkCount }),
        }
      : null;
    const channel = part?.channel ?? busiestChannelOf(connection);
    return {
      name: connection.name,
      label: labelOf(connection),
      node: settings.node_name,
      vhost,
      user,
      state: stateOf(connection),
      publish_rate: briefRate(rate),
      hold,
      channel: channel ? describeChannel(channel, part?.link, settings["credit_flow.initial"]) : null,
    };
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

function busiestChannelOf({ channels }: ClientConnection): ClientChannel | undefined {
  const rankOf = ({ holds, publishing, session }: ClientChannel): Rank => [
    Number(holds.recent !== undefined),
    publishing.pendingCommands,
    session ? publishing.publishedCount : -publishing.credit,
  ];
  return topRanked(channels, rankOf, 1)[0];
}

function describeChannel(channel: ClientChannel, heldLink: ClientLink | undefined, creditLimit: number): FlowChannel {
  const { id, publishing, holds, session } = channel;
  const common = { number: id, pending_commands: publishing.pendingCommands, is_held: holds.recent !== undefined };
  if (!session) return { ...common, credit: publishing.credit, credit_limit: creditLimit };
  const link = heldLink ?? busiestSenderOf(session.links);
  return {
    ...common,
    credit: link?.credit ?? 0,
    credit_limit: null,
    session: { incoming_window: session.incomingWindow, link: link ? shortened(link.name) : null },
  };
}
