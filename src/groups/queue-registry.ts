import { isDeepStrictEqual } from "node:util";
import { AmqpError } from "../amqp/errors.ts";
import { rulesOf } from "../catalog/arguments/rules.ts";
import type { Catalog } from "../catalog/catalog.ts";
import type { CommandOutcome } from "../catalog/outcome.ts";
import { firstVotersOf, holdersOf } from "../catalog/plans/nodes.ts";
import type { QueueRecord } from "../catalog/records.ts";
import { assert } from "../platform/assert.ts";
import { Histogram } from "../primitives/histogram.ts";
import { ActionBatch } from "../primitives/scheduling/action-batch.ts";
import type { QueueLeader } from "../queue/leader/leader.ts";
import type { QueueRules } from "../queue/rules.ts";
import type { Sender } from "../queue/state/senders.ts";
import { behaviourOf } from "../queue/types.ts";
import { type Attacher, type ClientHost, type LeaderLocation, QueueClient } from "./client/queue-client.ts";
import { DeferredGroupStarts } from "./deferred-starts.ts";
import type { Stored } from "./host/group-store.ts";
import type { LeaderEpoch } from "./host/machine.ts";
import { QueueReplica, type ReplicaContext } from "./queue-replica.ts";

const REVIEW_SLICE_MS = 10;

export interface RegistryContext extends Omit<ReplicaContext, "deadLetterSinkFor" | "elected" | "deposed"> {
  readonly identity: Sender;
  catalog(): Catalog;
  /** This node has begun to lead a queue, or to want other members for it. */
  needsReconciling(replica: QueueReplica): void;
  announce(queue: number, epoch: LeaderEpoch): void;
  dismissAttachments(queue: number): void;
}

/** Keeps, for each queue in the catalog, a client, and a replica if the queue lives here. */
export class QueueRegistry {
  readonly clients = new Map<number, QueueClient>();
  /**
   * A node that is taken out of a queue keeps a blank replica. Its checkpoint keeps a restart from replaying what
   * compaction has left of the old one.
   */
  readonly replicas = new Map<number, QueueReplica>();
  readonly deferredStarts: DeferredGroupStarts;
  /** Each is called when this node has begun to lead a queue. */
  readonly electionListeners: ((queue: QueueRecord, epoch: LeaderEpoch) => void)[] = [];
  readonly churn = { created: 0, deleted: 0 };
  /** Every queue up to this id is in `clients`, or has been deleted. */
  lastId = 0;
  /** How many messages each batch had, of those that this node has sent to any queue. */
  readonly batchMessages = new Histogram([1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000]);
  readonly #context: RegistryContext;
  /** Set by `open`. Until then there is no queue here. */
  #replicaContext: ReplicaContext | undefined;
  readonly #clientHost: ClientHost;
  /** The pass that applies changed policies to all queues. A new pass ends the one before. */
  #review: Iterator<QueueClient, undefined> | undefined;

