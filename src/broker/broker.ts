import type { Catalog } from "../catalog/catalog.ts";
import { defaultUserOf } from "../catalog/default-user.ts";
import type { UserRecord } from "../catalog/records.ts";
import { Budget } from "../flow/budget.ts";
import type { Pools } from "../flow/pools/pools.ts";
import type { Groups } from "../groups/groups.ts";
import type { ChunkPool } from "../platform/chunk-pool.ts";
import type { Clock } from "../platform/clock.ts";
import type { Logger } from "../platform/logger.ts";
import type { Random } from "../platform/random.ts";
import type { Settings } from "../settings/schema.ts";
import { Authenticator, type AuthenticatorOptions } from "./access/authenticator.ts";
import { ClusterCounts } from "./access/cluster-counts.ts";
import { Counters } from "./counters.ts";
import { DeadLetterPublisher } from "./dead-letters/dead-letter-publisher.ts";
import { CatalogChanges } from "./events/catalog-changes.ts";
import { recordClusterEvents } from "./events/cluster-events.ts";
import { EventRecorder } from "./events/event-recorder.ts";
import { MemberOperations } from "./operations/member-operations.ts";
import { NodeOperations } from "./operations/node-operations.ts";
import { Placer } from "./operations/placer.ts";
import type { SenderLimits } from "./publish/queue-sender.ts";
import { Replies } from "./publish/replies.ts";
import { RequeueLoops } from "./requeue-loops.ts";

export interface BrokerOptions extends AuthenticatorOptions {
  readonly pools: Pools;
  readonly chunks: ChunkPool;
  readonly random: Random;
  readonly logger: Logger;
}

const GENERATED_NAME_BYTES = 16;

/** What all of a node's clients share, whatever protocol they speak. */
export class Broker {
  readonly settings: Settings;
  readonly clock: Clock;
  readonly random: Random;
  readonly logger: Logger;
  readonly groups: Groups;
  readonly senderLimits: SenderLimits;
  readonly authenticator: Authenticator;
  readonly clusterCounts: ClusterCounts;
  readonly budget: Budget;
  readonly replies: Replies;
  readonly events: EventRecorder;
  /** Whatever an operator changes in the catalog goes through this, so that it is recorded. */
  readonly changes: CatalogChanges;
  readonly placer: Placer;
  readonly nodes: NodeOperations;
  readonly members: MemberOperations;
  readonly chunks: ChunkPool;
  readonly counters = new Counters();
  readonly requeueLoops: RequeueLoops;
  readonly #defaultUser: UserRecord;

  constructor(options: BrokerOptions) {
    const { settings, groups, clock, random } = options;
    this.settings = settings;
    this.clock = clock;
    this.random = random;
    this.logger = options.logger;
    this.chunks = options.chunks;
    this.groups = groups;
    this.senderLimits = {
      credit: { initial: settings["credit_flow.initial"], moreAfter: settings["credit_flow.more_after"] },
      softLimit: settings["quorum_queue.commands_soft_limit"],
    };
    this.requeueLoops = new RequeueLoops(clock);
    this.clusterCounts = new ClusterCounts(groups, clock);
    this.budget = new Budget(settings["flow.budget"], options.pools.stuck);
    this.replies = new Replies(groups, this.counters);
    this.events = new EventRecorder(settings.node_name, clock, options.logger);
    this.changes = new CatalogChanges(groups, this.events);
    recordClusterEvents(groups, this.events);
    groups.onAccessChanged(() => this.events.reviewVhosts((name) => this.catalog.vhost(name) !== undefined));
    this.placer = new Placer(groups, random);
    this.nodes = new NodeOperations(groups, this.changes);
    this.members = new MemberOperations(groups, this.changes, this.events);
    this.#defaultUser = defaultUserOf(settings, random);
    this.authenticator = new Authenticator(options, this.#defaultUser);
  }

  get catalog(): Catalog {
    return this.groups.catalog;
  }

  /** Resolves when the node can serve. A new cluster has the default vhost, and may have the default user. */
  async join({ withDefaultUser }: { withDefaultUser: boolean }): Promise<void> {
    const defaults = { vhost: this.settings.default_vhost, user: withDefaultUser ? this.#defaultUser : undefined };
    await this.groups.join(defaults, (queue) => new DeadLetterPublisher(queue, this));
  }

  generateName(prefix: string): string {
    return prefix + this.random.bytes(GENERATED_NAME_BYTES).toString("base64url");
  }
}
