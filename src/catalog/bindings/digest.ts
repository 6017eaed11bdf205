import { createHash } from "node:crypto";
import type { FieldTable } from "../../amqp/field-table.ts";
import { encodeBareTable } from "../../amqp/field-table-codec.ts";

const DIGEST_LENGTH = 11;

/** Stands for a binding's arguments in a path. Their order does not count. */
export function digestOfArguments(table: FieldTable): string {
  const sorted = new Map([...table].sort(([a], [b]) => (a < b ? -1 : 1)));
  return createHash("sha256").update(encodeBareTable(sorted)).digest("base64url").slice(0, DIGEST_LENGTH);
}
