import { AmqpError } from "../amqp/errors.ts";
import { Ledger } from "./ledger.ts";
import { Quota } from "./quota.ts";
import type { GlobalParameter, NodeRecord, QueueRecord, UserRecord, VhostRecord } from "./records.ts";
import { Topology } from "./topology.ts";

/** Everything that the catalog holds. Its methods keep the indexes and the quota in step; the rules are in `plans/`. */
export class CatalogState {
  readonly quota = new Quota();
  readonly users = new Ledger<UserRecord>(this.quota, "user", ({ name }) => name);
  readonly parameters = new Ledger<GlobalParameter>(this.quota, "parameter", ({ name }) => name);
  readonly #vhosts = new Map<string, Topology>();
  readonly #queuesById = new Map<number, QueueRecord>();
  /** By member id. */
  readonly nodes = new Map<string, NodeRecord>();
  /** The ids of former nodes, which may never come back. */
  readonly forgotten = new Set<string>();
  lastQueueId = 0;
  version = 0;

  get vhosts(): ReadonlyMap<string, Topology> {
    return this.#vhosts;
  }

  get queuesById(): ReadonlyMap<number, QueueRecord> {
    return this.#queuesById;
  }

  requireVhost(name: string): Topology {
    const vhost = this.#vhosts.get(name);
    if (vhost === undefined) throw new AmqpError("NOT_FOUND", `no vhost '${name}'`);
    return vhost;
  }

  requireUser(name: string): UserRecord {
    const user = this.users.get(name);
    if (user === undefined) throw new AmqpError("NOT_FOUND", `no user '${name}'`);
    return user;
  }

  addVhost(record: VhostRecord): Topology {
    const vhost = new Topology(record, this.quota);
    this.#vhosts.set(record.name, vhost);
    return vhost;
  }

  removeVhost(vhost: Topology): void {
    for (const queue of vhost.queues.values()) this.removeQueue(queue);
    vhost.dissolve();
    this.#vhosts.delete(vhost.name);
  }

  addQueue(queue: QueueRecord): void {
    this.requireVhost(queue.vhost).addQueue(queue);
    this.#queuesById.set(queue.id, queue);
  }

  removeQueue(queue: QueueRecord): void {
    this.requireVhost(queue.vhost).remove(queue);
    this.#queuesById.delete(queue.id);
  }
}
