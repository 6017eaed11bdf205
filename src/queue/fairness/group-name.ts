import { createHash } from "node:crypto";
import type { FieldValue } from "../../amqp/field-table.ts";
import type { Batch } from "../state/batch.ts";
import { factAt } from "../state/facts.ts";

/** The name of the group of the messages that have no usable header. */
export const UNGROUPED = "";

/** A leader has every group's name in memory, so a longer value is shortened. */
const MAX_NAME_BYTES = 64;
const KEPT_BYTES = 32;
const DIGEST_CHARS = 22;
const NOT_UTF8 = "\uFFFD";

/** The group that a header's value names. A number and its digits name the same one. */
export function groupNameOf(field: FieldValue | undefined): string {
  if (!field || !("value" in field)) return UNGROUPED;
  if (field.type !== "longstr" && field.type !== "binary") {
    return typeof field.value === "object" ? UNGROUPED : String(field.value);
  }
  const bytes = field.value;
  const text = bytes.length <= MAX_NAME_BYTES ? bytes.toString() : undefined;
  if (text !== undefined && !text.includes(NOT_UTF8)) return text;
  const beginning = bytes.toString("latin1", 0, KEPT_BYTES).replace(/[^ -~]/g, "?");
  return `${beginning}~${createHash("sha256").update(bytes).digest("base64url").slice(0, DIGEST_CHARS)}`;
}

/** Whether a batch came while its queue had no groups. Its messages count as ungrouped, whatever their headers say. */
export function predatesGroups(batch: Batch): boolean {
  return batch.facts?.group === undefined;
}

export function groupNameAt(batch: Batch, id: number): string {
  return factAt(batch.facts, "group", id - batch.firstId);
}
