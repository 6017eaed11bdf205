import type { Catalog } from "../catalog/catalog.ts";
import type { Command } from "../catalog/commands.ts";
import type { Outcome } from "../catalog/outcome.ts";
import type { QueueRecord } from "../catalog/records.ts";
import type { CreditTerms } from "../flow/credit.ts";
import type { HoldTotals } from "../flow/holds.ts";
import type { Tenant } from "../log/compactor.ts";
import type { Log } from "../log/log.ts";
import type { Replay } from "../log/replay.ts";
import { assert } from "../platform/assert.ts";
import { CATALOG_GROUP, CatalogReplica } from "./catalog-replica.ts";
import type { Stored } from "./group.ts";
import { recoverCheckpoint } from "./group-records.ts";
import { IDENTITY_GROUP, Identity } from "./identity.ts";
import { QueueClient } from "./queue-client.ts";
import { QueueReplica, type ReplicaContext } from "./queue-replica.ts";

export interface GroupsOptions {
  readonly log: Log;
  readonly logCredit: CreditTerms;
  readonly queueHolds: HoldTotals;
}

/** All that this node runs on Raft and the log. Its queues follow the catalog. */
export class Groups {
  readonly identity: Identity;
  readonly clients = new Map<number, QueueClient>();
  readonly replicas = new Map<number, QueueReplica>();
  readonly churn = { created: 0, deleted: 0 };
  readonly #context: ReplicaContext;
  readonly #catalogReplica: CatalogReplica;

  /** Resolves when the catalog is up to date, and every queue in it has claimed its bodies from the log. */
  static async open(options: GroupsOptions, replay: Replay): Promise<Groups> {
    const snapshots = await readSnapshots(options.log, replay);
    const storedOf = (id: number): Stored | undefined => {
      const [bytes, group] = [snapshots.get(id), replay.groups.get(id)];
      if (!bytes || !group?.snapshot.segment) return undefined;
      return {
        checkpoint: recoverCheckpoint(bytes, group.entries, replay),
        segmentNumber: group.snapshot.segment.number,
      };
    };
    const groups = new Groups(
      options,
      new Identity(options.log, snapshots.get(IDENTITY_GROUP)),
      storedOf(CATALOG_GROUP),
    );
    await groups.#catalogReplica.caughtUp();
    const { member, boot } = groups.identity;
    await groups.change({ kind: "node-started", member, boot, alone: true });
    for (const record of groups.catalog.queues()) groups.#addQueue(record, storedOf(record.id));
    groups.#catalogReplica.onApplied = (outcome): void => groups.#follow(outcome);
    return groups;
  }

  private constructor(options: GroupsOptions, identity: Identity, storedCatalog: Stored | undefined) {
    this.identity = identity;
    this.#context = {
      ...options,
      self: identity.member,
      random: options.log.options.random,
      elected: (queue, leader) => this.clientOf(queue).attach(leader),
      sealed: ({ id }) => void this.change({ kind: "delete-queue", id }),
    };
    this.#catalogReplica = new CatalogReplica(this.#context, storedCatalog);
  }

  get catalog(): Catalog {
    return this.#catalogReplica.catalog;
  }

  change(command: Command): Promise<Outcome> {
    return this.#catalogReplica.change(command);
  }

  clientOf(queue: QueueRecord): QueueClient {
    const client = this.clients.get(queue.id);
    assert(client, "every queue in the catalog has a client");
    return client;
  }

  tenantOf(group: number): Tenant | undefined {
    if (group === IDENTITY_GROUP) return this.identity;
    return group === CATALOG_GROUP ? this.#catalogReplica.group : this.replicas.get(group)?.group;
  }

  prepareToLeave(): void {
    for (const { leader } of this.replicas.values()) leader?.prepareToLeave();
  }

  close(): void {
    for (const replica of this.replicas.values()) replica.close();
    this.#catalogReplica.group.close();
  }

  #follow({ createdQueues, deletedQueues }: Outcome): void {
    for (const record of createdQueues) this.#addQueue(record, undefined);
    for (const { id } of deletedQueues) this.#removeQueue(id);
    this.churn.created += createdQueues.length;
    this.churn.deleted += deletedQueues.length;
  }

  #addQueue(record: QueueRecord, stored: Stored | undefined): void {
    this.clients.set(record.id, new QueueClient(record, this.identity));
    this.replicas.set(record.id, new QueueReplica(this.#context, record, stored));
  }

  #removeQueue(id: number): void {
    this.replicas.get(id)?.discard();
    this.replicas.delete(id);
    this.clients.get(id)?.close();
    this.clients.delete(id);
  }
}

async function readSnapshots(log: Log, replay: Replay): Promise<Map<number, Buffer>> {
  // In the order of the log, so that neighbours share a read.
  const groups = [...replay.groups].sort(([, a], [, b]) => a.snapshot.id - b.snapshot.id);
  const found = await log.read(groups.map(([, { snapshot }]) => snapshot));
  return new Map(groups.map(([id], i) => [id, found[i] as Buffer]));
}
