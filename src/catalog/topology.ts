import { assert } from "../platform/assert.ts";
import { BindingTable } from "./bindings/binding-table.ts";
import type { HeldBinding } from "./bindings/held-binding.ts";
import type { Sweeper } from "./bindings/source-index.ts";
import { PolicySet } from "./policies/policy-set.ts";
import {
  type Binding,
  type BindingDestination,
  DELAYED_EXCHANGE_TYPE,
  type ExchangeRecord,
  isQueue,
  type Permission,
  type Policy,
  type QueueRecord,
  type ShovelRecord,
  type TopicPermission,
  topicPermissionKey,
  type VhostRecord,
} from "./records.ts";
import { holdingQueueNameOf } from "./routing/delayed.ts";
import type { Matcher } from "./routing/matcher.ts";
import { mapOver } from "./state/overlay.ts";
import { exchangeCost, type Quota, queueCost, vhostCost } from "./state/quota.ts";
import { type ReadonlyRecordMap, RecordMap } from "./state/record-map.ts";

/** A vhost as the rest of the broker sees it. Only commands change it. */
export interface Vhost extends Pick<Topology, "name" | "record" | "queues" | "exchanges" | "matcherOf"> {
  /** In the order in which they were made. */
  readonly bindings: Iterable<Binding> & {
    readonly size: number;
    from(source: ExchangeRecord): (Iterable<Binding> & { readonly size: number }) | undefined;
    to(destination: BindingDestination): Iterable<Binding>;
  };
  /** By user. */
  readonly permissions: ReadonlyRecordMap<Permission>;
  /** By `topicPermissionKey`. */
  readonly topicPermissions: ReadonlyRecordMap<TopicPermission>;
  readonly policies: ReadonlyRecordMap<Policy> & Pick<PolicySet, "of" | "unappliedTo">;
  readonly operatorPolicies: Vhost["policies"];
  readonly shovels: ReadonlyRecordMap<ShovelRecord>;
}

/** One vhost's graph of exchanges, queues and bindings. */
export class Topology {
  readonly name: string;
  readonly permissions: RecordMap<Permission>;
  readonly topicPermissions: RecordMap<TopicPermission>;
  readonly policies: PolicySet;
  readonly operatorPolicies: PolicySet;
  readonly shovels: RecordMap<ShovelRecord>;
  readonly bindings: BindingTable;
  /** The vhost's part of the catalog's quota. */
  readonly #quota: Quota;
  /** Called with the holding queue of a delayed exchange that is removed. */
  readonly #holdingQueueDropped: (queue: QueueRecord) => void;
  #record: VhostRecord;
  readonly #queues: Map<string, QueueRecord>;
  readonly #exchanges: Map<string, ExchangeRecord>;

  /** With a `base`, it is a draft: it reads through to the base, and keeps its changes to itself. */
  constructor(
    record: VhostRecord,
    catalogQuota: Quota,
    sweeper: Sweeper,
    holdingQueueDropped: (queue: QueueRecord) => void,
    base?: Topology,
  ) {
    this.#holdingQueueDropped = holdingQueueDropped;
    const quota = catalogQuota.part();
    this.name = record.name;
    this.permissions = new RecordMap(quota, "permission", ({ user }) => user, base?.permissions);
    this.topicPermissions = new RecordMap<TopicPermission>(
      quota,
      "permission",
      topicPermissionKey,
      base?.topicPermissions,
    );
    this.policies = new PolicySet(quota, base?.policies);
    this.operatorPolicies = new PolicySet(quota, base?.operatorPolicies);
    this.shovels = new RecordMap(quota, "shovel", ({ name }) => name, base?.shovels);
    this.bindings = new BindingTable(quota, sweeper, base?.bindings);
    this.#queues = mapOver(base?.queues);
    this.#exchanges = mapOver(base?.exchanges);
    this.#quota = quota;
    this.#record = record;
    if (!base) quota.charge(vhostCost(record));
  }

