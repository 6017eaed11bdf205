import { refusal } from "../../amqp/errors.ts";
import type { DeletePolicy, PutPolicy } from "../commands.ts";
import { checkName, checkOneOf } from "../names.ts";
import { type CommandOutcome, type CommandPlan, DONE } from "../outcome.ts";
import { NamePattern } from "../patterns/pattern.ts";
import { checkDefinition } from "../policies/keys.ts";
import { POLICY_TARGETS } from "../records.ts";
import type { CatalogState } from "../state.ts";

/** For policies and for operator policies, each. It is bounded because each new queue is matched against them all. */
const MAX_POLICIES_PER_VHOST = 5000;
const POLICIES_CHANGED: CommandOutcome = { ...DONE, havePoliciesChanged: true };

export function planPutPolicy(state: CatalogState, { kind: _, ...policy }: PutPolicy): CommandPlan {
  const policies = state.requireVhost(policy.vhost).policySet(policy.isOperator);
  checkName("policy", policy.name);
  checkOneOf("apply-to", policy.applyTo, POLICY_TARGETS);
  if (!Number.isSafeInteger(policy.priority)) throw refusal("a policy's priority must be a whole number");
  checkDefinition(policy);
  NamePattern.of(policy.pattern);
  if (policies.size >= MAX_POLICIES_PER_VHOST && !policies.get(policy.name)) {
    throw refusal(`cannot add policy: the limit for one vhost (${MAX_POLICIES_PER_VHOST}) is reached`);
  }
  return policies.planPut(policy, POLICIES_CHANGED);
}

export function planDeletePolicy(state: CatalogState, { vhost, name, isOperator }: DeletePolicy): CommandPlan {
  return state.requireVhost(vhost).policySet(isOperator).planDelete(name, POLICIES_CHANGED);
}
