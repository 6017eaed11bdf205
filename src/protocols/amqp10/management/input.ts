// Reads the names in a request's path and the map in its body.
import type { FieldTable } from "../../../amqp/field-table.ts";
import { entriesOfTable, tableOfEntries } from "../../../amqp10/types/fields.ts";
import { type AmqpValue, textOfValue } from "../../../amqp10/types/value.ts";
import { stripLineBreaks } from "../../../catalog/names.ts";
import { badRequest } from "./status.ts";

export function percentDecode(encoded: string): string {
  try {
    return decodeURIComponent(encoded);
  } catch {
    throw badRequest(`'${encoded}' is not percent-encoded UTF-8`);
  }
}

/** AMQP 0-9-1 drops line breaks from a name. Here that would leave the client with an address that does not exist. */
export function checkNoLineBreaks(name: string): void {
  if (stripLineBreaks(name) !== name) throw badRequest(`the name '${name}' has a line break`);
}

export function argumentsValue(table: FieldTable): AmqpValue {
  return { type: "map", value: entriesOfTable(table, "string") };
}

/** The map in a request's body. A key with the value null counts as absent. */
export class BodyFields<Key extends string> {
  readonly #values = new Map<string, AmqpValue>();

  constructor(body: AmqpValue, keys: readonly Key[]) {
    if (body.type !== "map") throw badRequest(`the body must be an amqp-value with a map, not ${body.type}`);
    for (const [key, value] of body.value) {
      const name = textOfValue(key) ?? key.type;
      if (!keys.includes(name as Key)) throw badRequest(`unknown key '${name}': the keys are ${keys.join(", ")}`);
      if (value.type !== "null") this.#values.set(name, value);
    }
  }

  boolean(key: Key): boolean | undefined {
    return this.#typed(key, "boolean")?.value;
  }

  text(key: Key): string | undefined {
    return textOfValue(this.#typed(key, "string"));
  }

  table(key: Key): FieldTable {
    const entries = this.#typed(key, "map")?.value ?? [];
    const table = tableOfEntries(entries);
    if (table.size < entries.length) throw badRequest(`the keys of '${key}' must be distinct texts of up to 255 bytes`);
    return table;
  }

  #typed<Type extends AmqpValue["type"]>(key: Key, type: Type): Extract<AmqpValue, { type: Type }> | undefined {
    const value = this.#values.get(key);
    if (value && value.type !== type) throw badRequest(`'${key}' must be a ${type}, but has the type ${value.type}`);
    return value as Extract<AmqpValue, { type: Type }> | undefined;
  }
}
