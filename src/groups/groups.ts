import type { Catalog } from "../catalog/catalog.ts";
import type { Command, Found } from "../catalog/commands.ts";
import { type Release, requireFeaturesOf } from "../catalog/features/levels.ts";
import type { CommandOutcome } from "../catalog/outcome.ts";
import type { QueueRecord } from "../catalog/records.ts";
import type { RoutingNode } from "../catalog/routing/matcher.ts";
import type { Alarms } from "../flow/alarms.ts";
import type { HoldTotals } from "../flow/holds.ts";
import type { Pools } from "../flow/pools/pools.ts";
import type { BodyHolder, Checkpointable, LogUsers } from "../log/compactor.ts";
import type { Calls } from "../peers/calls.ts";
import type { Charter } from "../peers/hello.ts";
import { Peers, type Roster } from "../peers/peers.ts";
import { assert } from "../platform/assert.ts";
import type { Logger } from "../platform/logger.ts";
import type { Network } from "../platform/network/network.ts";
import { OperatorError } from "../platform/operator-error.ts";
import { pollUntil } from "../primitives/time-limit.ts";
import type { DeadLetterSink } from "../queue/leader/dead-letter-buffer.ts";
import { PageCache } from "../queue/state/page-cache.ts";
import type { Settings } from "../settings/schema.ts";
import { CATALOG_GROUP, CatalogReplica } from "./catalog/catalog-replica.ts";
import type { QueueClient } from "./client/queue-client.ts";
import type { HostContext } from "./host/context.ts";
import { DamageRecovery } from "./host/damage-recovery.ts";
import type { StoredGroups } from "./host/stored-groups.ts";
import { RAFT_TICK_MS, Ticker } from "./host/ticker.ts";
import { Admission } from "./membership/admission.ts";
import { GroupReconciler } from "./membership/group-reconciler.ts";
import { IDENTITY_GROUP, Identity } from "./membership/identity.ts";
import { QueueRegistry } from "./queue-registry.ts";
import { PeerRouter } from "./remote/peer-router.ts";
import { PeerSessions } from "./remote/peer-sessions.ts";

/** How long a stopping node waits for its last acks to commit, and then for others to take over. */
const STOP_TIMEOUT_MS = 3000;
const REPORT_PERIOD_MS = 5000;

export interface GroupsOptions extends HostContext {
  readonly settings: Settings;
  readonly release: Release;
  readonly logger: Logger;
  readonly network: Network;
  readonly alarms: Alarms;
  readonly queueHolds: HoldTotals;
  readonly pools: Pools;
}

/** All that this node runs on Raft and the log, and its place in the cluster. A node alone is a cluster of one. */
export class Groups implements Roster, LogUsers {
  readonly identity: Identity;
  readonly routingNode: RoutingNode;
  readonly peers: Peers;
  readonly alarms: Alarms;
  readonly catalogReplica: CatalogReplica;
  readonly queues: QueueRegistry;
  readonly reconciler: GroupReconciler;
  readonly admission: Admission;
  readonly calls: Calls;
  readonly #options: GroupsOptions;
  readonly #router: PeerRouter;
  readonly #damage: DamageRecovery;
  readonly #accessListeners: (() => void)[] = [];
  readonly #catalogListeners: (() => void)[] = [];
  #stored: StoredGroups | undefined;
  #stopReporting: () => void = () => {};

