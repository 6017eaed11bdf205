import { AmqpError } from "../amqp/errors.ts";
import { Quota, userCost, vhostCost } from "./quota.ts";
import type { NodeRecord, QueueRecord, UserRecord } from "./records.ts";
import { Topology } from "./topology.ts";

/** Everything that the catalog holds. Its methods keep the indexes and the quota in step; the rules are in `plans/`. */
export class CatalogState {
  readonly quota = new Quota();
  readonly #vhosts = new Map<string, Topology>();
  readonly #users = new Map<string, UserRecord>();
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

  get users(): ReadonlyMap<string, UserRecord> {
    return this.#users;
  }

  get queuesById(): ReadonlyMap<number, QueueRecord> {
    return this.#queuesById;
  }

  requireVhost(name: string): Topology {
    const vhost = this.#vhosts.get(name);
    if (vhost === undefined) throw new AmqpError("NOT_FOUND", `no vhost '${name}'`);
    return vhost;
  }

  addVhost(name: string): Topology {
    const vhost = new Topology(name, this.quota);
    this.#vhosts.set(name, vhost);
    this.quota.charge(vhostCost(name));
    return vhost;
  }

  putUser(user: UserRecord): void {
    const replaced = this.#users.get(user.name);
    if (replaced !== undefined) this.quota.refund(userCost(replaced));
    this.#users.set(user.name, user);
    this.quota.charge(userCost(user));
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
