import { AmqpError } from "../amqp/errors.ts";
import { Sweeper } from "./bindings/source-index.ts";
import type { ExchangeRecord, GlobalParameter, NodeRecord, QueueRecord, UserRecord, VhostRecord } from "./records.ts";
import { mapOver } from "./state/overlay.ts";
import { Quota } from "./state/quota.ts";
import { RecordMap } from "./state/record-map.ts";
import { Topology } from "./topology.ts";

/** Everything that the catalog holds. Its methods keep the indexes and the quota in step; the rules are in `plans/`. */
export class CatalogState {
  readonly quota: Quota;
  readonly users: RecordMap<UserRecord>;
  readonly parameters: RecordMap<GlobalParameter>;
  readonly sweeper = new Sweeper();
  /** The queues that have gone with their delayed exchanges, in the command that is being applied. */
  readonly droppedHoldingQueues: QueueRecord[] = [];
  readonly #base: CatalogState | undefined;
  readonly #vhosts: Map<string, Topology>;
  readonly #queuesById = new Map<number, QueueRecord>();
  /** By member id. */
  readonly nodes: Map<string, NodeRecord>;
  /** The ids of former nodes, which may never come back. */
  readonly forgotten: Set<string>;
  lastQueueId: number;
  version = 0;

  /** With a `base`, it is a draft: it takes declarations as the base would, without copying or changing that. */
  constructor(base?: CatalogState) {
    this.quota = base?.quota.copy() ?? new Quota();
    this.users = new RecordMap(this.quota, "user", ({ name }) => name, base?.users);
    this.parameters = new RecordMap(this.quota, "parameter", ({ name }) => name, base?.parameters);
    this.#base = base;
    this.#vhosts = mapOver(base?.vhosts);
    this.nodes = new Map(base?.nodes);
    this.forgotten = new Set(base?.forgotten);
    this.lastQueueId = base?.lastQueueId ?? 0;
  }

  get vhosts(): ReadonlyMap<string, Topology> {
    return this.#vhosts;
  }

  get queuesById(): ReadonlyMap<number, QueueRecord> {
    return this.#queuesById;
  }

  requireVhost(name: string): Topology {
    const vhost = this.#vhosts.get(name);
    if (vhost === undefined) throw new AmqpError("NOT_FOUND", `no vhost '${name}'`);
    return vhost === this.#base?.vhosts.get(name) ? this.addVhost(vhost.record, vhost) : vhost;
  }

  requireUser(name: string): UserRecord {
    const user = this.users.get(name);
    if (user === undefined) throw new AmqpError("NOT_FOUND", `no user '${name}'`);
    return user;
  }

  addVhost(record: VhostRecord, base?: Topology): Topology {
    const vhost = new Topology(record, this.quota, this.sweeper, this.#noteHoldingQueueDropped, base);
    this.#vhosts.set(record.name, vhost);
    return vhost;
  }

  removeVhost(vhost: Topology): void {
    for (const { id } of vhost.queues.values()) this.#queuesById.delete(id);
    vhost.dissolve();
    this.#vhosts.delete(vhost.name);
  }

  addQueue(queue: QueueRecord): void {
    this.requireVhost(queue.vhost).addQueue(queue);
    this.#queuesById.set(queue.id, queue);
  }

  /** Returns the exchanges that went with it. */
  removeQueue(queue: QueueRecord): ExchangeRecord[] {
    // A holding queue may have gone already, with an auto-delete exchange that lost its last binding.
    if (!this.#queuesById.has(queue.id)) return [];
    const exchanges = this.requireVhost(queue.vhost).remove(queue);
    this.#queuesById.delete(queue.id);
    return exchanges;
  }

  readonly #noteHoldingQueueDropped = (queue: QueueRecord): void => {
    this.#queuesById.delete(queue.id);
    this.droppedHoldingQueues.push(queue);
  };
}