  constructor(context: RegistryContext) {
    this.#context = context;
    this.deferredStarts = new DeferredGroupStarts(context.clock);
    context.peers.onLeaseRenewed(() => {
      for (const { leader } of this.replicas.values()) leader?.leaseRenewed();
    });
    const actions = new ActionBatch(context.clock);
    this.#clientHost = {
      sender: context.identity,
      clock: context.clock,
      chunks: context.log.chunks,
      batchMessages: this.batchMessages,
      actions,
      leaderNeeded: ({ id }) => this.deferredStarts.start(id),
      whenBatchIsDue: ({ behaviour, record: { members } }, send) => {
        // A quorum queue whose only member is here can do nothing with a batch before this node's next flush, so the
        // batch may grow until then. Any other queue delivers or replicates without waiting for this disk.
        const waitsForThisDisk = behaviour.isReplicated && members.length === 1 && members[0] === context.self;
        if (waitsForThisDisk) context.log.beforeNextFlush(send);
        else actions.soon(send);
      },
    };
  }

  get checkpointBytes(): number {
    let bytes = 0;
    for (const replica of this.replicas.values()) bytes += replica.checkpointBytes;
    return bytes;
  }

  /** To be called once the catalog is up to date, since that says which of the stored groups still exist. */
  open(storedOf: (id: number) => Stored | undefined, deadLetterSinkFor: ReplicaContext["deadLetterSinkFor"]): void {
    const context = this.#context;
    this.#replicaContext = {
      ...context,
      deadLetterSinkFor,
      elected: (replica, leader, epoch) => this.#elected(replica, leader, epoch),
      deposed: ({ record: { id } }) => {
        context.dismissAttachments(id);
        const client = this.clients.get(id);
        if (client?.leaderLocation?.member === context.self) client.detach();
      },
    };
    for (const record of this.#context.catalog().queues()) this.#add(record, storedOf(record.id));
    this.lastId = this.#context.catalog().lastQueueId;
  }

  /** Creates, changes and removes clients and replicas as a command of the catalog has done with their queues. */
  follow({ createdQueues, deletedQueues, movedQueues = [], havePoliciesChanged }: CommandOutcome): void {
    if (!this.#replicaContext) return;
    for (const record of createdQueues) this.#add(record, undefined);
    for (const record of movedQueues) this.#update(record);
    for (const { id } of deletedQueues) this.#remove(id);
    if (havePoliciesChanged) {
      this.#review = this.clients.values();
      this.#reviewRules(this.#review);
    }
    this.churn.created += createdQueues.length;
    this.churn.deleted += deletedQueues.length;
    this.lastId = this.#context.catalog().lastQueueId;
  }

  /** After a snapshot, in which anything may have changed. */
  followAll(): void {
    if (!this.#replicaContext) return;
    const catalog = this.#context.catalog();
    const records = [...catalog.queues()];
    this.follow({
      havePoliciesChanged: true,
      createdQueues: records.filter(({ id }) => !this.clients.has(id)),
      movedQueues: records.filter(({ id }) => this.clients.has(id)),
      deletedQueues: [...this.clients.values()].map(({ record }) => record).filter(({ id }) => !catalog.queueById(id)),
    });
  }

  ledElsewhere(id: number, leaderLocation: LeaderLocation, attacher: Attacher): void {
    const client = this.clients.get(id);
    // A classic queue's node has restarted and lost its transient messages, so the ids that this node holds may now
    // name others.
    if (
      client?.behaviour.isReplicated === false &&
      client.leaderLocation &&
      client.leaderLocation.boot !== leaderLocation.boot
    )
      this.#failHome(client);
    client?.attach(leaderLocation, attacher);
  }

  unlinked(member: string): void {
    for (const client of this.clients.values()) if (client.leaderLocation?.member === member) client.detach();
  }

  down(member: string): void {
    for (const client of this.clients.values()) if (homeOf(client.record) === member) this.#failHome(client);
  }

  #add(record: QueueRecord, stored: Stored | undefined): void {
    const { self, transport } = this.#context;
    const client = new QueueClient(record, this.#rulesOf(record), this.#clientHost);
    const home = homeOf(record);
    this.clients.set(record.id, client);
    if (home !== undefined && home !== self && transport.isDown(home)) this.#failHome(client);
    const isNewAndOnlyHere = !stored && record.durable && !record.moves && isDeepStrictEqual(record.members, [self]);
    if (isNewAndOnlyHere) this.deferredStarts.add(record.id, () => this.#start(client, [self]));
    else if (holdersOf(record).includes(self)) this.#start(client, stored ?? firstVotersOf(record, self));
    else if (stored) this.#start(client, []);
  }

  #update(record: QueueRecord): void {
    this.deferredStarts.start(record.id);
    const client = this.clients.get(record.id) as QueueClient;
    const replica = this.replicas.get(record.id);
    const isHolder = holdersOf(record).includes(this.#context.self);
    client.record = record;
    if (replica && isHolder) {
      replica.record = record;
      this.#context.needsReconciling(replica);
    } else if (replica || isHolder) {
      replica?.discard();
      this.#start(client, []);
    }
  }

  #start(client: QueueClient, origin: Stored | readonly string[]): void {
    assert(this.#replicaContext, "no queue starts before the registry is open");
    this.replicas.set(client.record.id, new QueueReplica(this.#replicaContext, client, origin));
  }

  /** Applies the policies in slices, since matching many policies with many queues takes seconds. */
  #reviewRules(review: Iterator<QueueClient, undefined>): void {
    const { clock } = this.#context;
    for (const endMs = clock.nowMs() + REVIEW_SLICE_MS; clock.nowMs() < endMs; ) {
      const { value: client } = review.next();
      if (!client) return;
      this.#applyPolicies(client);
    }
    clock.soon(() => review === this.#review && this.#reviewRules(review));
  }

  #applyPolicies(client: QueueClient): void {
    const rules = this.#rulesOf(client.record);
    const replica = this.replicas.get(client.record.id);
    if (isDeepStrictEqual(rules, client.rules)) return;
    client.rules = rules;
    if (replica) replica.rules = rules;
    replica?.leader?.rulesChanged();
  }

  #rulesOf(record: QueueRecord): QueueRules {
    return rulesOf(record.type, this.#context.catalog().argumentsOf(record), record.holdsFor);
  }

  #remove(id: number): void {
    this.deferredStarts.start(id);
    this.replicas.get(id)?.discard();
    this.replicas.delete(id);
    this.clients.get(id)?.close();
    this.clients.delete(id);
  }

  #elected(replica: QueueReplica, leader: QueueLeader, epoch: LeaderEpoch): void {
    const { identity, announce, needsReconciling } = this.#context;
    const { member, boot } = identity;
    this.clients.get(replica.record.id)?.attach({ member, boot, epoch }, (claimed, lose) => {
      const { attachment, lost } = leader.attach(identity, claimed);
      lose(lost);
      return attachment;
    });
    announce(replica.record.id, epoch);
    needsReconciling(replica);
    for (const listener of this.electionListeners) listener(replica.record, epoch);
  }

  #failHome(client: QueueClient): void {
    const { record, label } = client;
    const home = this.#context.catalog().nodes.get(homeOf(record) ?? "")?.name;
    const queue = `${record.durable ? "durable " : ""}${label}`;
    client.fail(new AmqpError("NOT_FOUND", `home node '${home}' of ${queue} is down or inaccessible`));
  }
}

function homeOf(record: QueueRecord): string | undefined {
  return behaviourOf(record).isReplicated ? undefined : record.members[0];
}
