import type { Command, DeclarationBatch } from "../commands.ts";
import { type CommandOutcome, type CommandPlan, DONE } from "../outcome.ts";
import { CatalogState } from "../state.ts";

/** Each command may need those before it, so they are tried on a draft of the catalog first. */
export function planBatch(
  state: CatalogState,
  { commands }: DeclarationBatch,
  planCommand: (state: CatalogState, command: Command) => CommandPlan,
): CommandPlan {
  const applyTo = (target: CatalogState): CommandOutcome[] =>
    commands.flatMap((command) => {
      const plan = planCommand(target, command);
      return typeof plan === "function" ? [plan()] : [];
    });
  if (applyTo(new CatalogState(state)).length === 0) return DONE;
  return () => {
    const outcomes = applyTo(state);
    return {
      ...DONE,
      createdQueues: outcomes.flatMap(({ createdQueues }) => createdQueues),
      hasAccessChanged: outcomes.some(({ hasAccessChanged }) => hasAccessChanged),
      havePoliciesChanged: outcomes.some(({ havePoliciesChanged }) => havePoliciesChanged),
    };
  };
}
