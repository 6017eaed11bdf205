import type { QueueRules } from "../../queue/rules.ts";
import type { Facts } from "../../queue/state/facts.ts";
import type { OutgoingMessage, Traits } from "./batch-builder.ts";

/**
 * The further facts that one queue needs of a message, if any. Every message passes here, whether it is published,
 * dead-lettered or moved, so a header is read only for a queue whose rules ask for it.
 */
export function factsFor(_rules: QueueRules, _message: OutgoingMessage, traits: Traits): Facts | undefined {
  return traits.dueAtMs === undefined ? undefined : { dueAtMs: traits.dueAtMs };
}
