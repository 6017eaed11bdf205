import { AmqpError, refusal } from "../../amqp/errors.ts";
import { levelOf } from "../../catalog/features/levels.ts";
import { holdersOf } from "../../catalog/plans/nodes.ts";
import type { NodeRecord, QueueRecord } from "../../catalog/records.ts";
import type { Resource } from "../../flow/alarms.ts";
import type { Groups } from "../../groups/groups.ts";
import { ifFailed, type Procedure } from "../../peers/calls.ts";
import { formatAddress } from "../../platform/network/network.ts";
import type { CatalogChanges } from "../events/catalog-changes.ts";
import type { Actor } from "../events/event.ts";

/** How long an operation waits to see its change through. The cluster goes on with it after that. */
export const OPERATION_TIMEOUT_MS = 30_000;
/** How long to wait for a new node to connect, since it may have been started only a moment ago. */
const WAITING_NODE_TIMEOUT_MS = 3000;

/** What one member knows of its queue's group. One that has not received the group's state yet knows of no voter. */
interface GroupView {
  readonly voters: readonly string[];
  readonly term: number;
  readonly lastIndex: number;
}

const GROUP_VIEW: Procedure<number, GroupView> = { name: "group-view" };

export interface NodeStatus {
  readonly name: string;
  readonly id: string;
  readonly address: string | undefined;
  /** A node is `joining` until it has caught up with the catalog and votes. */
  readonly state: "up" | "joining" | "leaving" | "down";
  /** The version and the feature level that it last started with. */
  readonly version: string | undefined;
  readonly featureLevel: number;
  readonly alarms: readonly Resource[];
  readonly queueLeaders: number;
  readonly queueMembers: number;
}

export interface ClusterStatus {
  readonly id: string | undefined;
  /** The name of the node whose view this is. */
  readonly self: string;
  readonly hasMajority: boolean;
  readonly featureLevel: number;
  readonly nodes: readonly NodeStatus[];
  /** Blank nodes that wait to be added, or to replace the node of their name. */
  readonly waiting: readonly string[];
}

/** What an operator does to the nodes of a cluster. A change returns whether it is complete, and not just under way. */
export class NodeOperations {
  readonly #groups: Groups;
  readonly #changes: CatalogChanges;

  constructor(groups: Groups, changes: CatalogChanges) {
    this.#changes = changes;
    this.#groups = groups;
    groups.calls.serve(GROUP_VIEW, (id) => {
      const { membership, term = 0, lastIndex = 0 } = groups.queues.replicas.get(id)?.group?.raft ?? {};
      return { voters: membership?.voters ?? [], term, lastIndex };
    });
  }

  status(): ClusterStatus {
    const { admission, identity, peers, queues, alarms } = this.#groups;
    const clients = [...queues.clients.values()];
    return {
      id: identity.charter?.id,
      self: admission.own.name,
      hasMajority: peers.hasLease,
      featureLevel: this.#groups.catalog.featureLevel,
      nodes: admission.nodes.map(({ name, member, address, ...release }) => ({
        name,
        id: member,
        address: address && formatAddress(address),
        state: this.#stateOf(member),
        version: release.version,
        featureLevel: levelOf(release),
        alarms: alarms.raisedOn(name),
        queueLeaders: clients.filter((client) => client.leaderMember === member).length,
        queueMembers: clients.filter(({ record }) => record.members.includes(member)).length,
      })),
      waiting: admission.waitingNodes.map(({ name }) => name),
    };
  }

  named(name: string): NodeRecord {
    const node = this.#groups.admission.nodes.find((other) => other.name === name);
    if (!node) throw new AmqpError("NOT_FOUND", `no node '${name}' in this cluster`);
    return node;
  }

  async add(name: string, by: Actor): Promise<boolean> {
    requireMajority(this.#groups);
    if (this.#groups.admission.nodes.some((node) => node.name === name)) {
      throw refusal(`the cluster already has a node '${name}'; if its disk was wiped, replace it`);
    }
    await this.#changes.apply({ kind: "put-node", node: await this.#waitingNode(name) }, by);
    return this.#votersFollow();
  }

  /** For good: the node can come back only blank. `deletesQueues` gives up those that cannot live on without it. */
  async forget(name: string, deletesQueues: boolean, by: Actor): Promise<boolean> {
    return this.#remove(this.#stopped(name), undefined, deletesQueues, by);
  }

  /** Gives the place of a node, in the cluster and in its quorum queues, to the blank one of the same name. */
  async replace(name: string, deletesQueues: boolean, by: Actor): Promise<boolean> {
    return this.#remove(this.#stopped(name), await this.#waitingNode(name), deletesQueues, by);
  }

  async #remove(
    { member }: NodeRecord,
    successor: NodeRecord | undefined,
    deletesQueues: boolean,
    by: Actor,
  ): Promise<boolean> {
    const moving = [...this.#groups.catalog.queues()].filter(
      (queue) => queue.leaving && holdersOf(queue).includes(member),
    );
    const voters = Object.fromEntries(
      await Promise.all(moving.map(async (queue) => [queue.id, await this.#votersOf(queue)])),
    );
    await this.#changes.apply({ kind: "forget-node", member, successor, deletesQueues, voters }, by);
    return this.#votersFollow();
  }

  /** The catalog knows only which members a queue should have. Its present voters are those of its most up-to-date member. */
  async #votersOf(queue: QueueRecord): Promise<readonly string[]> {
    const holders = holdersOf(queue);
    const views = await Promise.all(
      holders.map((holder) => this.#groups.calls.call(holder, GROUP_VIEW, queue.id).catch(ifFailed(undefined))),
    );
    const [latest] = views
      .flatMap((view) => (view?.voters.length ? [view] : []))
      .sort((a, b) => b.term - a.term || b.lastIndex - a.lastIndex);
    return latest?.voters ?? holders.filter((_, i) => !views[i]);
  }

  #stopped(name: string): NodeRecord {
    const node = this.named(name);
    requireMajority(this.#groups);
    if (this.#groups.peers.isLinked(node.member)) throw refusal(`node '${name}' is running: stop it first`);
    return node;
  }

  async #waitingNode(name: string): Promise<NodeRecord> {
    const { admission, peers } = this.#groups;
    const find = (): NodeRecord | undefined => admission.waitingNodes.find((other) => other.name === name);
    await peers.within(WAITING_NODE_TIMEOUT_MS, () => find() !== undefined);
    const node = find();
    if (node) return node;
    const how = "start it with an empty data directory and a --peers list that has both it and this node";
    throw new AmqpError("NOT_FOUND", `no blank node '${name}' has called this node: ${how}`);
  }

  #votersFollow(): Promise<boolean> {
    const groups = this.#groups;
    const isDone = (): boolean =>
      groups.voters.length === groups.members.length &&
      groups.members.every((member) => groups.voters.includes(member)) &&
      ![...groups.catalog.queues()].some(({ leaving }) => leaving);
    return groups.peers.within(OPERATION_TIMEOUT_MS, isDone);
  }

  #stateOf(member: string): NodeStatus["state"] {
    const { peers, voters, identity } = this.#groups;
    if (!peers.isLinked(member)) return "down";
    if (member === identity.member ? peers.isLeaving : peers.of(member).status?.isLeaving) return "leaving";
    return voters.includes(member) ? "up" : "joining";
  }
}

export function requireMajority({ peers }: Groups): void {
  if (!peers.hasLease) throw refusal("this node cannot reach a majority of its cluster");
}
