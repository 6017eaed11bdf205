import type { Holds } from "../../flow/holds.ts";
import { forEachInSlices } from "../../primitives/slices.ts";
import { behaviourOf } from "../../queue/types.ts";
import { CONNECTION_STATES, type ConnectionState } from "../../transport/client.ts";
import { channelsOf, consumersOf } from "../channels.ts";
import type { NodeView } from "../node-view.ts";
import type { Labels } from "./metric-set.ts";

/** Each series names a client or a queue, so a storm must not bring thousands of them. */
const MAX_HOLDS_PER_PARTY = 20;

type Party = "connection" | "channel" | "queue";
type HoldSeries = [Labels, seconds: number];

/** The node's figures for which every object must be visited. They are counted in slices, before a scrape reads them. */
export class ObjectCounts {
  readonly connectionsByState = Object.fromEntries(CONNECTION_STATES.map((state) => [state, 0])) as Record<
    ConnectionState,
    number
  >;
  readonly stalledConsumers = { prefetch: 0, socket: 0 };
  readonly pendingCommands = { classic: 0, quorum: 0 };
  /** The longest first. */
  readonly holds: Record<Party, HoldSeries[]> = { connection: [], channel: [], queue: [] };
  publishers = 0;
  /** The consumers of this node's clients, wherever their queues are. */
  consumers = 0;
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
    await forEachInSlices(listener.connections, ({ name, state, holds }) => {
      this.connectionsByState[state]++;
      this.#noteHold("connection", name, holds);
    });
    await forEachInSlices(channelsOf(listener), (channel) => {
      if (channel.publishing.publishedCount > 0) this.publishers++;
      this.#noteHold("channel", channel.name, channel.holds);
    });
    const consumers = consumersOf(listener);
    await forEachInSlices(consumers, ({ stall }) => {
      this.consumers++;
      if (stall) this.stalledConsumers[stall]++;
    });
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
    longest.push([{ party, name, ...recent }, recentMs / 1000]);
    longest.sort(([, a], [, b]) => b - a).splice(MAX_HOLDS_PER_PARTY);
  }
}
