import { NamePattern } from "../patterns/pattern.ts";
import { type BindingDestination, isQueue, type Policy, type QueueRecord } from "../records.ts";
import type { Quota } from "../state/quota.ts";
import { RecordMap } from "../state/record-map.ts";
import { keysUnfitFor } from "./keys.ts";

const UNAPPLIED_SHOWN = 10;

/** A policy whose pattern matches a queue that does not get it. */
export interface UnappliedPolicy {
  readonly policy: Policy;
  readonly reason: string;
}

interface RankedPolicy {
  readonly policy: Policy;
  readonly pattern: NamePattern;
  readonly revision: number;
}

/** A vhost's policies, or its operator policies, and which of them each queue and exchange has. */
export class PolicySet extends RecordMap<Policy> {
  /** The strongest first. */
  readonly #ranked: RankedPolicy[] = [];
  readonly #found = new WeakMap<
    BindingDestination,
    { readonly winner: RankedPolicy | undefined; readonly revision: number }
  >();
  readonly #unapplied = new WeakMap<QueueRecord, { readonly list: UnappliedPolicy[]; readonly revision: number }>();
  #revision = 0;

  constructor(quota: Quota, base?: PolicySet) {
    super(quota, "policy", ({ name }) => name, base);
  }

  override put(policy: Policy): void {
    super.put(policy);
    const candidate = { policy, pattern: NamePattern.of(policy.pattern), revision: ++this.#revision };
    this.#ranked.splice(this.#ranked.findLastIndex((other) => outranks(other.policy, policy)) + 1, 0, candidate);
  }

  override delete(name: string): void {
    if (!this.get(name)) return;
    super.delete(name);
    this.#revision++;
    const at = this.#ranked.findIndex(({ policy }) => policy.name === name);
    // A draft has not ranked the policies of its base.
    if (at >= 0) this.#ranked.splice(at, 1);
  }

  /**
   * Returns the policy that applies. It is found on demand and cached, so a change of policies costs nothing for each
   * queue, and a policy that has failed to match a name is not tried on it again.
   */
  of(resource: BindingDestination): Policy | undefined {
    if (this.size === 0) return undefined;
    const last = this.#found.get(resource);
    if (last?.revision === this.#revision) return last.winner?.policy;
    const hasFailed = ({ policy, revision }: RankedPolicy): boolean =>
      last !== undefined && revision <= last.revision && (!last.winner || outranks(policy, last.winner.policy));
    const winner = this.#ranked.find((candidate) => !hasFailed(candidate) && applies(candidate, resource));
    this.#found.set(resource, { winner, revision: this.#revision });
    return winner?.policy;
  }

  /** Returns the highest-ranked few that match the queue and do not apply, without those that are only for exchanges. */
  unappliedTo(queue: QueueRecord): readonly UnappliedPolicy[] {
    if (this.size === 0) return [];
    const last = this.#unapplied.get(queue);
    if (last?.revision === this.#revision) return last.list;
    const winner = this.of(queue);
    const list: UnappliedPolicy[] = [];
    for (const { policy, pattern } of this.#ranked) {
      if (policy === winner || policy.applyTo === "exchanges" || !pattern.test(queue.name)) continue;
      const reason = whyUnfit(policy, queue) ?? whyOutranked(policy, winner as Policy);
      if (list.push({ policy, reason }) === UNAPPLIED_SHOWN) break;
    }
    this.#unapplied.set(queue, { list, revision: this.#revision });
    return list;
  }
}

/** The name breaks a tie of priorities, which RabbitMQ leaves to chance. */
function outranks(a: Policy, b: Policy): boolean {
  return a.priority === b.priority ? a.name < b.name : a.priority > b.priority;
}

function applies({ policy, pattern }: RankedPolicy, resource: BindingDestination): boolean {
  if (!pattern.test(resource.name)) return false;
  if (!isQueue(resource)) return policy.applyTo === "all" || policy.applyTo === "exchanges";
  return whyUnfit(policy, resource) === undefined;
}

function whyUnfit(policy: Policy, { type, holdsFor }: QueueRecord): string | undefined {
  if (holdsFor !== undefined) return "no policy applies to the queue of a delayed exchange";
  if (!["all", "queues", `${type}_queues`].includes(policy.applyTo)) return `its apply-to is ${policy.applyTo}`;
  const keys = keysUnfitFor(type, policy);
  return keys.length > 0 ? `it has ${keys.join(" and ")}, which a ${type} queue does not take` : undefined;
}

function whyOutranked(policy: Policy, { name, priority }: Policy): string {
  return `'${name}' has ${priority === policy.priority ? "the same priority and comes first by name" : "a higher priority"}`;
}
