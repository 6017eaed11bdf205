// The arguments of message groups, and those that cannot work with them.
import { asInteger, asText } from "../../amqp/field-table.ts";
import { SHORT_STRING_MAX_BYTES } from "../../amqp/frames.ts";
import { SHORT_TEXT, type ValueKind, wholeNumber } from "./kinds.ts";

const HEADER = "x-group-header";
const COUNT = wholeNumber(1);

export const GROUP_HEADER: ValueKind<string> = {
  faultOf: (field, all) => (asText(field) === "" ? '"it must name a header"' : SHORT_TEXT.faultOf(field, all)),
  read: asText,
  acceptsJson: (value) => value !== "" && SHORT_TEXT.acceptsJson(value),
  expected: `the name of a header, of 1 to ${SHORT_STRING_MAX_BYTES} bytes`,
};

export const GROUP_LIMIT: ValueKind<number> = {
  ...COUNT,
  faultOf: (field, all) => COUNT.faultOf(field, all) ?? (all.has(HEADER) ? undefined : `"it needs '${HEADER}'"`),
};

/** A priority would let a message overtake others of its group, and one group take the turns of the rest. */
export function withoutGroups(kind: ValueKind<number>): ValueKind<number> {
  return {
    ...kind,
    faultOf: (field, all) =>
      kind.faultOf(field, all) ??
      (all.has(HEADER) && asInteger(field) !== 0 ? `"it cannot be used with '${HEADER}'"` : undefined),
  };
}