  constructor(options: GroupsOptions, stored: StoredGroups) {
    const { settings, log, clock, random, failed, logger, alarms } = options;
    const identity = new Identity(options, stored.checkpointOf(IDENTITY_GROUP));
    const self = identity.member;
    const peers = new Peers({ self, clock, logger, alarms });
    const sessions = new PeerSessions(self, peers);
    this.#damage = new DamageRecovery(self, options, logger);
    const context = {
      self,
      log,
      clock,
      random,
      failed,
      ticker: new Ticker(clock),
      transport: sessions,
      damage: this.#damage,
    };
    const catalog = (): Catalog => this.catalog;
    this.#options = options;
    this.#stored = stored;
    this.calls = sessions.calls;
    this.identity = identity;
    this.routingNode = { member: self, random };
    this.peers = peers;
    this.alarms = alarms;
    this.admission = new Admission({ ...options, chunks: log.chunks, identity, peers, catalog });
    this.queues = new QueueRegistry({
      ...context,
      identity,
      peers,
      alarms,
      catalog,
      pages: new PageCache(options),
      queueHolds: options.queueHolds,
      logCredit: { initial: settings["credit_flow.log.initial"], moreAfter: settings["credit_flow.log.more_after"] },
      sealed: ({ id }) => void this.catalogReplica.propose({ kind: "delete-queue", id }),
      needsReconciling: (replica) => this.reconciler.watch(replica),
      resumed: (replica) => this.reconciler.resumed(replica),
      announce: (queue, epoch) => sessions.announce(queue, epoch),
      dismissAttachments: (queue) => sessions.dismissAttachments(queue),
    });
    this.catalogReplica = new CatalogReplica(
      { ...context, featureLevel: options.release.featureLevel },
      identity,
      (identity.charter && stored.groupOf(CATALOG_GROUP)) ?? [],
      {
        applied: (outcome) => this.#afterCatalog(() => this.queues.follow(outcome), outcome.hasAccessChanged),
        replaced: () => this.#afterCatalog(() => this.queues.followAll(), true),
        elected: (epoch) => sessions.announce(CATALOG_GROUP, epoch),
        forward: (leader, proposals) => sessions.forward(leader, proposals),
      },
    );
    const { catalogReplica, queues } = this;
    this.reconciler = new GroupReconciler({ self, clock, peers, catalogReplica, queues });
    this.#router = new PeerRouter({ ...options, sessions, catalogReplica, queues, reconciler: this.reconciler });
  }

  get catalog(): Catalog {
    return this.catalogReplica.catalog;
  }

  get voters(): readonly string[] {
    return this.catalogReplica.group.raft.membership.voters;
  }

  get members(): readonly string[] {
    return this.admission.nodes.map(({ member }) => member);
  }

  get catalogVersion(): number {
    return this.catalog.version;
  }

