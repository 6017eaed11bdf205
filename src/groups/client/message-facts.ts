import type { Clock } from "../../platform/clock.ts";
import { ALWAYS_ADMITTED, digestOf, KEY_HEADER } from "../../queue/deduplication/keys.ts";
import { DELAY_HEADER_BYTES, delayMsOf } from "../../queue/delays/headers.ts";
import { dueAfter } from "../../queue/delays/retry.ts";
import { groupNameOf } from "../../queue/fairness/group-name.ts";
import type { QueueRules } from "../../queue/rules.ts";
import type { Facts } from "../../queue/state/facts.ts";
import type { OutgoingMessage, Traits } from "./batch-builder.ts";

/**
 * The further facts that one queue needs of a message, if any. Every message passes here, whether it is published,
 * dead-lettered or moved, so a header is read only for a queue whose rules ask for it.
 */
export function factsFor(rules: QueueRules, message: OutgoingMessage, traits: Traits, clock: Clock): Facts | undefined {
  if (rules.delayedExchange !== undefined) {
    return { dueAtMs: dueAfter(clock.wallMs(), delayMsOf(message.header(DELAY_HEADER_BYTES))) };
  }
  let facts: Facts | undefined = traits.dueAtMs === undefined ? undefined : { dueAtMs: traits.dueAtMs };
  const group = rules.groups && groupNameOf(message.header(rules.groups.header) ?? message.groupId);
  if (group !== undefined) facts = facts ? { ...facts, group } : { group };
  const deduplicationKey = rules.deduplication && deduplicationKeyOf(message, traits);
  if (deduplicationKey) facts = facts ? { ...facts, deduplicationKey } : { deduplicationKey };
  return facts;
}

/** A dead letter or a moved message may be coming back to a queue that still has its key, and would be lost there. */
function deduplicationKeyOf(message: OutgoingMessage, { isMoved }: Traits): string | undefined {
  const digest = digestOf(message.header(KEY_HEADER));
  return digest && (isMoved || message.annotations) ? digest + ALWAYS_ADMITTED : digest;
}