  get record(): VhostRecord {
    return this.#record;
  }

  get queues(): ReadonlyMap<string, QueueRecord> {
    return this.#queues;
  }

  get exchanges(): ReadonlyMap<string, ExchangeRecord> {
    return this.#exchanges;
  }

  /** Returns undefined if the exchange is the source of no binding. */
  matcherOf(exchange: ExchangeRecord): Pick<Matcher, "match"> | undefined {
    return this.bindings.from(exchange);
  }

  policySet(isOperator: boolean): PolicySet {
    return isOperator ? this.operatorPolicies : this.policies;
  }

  update(record: VhostRecord): void {
    this.#quota.refund(vhostCost(this.#record));
    this.#record = record;
    this.#quota.charge(vhostCost(record));
  }

  /** Empties a vhost that is being deleted, and refunds its whole part of the quota. */
  dissolve(): void {
    for (const part of [this.#queues, this.#exchanges, this.bindings]) part.clear();
    for (const records of [
      this.permissions,
      this.topicPermissions,
      this.policies,
      this.operatorPolicies,
      this.shovels,
    ]) {
      records.deleteWhere(() => true);
    }
    this.#quota.refundAll();
  }

  isInUse(exchange: ExchangeRecord): boolean {
    return this.bindings.from(exchange) !== undefined;
  }

  addQueue(queue: QueueRecord): void {
    assert(!this.#queues.has(queue.name), "a queue's name is unique in its vhost");
    this.#queues.set(queue.name, queue);
    this.#quota.charge(queueCost(queue));
  }

  addExchange(exchange: ExchangeRecord): void {
    assert(!this.#exchanges.has(exchange.name), "an exchange's name is unique in its vhost");
    this.#exchanges.set(exchange.name, exchange);
    this.#quota.charge(exchangeCost(exchange));
  }

  /** Returns the auto-delete exchanges that went with it. */
  removeBinding(binding: HeldBinding): ExchangeRecord[] {
    const { source } = binding;
    this.bindings.remove(binding);
    return source.autoDelete && !this.isInUse(source) ? [source, ...this.remove(source)] : [];
  }

  /**
   * Removes a queue or exchange, its bindings, and in turn each auto-delete exchange that loses its last binding. Returns
   * those exchanges.
   */
  remove(first: BindingDestination): ExchangeRecord[] {
    // Iterating a set reaches what is added meanwhile, so a chain of any length needs no recursion.
    const toRemove = new Set([first]);
    for (const resource of toRemove) {
      for (const source of this.bindings.removeAllTo(resource)) if (source.autoDelete) toRemove.add(source);
      if (isQueue(resource)) this.#dropQueue(resource);
      else this.#dropExchange(resource);
      const partner = this.#partnerOf(resource);
      if (partner) toRemove.add(partner);
      if (partner && isQueue(partner)) this.#holdingQueueDropped(partner);
    }
    return [...toRemove].slice(1).filter((resource) => !isQueue(resource)) as ExchangeRecord[];
  }

  /** A delayed exchange and its holding queue go together. */
  #partnerOf(resource: BindingDestination): BindingDestination | undefined {
    if (isQueue(resource)) return resource.holdsFor === undefined ? undefined : this.#exchanges.get(resource.holdsFor);
    return resource.type === DELAYED_EXCHANGE_TYPE ? this.#queues.get(holdingQueueNameOf(resource)) : undefined;
  }

  #dropQueue(queue: QueueRecord): void {
    assert(this.#queues.delete(queue.name), "a queue is removed once");
    this.#quota.refund(queueCost(queue));
  }

  #dropExchange(exchange: ExchangeRecord): void {
    this.bindings.removeAllFrom(exchange);
    assert(this.#exchanges.delete(exchange.name), "an exchange is removed once");
    this.#quota.refund(exchangeCost(exchange));
  }
}
