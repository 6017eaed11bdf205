import type { Command } from "../../catalog/commands.ts";
import { SILENCE_MS } from "../../peers/peer.ts";
import type { Peers } from "../../peers/peers.ts";
import type { Clock } from "../../platform/clock.ts";
import type { MemberId } from "../../raft/membership.ts";
import type { CatalogReplica } from "../catalog/catalog-replica.ts";
import type { Group } from "../host/group.ts";
import type { QueueRegistry } from "../queue-registry.ts";
import type { QueueReplica } from "../queue-replica.ts";
import { changesTowards } from "./changes.ts";

/**
 * How long a new leader waits for claims at most. A linked node claims at once, unless it is still starting, and then
 * it holds no delivery.
 */
const MAX_CLAIMS_MS = 10_000;
/** A node that is cut off for this long has closed its connections, so its transient queues can be deleted. */
const TRANSIENT_QUEUES_END_MS = 7000;
/** How many groups are handed over in one turn of the event loop. */
const MAX_HANDOVERS = 500;

export interface ReconcilerOptions {
  readonly self: MemberId;
  readonly clock: Clock;
  readonly peers: Peers;
  readonly catalogReplica: CatalogReplica;
  readonly queues: QueueRegistry;
}

/**
 * Does for the groups that this node leads whatever depends on which other nodes are up: closes the claims after an
 * election, expels absent nodes, changes members as the catalog asks, and hands over at a stop.
 */
export class GroupReconciler {
  readonly #options: ReconcilerOptions;
  /** The queues whose new leader waits for the nodes' claims, and since when. */
  readonly #awaitingClaims = new Map<QueueReplica, number>();
  readonly #reshaping = new Set<QueueReplica>();
  readonly #expelled = new Set<MemberId>();
  readonly #cleared = new Set<MemberId>();

  constructor(options: ReconcilerOptions) {
    this.#options = options;
  }

  /** For a queue that this node has begun to lead, or whose members are to change. */
  watch(replica: QueueReplica): void {
    if (replica.leader?.owners.awaitsClaims) this.#awaitingClaims.set(replica, this.#options.clock.nowMs());
    if (replica.leader && replica.record.moves) this.#reshaping.add(replica);
    this.resumed(replica);
  }

  /** Closes the claims of a new leader once every node has claimed or is gone, or the time for that is up. */
  resumed(replica: QueueReplica): void {
    const { peers, clock, catalogReplica } = this.#options;
    const { leader } = replica;
    const sinceMs = this.#awaitingClaims.get(replica);
    if (sinceMs === undefined) return;
    const hasClaimed = (member: MemberId): boolean =>
      leader?.owners.byMember.get(member)?.isResumed === true || peers.isGone(member);
    const members = [...catalogReplica.catalog.nodes.keys()];
    if (leader && !members.every(hasClaimed) && clock.nowMs() - sinceMs < MAX_CLAIMS_MS) return;
    this.#awaitingClaims.delete(replica);
    leader?.closeClaims();
  }

  reconcile(): void {
    const { self, peers, catalogReplica } = this.#options;
    for (const member of peers.all.keys()) if (member !== self) this.#reconcileAbsence(member);
    for (const replica of this.#awaitingClaims.keys()) this.resumed(replica);
    // Without a lease, what the catalog here wants may be out of date.
    if (!peers.hasLease) return;
    for (const replica of this.#reshaping) this.#reshapeQueue(replica);
    const nodes = [...catalogReplica.catalog.nodes.keys()];
    if (catalogReplica.group.epoch && nodes.length > 0) this.#reshape(catalogReplica.group, nodes, 0);
  }

  /** Hands over the next groups. Returns whether this node still leads one that another could take over. */
  handOverAll(): boolean {
    const { queues, catalogReplica } = this.#options;
    let isBusy = false;
    let handovers = 0;
    for (const group of [catalogReplica.group, ...[...queues.replicas.values()].map(({ group }) => group)]) {
      const successor = group?.raft.role === "leader" ? this.#successorIn(group) : undefined;
      if (successor === undefined) continue;
      isBusy = true;
      if (group?.epoch && ++handovers > MAX_HANDOVERS) break;
      group?.handOver(successor);
    }
    return isBusy;
  }

  #successorIn({ id, raft }: Group): MemberId | undefined {
    const { self, peers } = this.#options;
    const able = raft.membership.voters.filter((voter) => voter !== self && peers.isStaying(voter));
    const upToDate = able.filter((voter) => raft.matchIndexOf(voter) >= raft.commitIndex);
    const candidates = upToDate.length > 0 ? upToDate : able;
    return candidates[id % candidates.length];
  }

  #reconcileAbsence(member: MemberId): void {
    const { peers, queues, catalogReplica } = this.#options;
    if (!peers.isGone(member)) {
      this.#expelled.delete(member);
      this.#cleared.delete(member);
      return;
    }
    if (!this.#expelled.has(member)) for (const { leader } of queues.replicas.values()) leader?.expel(member);
    this.#expelled.add(member);
    const { silentMs, hasLeft } = peers.of(member);
    const isOver = (hasLeft || silentMs >= SILENCE_MS + TRANSIENT_QUEUES_END_MS) && peers.isOut(member);
    if (!isOver || !catalogReplica.group.epoch || this.#cleared.has(member)) return;
    this.#cleared.add(member);
    const boot = [...catalogReplica.catalog.queues()]
      .filter(({ durable, members }) => !durable && members.includes(member))
      .reduce((latest, queue) => Math.max(latest, queue.boot), 0);
    if (boot > 0) this.#propose({ kind: "node-started", member, boot: boot + 1, alone: false });
  }

  #reshapeQueue(replica: QueueReplica): void {
    const { group, record } = replica;
    const { id, members, leaving, moves = 0 } = record;
    if (group?.epoch && this.#reshape(group, members, this.#options.catalogReplica.catalog.version)) return;
    this.#reshaping.delete(replica);
    if (group?.epoch && leaving) group.afterProposals(() => this.#propose({ kind: "queue-moved", id, moves }));
  }

  /**
   * Makes one change towards the wanted voters, if it can, and returns whether more is to do. A newcomer must have
   * applied the catalog up to `catalogVersion`. Otherwise it might still apply an earlier removal of itself, and wipe
   * what it has been sent since.
   */
  #reshape(group: Group, wanted: readonly MemberId[], catalogVersion: number): boolean {
    const { peers, catalogReplica } = this.#options;
    const changes = changesTowards(group.raft.membership, wanted, catalogReplica.catalog.forgotten);
    const isDue = ({ kind, member }: (typeof changes)[number]): boolean =>
      kind !== "addLearner" || (peers.isLinked(member) && peers.of(member).catalogVersion >= catalogVersion);
    changes.filter(isDue).some((change) => group.changeMembership(change));
    return changes.length > 0;
  }

  #propose(command: Command): void {
    void this.#options.catalogReplica.propose(command);
  }
}
