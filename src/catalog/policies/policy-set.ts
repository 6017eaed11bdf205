import { Pattern } from "../patterns/pattern.ts";
import { type Destination, isQueue, type Policy, type PolicyTarget } from "../records.ts";
import { Ledger } from "../state/ledger.ts";
import type { Quota } from "../state/quota.ts";
import { suitsType } from "./keys.ts";

interface Candidate {
  readonly policy: Policy;
  readonly pattern: Pattern;
  readonly revision: number;
}

/** A vhost's policies, or its operator policies, and which of them each queue and exchange has. */
export class PolicySet extends Ledger<Policy> {
  /** The strongest first. */
  readonly #ranked: Candidate[] = [];
  readonly #found = new WeakMap<Destination, { readonly winner: Candidate | undefined; readonly revision: number }>();
  #revision = 0;

  constructor(quota: Quota, base?: PolicySet) {
    super(quota, "policy", ({ name }) => name, base);
  }

  override put(policy: Policy): void {
    super.put(policy);
    const candidate = { policy, pattern: Pattern.of(policy.pattern), revision: ++this.#revision };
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

  /** Worked out when asked for, so a change costs nothing for each queue, and no policy is tried on a name twice. */
  of(resource: Destination): Policy | undefined {
    if (this.size === 0) return undefined;
    const last = this.#found.get(resource);
    if (last?.revision === this.#revision) return last.winner?.policy;
    const hasFailed = ({ policy, revision }: Candidate): boolean =>
      last !== undefined && revision <= last.revision && (!last.winner || outranks(policy, last.winner.policy));
    const winner = this.#ranked.find((candidate) => !hasFailed(candidate) && applies(candidate, resource));
    this.#found.set(resource, { winner, revision: this.#revision });
    return winner?.policy;
  }
}

/** RabbitMQ leaves a tie to chance. */
function outranks(a: Policy, b: Policy): boolean {
  return a.priority === b.priority ? a.name < b.name : a.priority > b.priority;
}

function applies({ policy, pattern }: Candidate, resource: Destination): boolean {
  if (!pattern.test(resource.name)) return false;
  const targets: PolicyTarget[] = isQueue(resource) ? ["queues", `${resource.type}_queues`] : ["exchanges"];
  const isTarget = policy.applyTo === "all" || targets.includes(policy.applyTo);
  return isTarget && (!isQueue(resource) || suitsType(policy, resource.type));
}
