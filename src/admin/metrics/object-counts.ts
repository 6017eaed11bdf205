import { GATES, type Gate, type Holds } from "../../flow/holds.ts";
import { flatMapLazily, forEachInSlices, mapLazily } from "../../primitives/slices.ts";
import { behaviourOf } from "../../queue/types.ts";
import {
  type ClientChannel,
  type ClientLink,
  CONNECTION_STATES,
  type ConnectionState,
  MANAGEMENT_ADDRESS,
} from "../../transport/client.ts";
import { channelsOf, stallsOf } from "../channels.ts";
import { holdsOfLink, stateOf } from "../connection-state.ts";
import { shortened } from "../diagnosis/symptoms.ts";
import type { NodeView } from "../node-view.ts";
import type { Labels } from "./metric-set.ts";

/** Each series names a client or a queue, so a storm must not bring thousands of them. */
const MAX_HOLDS_PER_PARTY = 20;

type Party = "connection" | "channel" | "link" | "queue";
type HoldSeries = [Labels, seconds: number];

/** The node's figures for which every object must be visited. They are counted in slices, before a scrape reads them. */
export class ObjectCounts {
  readonly connectionsByState = Object.fromEntries(CONNECTION_STATES.map((state) => [state, 0])) as Record<
    ConnectionState,
    number
  >;
  readonly stalledConsumers = { prefetch: 0, credit: 0, socket: 0 };
  readonly links = { incoming: 0, outgoing: 0 };
  readonly linkCredit = { incoming: 0, outgoing: 0 };
  readonly heldLinks = Object.fromEntries(GATES.map((gate) => [gate, 0])) as Record<Gate, number>;
  readonly pendingCommands = { classic: 0, quorum: 0 };
  /** The longest first. */
  readonly holds: Record<Party, HoldSeries[]> = { connection: [], channel: [], link: [], queue: [] };
  readonly publishers = { amqp091: 0, amqp10: 0 };
  /** The consumers of this node's clients, wherever their queues are. */
  readonly consumers = { amqp091: 0, amqp10: 0 };
  sessions = 0;
  ledQueues = 0;
  consumersOfLedQueues = 0;
  awakeGroups = 0;
  queuesWithoutLeader = 0;

  static async of(node: NodeView): Promise<ObjectCounts> {
    const objects = new ObjectCounts();
    await objects.#countClients(node);
    await objects.#countQueues(node);
    return objects;
  }

  async #countClients({ listener }: NodeView): Promise<void> {
    await forEachInSlices(listener.connections, (connection) => {
      this.connectionsByState[stateOf(connection)]++;
      this.#noteHold("connection", connection.name, connection.holds);
    });
    await forEachInSlices(channelsOf(listener), (channel) => {
      const { session, deliveries } = channel;
      if (session) this.sessions++;
      else if (channel.publishing.publishedCount > 0) this.publishers.amqp091++;
      this.consumers[session ? "amqp10" : "amqp091"] += deliveries.consumers.size;
      this.#noteHold("channel", channel.name, channel.holds);
    });
    const stalls = stallsOf(listener, ({ stall }) => stall);
    await forEachInSlices(stalls, ({ reason }) => reason && this.stalledConsumers[reason]++);
    const links = flatMapLazily(channelsOf(listener), (channel) =>
      mapLazily(channel.session?.links ?? [], (link) => ({ channel, link })),
    );
    await forEachInSlices(links, ({ channel, link }) => this.#countLink(channel, link));
  }

  #countLink(channel: ClientChannel, link: ClientLink): void {
    const { direction, credit, handle, name, address } = link;
    const holds = holdsOfLink(channel, link);
    this.links[direction]++;
    this.linkCredit[direction] += credit;
    if (direction === "incoming" && address !== MANAGEMENT_ADDRESS) this.publishers.amqp10++;
    if (!holds?.recent) return;
    this.heldLinks[holds.recent.gate]++;
    // With its handle, the name stays unique when it is shortened.
    this.#noteHold("link", `${channel.name} ${handle} ${shortened(name)}`, holds);
  }

  async #countQueues({ broker }: NodeView): Promise<void> {
    const { clients, replicas } = broker.groups.queues;
    await forEachInSlices(clients.values(), (client) => {
      const { id, type } = client.record;
      const replica = replicas.get(id);
      this.pendingCommands[type] += client.pendingCommands;
      if (!client.leader) this.queuesWithoutLeader++;
      if (!replica) return;
      this.#noteHold("queue", client.label, replica.holds);
      if (behaviourOf(client.record).isReplicated && replica.group?.raft.asleep === false) this.awakeGroups++;
      if (!replica.leader) return;
      this.ledQueues++;
      this.consumersOfLedQueues += replica.leader.counts.consumers;
    });
  }

  #noteHold(party: Party, name: string, { recent, recentMs }: Holds): void {
    if (!recent) return;
    const longest = this.holds[party];
    if (recentMs / 1000 <= (longest[MAX_HOLDS_PER_PARTY - 1]?.[1] ?? -1)) return;
    longest.push([{ party, name, ...recent }, recentMs / 1000]);
    longest.sort(([, a], [, b]) => b - a).splice(MAX_HOLDS_PER_PARTY);
  }
}