  /** Resolves when this node is in its cluster, has an up-to-date catalog, and has started its queues. */
  async join(
    defaults: Pick<Found, "vhost" | "user">,
    deadLetterSinkFor: (queue: QueueRecord) => DeadLetterSink,
  ): Promise<void> {
    const { identity, admission, catalogReplica, peers } = this;
    const { member, boot } = identity;
    if (!admission.own.address && this.voters.some((voter) => voter !== member)) {
      throw new OperatorError("this data directory belongs to a cluster of several nodes: start it with --peers");
    }
    await this.#synced();
    peers.start(this, this.#router);
    const charter = await admission.open();
    if (!identity.charter) await this.#adopt(charter);
    this.#reportWaiting();
    const { voters, learners } = catalogReplica.group.raft.membership;
    const alone = voters.length > 0 && [...voters, ...learners].every((other) => other === member);
    const proposals: Command[] = [
      ...(this.catalog.nodes.size === 0 ? [{ kind: "found", nodes: charter.founders, ...defaults } as const] : []),
      { kind: "node-started", member, boot, alone },
      { kind: "put-node", node: admission.own },
    ];
    for (const { refusal } of await Promise.all(proposals.map((command) => catalogReplica.propose(command)))) {
      if (refusal) throw new OperatorError(`the cluster refuses this node: ${refusal.message}`);
    }
    this.#afterCatalog(() => this.queues.open((id) => this.#stored?.groupOf(id), deadLetterSinkFor));
    this.#stored = undefined;
    this.#damage.watch(catalogReplica.group, this.queues.replicas);
    peers.startGrantingLeases();
    await peers.within(Number.POSITIVE_INFINITY, () => peers.hasLease);
    this.#stopReporting();
  }

  /**
   * Changes the catalog, and resolves when every node that serves clients has the change. Throws the catalog's refusal.
   */
  async change(command: Command): Promise<CommandOutcome> {
    const foregone = this.catalog.preview(command);
    if (!foregone) requireFeaturesOf(this.catalog.nodes, command);
    const outcome = foregone ?? (await this.catalogReplica.propose(command));
    if (outcome.refusal) throw outcome.refusal;
    await this.peers.allApplied(this.catalogVersion);
    return outcome;
  }

  /** `listener` runs before the change is answered, so that no revoked right outlives the answer. */
  onAccessChanged(listener: () => void): void {
    this.#accessListeners.push(listener);
  }

  onCatalogChanged(listener: () => void): void {
    this.#catalogListeners.push(listener);
  }

  clientOf(queue: QueueRecord): QueueClient {
    const client = this.queues.clients.get(queue.id);
    assert(client, "every queue in the catalog has a client");
    return client;
  }

  bodyHolders(): Iterable<BodyHolder> {
    return this.queues.replicas.values();
  }

  groupOf(group: number): Checkpointable | undefined {
    if (group === IDENTITY_GROUP) return this.identity;
    return group === CATALOG_GROUP ? this.catalogReplica.group : this.queues.replicas.get(group)?.group;
  }

  /** The first step of a clean stop, before the clients are sent away. */
  prepareToLeave(): void {
    this.peers.announceLeaving();
    for (const { leader } of this.queues.replicas.values()) leader?.prepareToLeave();
  }

  /**
   * The last step of a clean stop: waits for the clients' last publishes and acks, hands over the groups that this node
   * leads, and closes its links.
   */
  async leave(): Promise<void> {
    const clients = [...this.queues.clients.values()];
    await this.#patiently(() => clients.some((client) => client.isBusy));
    await this.#patiently(() => this.reconciler.handOverAll());
    this.#stopReporting();
    this.queues.deferredStarts.startAll();
    for (const replica of this.queues.replicas.values()) replica.close();
    this.catalogReplica.group.close();
    this.admission.close();
    await this.peers.close();
    await this.#damage.close();
  }

  /**
   * Stores the cluster's charter. The catalog's group is founded first, so that after a crash in between no founder has
   * a charter and takes itself for a blank member.
   */
  async #adopt(charter: Charter): Promise<void> {
    const founders = charter.founders.map(({ member }) => member);
    if (founders.includes(this.identity.member)) this.catalogReplica.found(founders);
    this.identity.charter = charter;
    this.identity.checkpoint();
    await this.#synced();
    this.admission.enter(charter);
  }

  /** Waits for the log's sync. On a node that has begun to stop it never resolves, so `join` goes no further. */
  #synced(): Promise<void> {
    return new Promise((resolve) => this.#options.log.whenSynced(() => this.peers.isLeaving || resolve()));
  }

  #afterCatalog(follow: () => void, hasAccessChanged: boolean = false): void {
    if (hasAccessChanged) for (const listener of this.#accessListeners) listener();
    follow();
    this.#router.queuesAdded();
    this.peers.catalogAdvanced();
    for (const listener of this.#catalogListeners) listener();
  }

  #reportWaiting(): void {
    const { clock, logger } = this.#options;
    const timer = clock.every(REPORT_PERIOD_MS, () => {
      const waitingFor = this.admission.nodes
        .filter(({ member }) => !this.peers.isLinked(member))
        .map(({ name }) => name);
      logger.warn({ waitingFor }, "waiting for a majority of the cluster");
    });
    this.#stopReporting = (): void => timer.cancel();
  }

  async #patiently(isBusy: () => boolean): Promise<void> {
    const { clock } = this.#options;
    await pollUntil(
      clock,
      { limitMs: STOP_TIMEOUT_MS, periodMs: RAFT_TICK_MS },
      () => !this.peers.hasLease || !isBusy(),
    );
  }
}
