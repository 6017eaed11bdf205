// `x-message-deduplication`, and the two arguments that give it a window.
import { TTL_MAX_MS } from "../../amqp/expiration.ts";
import { MAX_KEYS } from "../../queue/deduplication/keys.ts";
import { type ValueKind, wholeNumber } from "./kinds.ts";

const SWITCH = "x-message-deduplication";

export const CACHE_SIZE: ValueKind<number> = needingSwitch(wholeNumber(1, MAX_KEYS));
export const CACHE_TTL: ValueKind<number> = needingSwitch(wholeNumber(1, TTL_MAX_MS));

function needingSwitch(kind: ValueKind<number>): ValueKind<number> {
  return {
    ...kind,
    faultOf: (field, all) => kind.faultOf(field, all) ?? (all.has(SWITCH) ? undefined : `"it needs '${SWITCH}'"`),
  };
}
