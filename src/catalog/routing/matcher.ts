import type { FieldTable } from "../../amqp/field-table.ts";
import type { Binding } from "../records.ts";

/** One exchange's bindings, indexed as its type needs. */
export interface Matcher {
  add(binding: Binding): void;
  remove(binding: Binding): void;
  /** Each binding that a message satisfies, once. No key comes twice. */
  match(keys: readonly string[], headers: () => FieldTable): Iterable<Binding>;
}
