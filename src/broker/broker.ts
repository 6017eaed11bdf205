import { AmqpError } from "../amqp/errors.ts";
import type { Catalog } from "../catalog/catalog.ts";
import { defaultUserOf } from "../catalog/default-user.ts";
import { passwordMatches } from "../catalog/passwords.ts";
import type { UserRecord } from "../catalog/records.ts";
import { Budget } from "../flow/budget.ts";
import type { Pools } from "../flow/pools/pools.ts";
import type { Groups } from "../groups/groups.ts";
import type { ChunkPool } from "../platform/chunk-pool.ts";
import type { Clock } from "../platform/clock.ts";
import type { Logger } from "../platform/logger.ts";
import type { Random } from "../platform/random.ts";
import type { Settings } from "../settings/schema.ts";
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

export interface BrokerOptions {
  readonly settings: Settings;
  readonly groups: Groups;
  readonly pools: Pools;
  readonly chunks: ChunkPool;
  readonly clock: Clock;
  readonly random: Random;
  readonly logger: Logger;
}

/** A certified name comes from a certificate that TLS has verified. */
export type Credentials =
  { readonly name: string; readonly password: string | Buffer } | { readonly name: string; readonly isCertified: true };

const GENERATED_NAME_BYTES = 16;

/** What all of a node's clients share, whatever protocol they speak. */
export class Broker {
  readonly settings: Settings;
  readonly clock: Clock;
  readonly random: Random;
  readonly logger: Logger;
  readonly groups: Groups;
  readonly senderLimits: SenderLimits;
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
  }

  get catalog(): Catalog {
    return this.groups.catalog;
  }

  /** Resolves when the node can serve. A new cluster has the default vhost, and may have the default user. */
  async join({ withDefaultUser }: { withDefaultUser: boolean }): Promise<void> {
    const defaults = { vhost: this.settings.default_vhost, user: withDefaultUser ? this.#defaultUser : undefined };
    await this.groups.join(defaults, (queue) => new DeadLetterPublisher(queue, this));
  }

  /** The error's text is for the log. A client learns only that it was refused. */
  authenticate(credentials: Credentials, isLoopback: boolean): UserRecord {
    const { name } = credentials;
    const user = this.userNamed(name);
    // An unknown user costs a hash too, so that timing does not tell who exists.
    const isProven =
      "isCertified" in credentials ||
      passwordMatches(credentials.password, user?.passwordHash ?? "", user?.hashAlgorithm);
    if (!isProven || !user) {
      throw new AmqpError("ACCESS_REFUSED", `user '${name}' - invalid credentials`);
    }
    if (this.settings[`loopback_users.${name}`] && !isLoopback) {
      throw new AmqpError("ACCESS_REFUSED", `user '${name}' can only connect via localhost`);
    }
    return user;
  }

  userNamed(name: string): UserRecord | undefined {
    // A node that has no catalog yet lets its own administrator ask what it waits for.
    const isOwn = this.catalog.nodes.size === 0 && name === this.#defaultUser.name;
    return isOwn ? this.#defaultUser : this.catalog.user(name);
  }

  generateName(prefix: string): string {
    return prefix + this.random.bytes(GENERATED_NAME_BYTES).toString("base64url");
  }
}
