import { encodeBareTable } from "../amqp/field-table-codec.ts";
import { assert } from "../platform/assert.ts";
import { Ledger, type Listing } from "./ledger.ts";
import { topicPermissionKey } from "./permissions.ts";
import { PolicySet } from "./policies/policy-set.ts";
import { bindingCost, exchangeCost, type Quota, queueCost, vhostCost } from "./quota.ts";
import {
  type Binding,
  type Destination,
  type ExchangeRecord,
  isQueue,
  type Permission,
  type Policy,
  type QueueRecord,
  type TopicPermission,
  type VhostRecord,
} from "./records.ts";
import { type Matcher, matcherFor } from "./routing/matcher.ts";

/** A vhost as the rest of the broker sees it. Only commands change it. */
export interface Vhost extends Pick<Topology, "name" | "record" | "queues" | "exchanges" | "bindings" | "matcherOf"> {
  /** By user. */
  readonly permissions: Listing<Permission>;
  /** By `topicPermissionKey`. */
  readonly topicPermissions: Listing<TopicPermission>;
  readonly policies: Listing<Policy> & Pick<PolicySet, "of">;
  readonly operatorPolicies: Vhost["policies"];
}

interface Outgoing {
  readonly byIdentity: Map<string, Binding>;
  readonly matcher: Matcher;
}

/**
 * One vhost's graph of exchanges, queues and bindings. A binding is indexed from both of its ends, so that removing
 * anything costs time in proportion to what goes with it.
 */
export class Topology {
  readonly name: string;
  readonly permissions: Ledger<Permission>;
  readonly topicPermissions: Ledger<TopicPermission>;
  readonly policies: PolicySet;
  readonly operatorPolicies: PolicySet;
  readonly #quota: Quota;
  #record: VhostRecord;
  readonly #queues = new Map<string, QueueRecord>();
  readonly #exchanges = new Map<string, ExchangeRecord>();
  /** All of them, in the order in which they were made. */
  readonly #bindings = new Set<Binding>();
  // Neither of these two has an empty entry.
  readonly #outgoing = new Map<ExchangeRecord, Outgoing>();
  readonly #incoming = new Map<Destination, Set<Binding>>();

  constructor(record: VhostRecord, quota: Quota) {
    this.name = record.name;
    this.permissions = new Ledger(quota, "permission", ({ user }) => user);
    this.topicPermissions = new Ledger<TopicPermission>(quota, "permission", topicPermissionKey);
    this.policies = new PolicySet(quota);
    this.operatorPolicies = new PolicySet(quota);
    this.#quota = quota;
    this.#record = record;
    quota.charge(vhostCost(record));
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

  get bindings(): ReadonlySet<Binding> {
    return this.#bindings;
  }

  /** There is none while the exchange is the source of no binding. */
  matcherOf(exchange: ExchangeRecord): Matcher | undefined {
    return this.#outgoing.get(exchange)?.matcher;
  }

  policySet(isOperator: boolean): PolicySet {
    return isOperator ? this.operatorPolicies : this.policies;
  }

  update(record: VhostRecord): void {
    this.#quota.refund(vhostCost(this.#record));
    this.#record = record;
    this.#quota.charge(vhostCost(record));
  }

  /** Gives back all that the vhost takes of the quota, once its queues have gone. */
  dissolve(): void {
    for (const exchange of this.#exchanges.values()) this.remove(exchange);
    for (const ledger of [this.permissions, this.topicPermissions, this.policies, this.operatorPolicies]) {
      ledger.deleteWhere(() => true);
    }
    this.#quota.refund(vhostCost(this.#record));
  }

  isInUse(exchange: ExchangeRecord): boolean {
    return this.#outgoing.has(exchange);
  }

  findBinding(like: Binding): Binding | undefined {
    return this.#outgoing.get(like.source)?.byIdentity.get(identityOf(like));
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

  addBinding(binding: Binding): void {
    const { source, destination } = binding;
    const outgoing = this.#outgoing.get(source) ?? { byIdentity: new Map(), matcher: matcherFor(source.type) };
    const identity = identityOf(binding);
    assert(!outgoing.byIdentity.has(identity), "a binding is added once");
    outgoing.byIdentity.set(identity, binding);
    outgoing.matcher.add(binding);
    this.#outgoing.set(source, outgoing);
    this.#incoming.set(destination, (this.#incoming.get(destination) ?? new Set<Binding>()).add(binding));
    this.#bindings.add(binding);
    this.#quota.charge(bindingCost(binding));
  }

  removeBinding(binding: Binding): void {
    this.#unlink(binding);
    if (this.#isSpent(binding.source)) this.remove(binding.source);
  }

  /** Removes a queue or exchange, its bindings, and in turn each auto-delete exchange that loses its last binding. */
  remove(first: Destination): void {
    // Iterating a set reaches what is added meanwhile, so a chain of any length needs no recursion.
    const doomed = new Set([first]);
    for (const resource of doomed) {
      for (const binding of this.#incoming.get(resource) ?? []) {
        this.#unlink(binding);
        if (this.#isSpent(binding.source)) doomed.add(binding.source);
      }
      if (isQueue(resource)) this.#dropQueue(resource);
      else this.#dropExchange(resource);
    }
  }

  #isSpent(source: ExchangeRecord): boolean {
    return source.autoDelete && !this.isInUse(source);
  }

  #dropQueue(queue: QueueRecord): void {
    assert(this.#queues.delete(queue.name), "a queue is removed once");
    this.#quota.refund(queueCost(queue));
  }

  #dropExchange(exchange: ExchangeRecord): void {
    for (const binding of this.#outgoing.get(exchange)?.byIdentity.values() ?? []) this.#unlink(binding);
    assert(this.#exchanges.delete(exchange.name), "an exchange is removed once");
    this.#quota.refund(exchangeCost(exchange));
  }

  #unlink(binding: Binding): void {
    const outgoing = this.#outgoing.get(binding.source);
    const incoming = this.#incoming.get(binding.destination);
    assert(outgoing !== undefined && incoming !== undefined, "a binding is indexed from both of its ends");
    outgoing.byIdentity.delete(identityOf(binding));
    outgoing.matcher.remove(binding);
    if (outgoing.byIdentity.size === 0) this.#outgoing.delete(binding.source);
    incoming.delete(binding);
    if (incoming.size === 0) this.#incoming.delete(binding.destination);
    this.#bindings.delete(binding);
    this.#quota.refund(bindingCost(binding));
  }
}

/** Tells the bindings of one source apart. As in RabbitMQ, the types of arguments count and their order does not. */
function identityOf({ destination, routingKey, arguments: table }: Binding): string {
  const sorted = new Map([...table].sort(([a], [b]) => (a < b ? -1 : 1)));
  const target = isQueue(destination) ? destination.id : destination.name;
  return JSON.stringify([target, routingKey, encodeBareTable(sorted).toString("base64")]);
}
