import { AmqpError } from "../../amqp/errors.ts";
import { asText, type FieldTable, type FieldValue, fieldsEqual } from "../../amqp/field-table.ts";
import { fieldText } from "../arguments/equivalence.ts";
import type { Binding } from "../records.ts";
import type { Matcher, RouteInputs } from "./matcher.ts";

const MATCH_MODE = "x-match";
const MATCH_MODES = ["all", "any", "all-with-x", "any-with-x"];

interface Pattern {
  readonly needsAll: boolean;
  readonly conditions: readonly (readonly [name: string, wanted: FieldValue])[];
}

export function checkMatchMode(bindingArguments: FieldTable): void {
  const field = bindingArguments.get(MATCH_MODE);
  if (field === undefined) return;
  const mode = asText(field);
  if (mode === undefined) {
    throw new AmqpError(
      "PRECONDITION_FAILED",
      `Invalid x-match field type ${field.type} (value ${fieldText(field)}); expected longstr`,
    );
  }
  if (!MATCH_MODES.includes(mode)) {
    throw new AmqpError(
      "PRECONDITION_FAILED",
      `Invalid x-match field value <<"${mode}">>; expected all, any, all-with-x, or any-with-x`,
    );
  }
}

/** Tries every binding against the message's headers, and ignores routing keys. */
export class HeadersMatcher implements Matcher {
  readonly #patterns = new Map<Binding, Pattern>();

  add(binding: Binding): void {
    const mode = asText(binding.arguments.get(MATCH_MODE)) ?? "all";
    const counts = (name: string): boolean => (mode.endsWith("-with-x") ? name !== MATCH_MODE : !name.startsWith("x-"));
    this.#patterns.set(binding, {
      needsAll: mode.startsWith("all"),
      conditions: [...binding.arguments].filter(([name]) => counts(name)),
    });
  }

  remove(binding: Binding): void {
    this.#patterns.delete(binding);
  }

  match(_keys: readonly string[], inputs: RouteInputs): Binding[] {
    const table = inputs.headers();
    const holds = ([name, wanted]: Pattern["conditions"][number]): boolean => satisfies(table.get(name), wanted);
    const matches: Binding[] = [];
    for (const [binding, { needsAll, conditions }] of this.#patterns) {
      if (needsAll ? conditions.every(holds) : conditions.some(holds)) matches.push(binding);
    }
    return matches;
  }
}

/** A void asks only that the header be there, and a string equals a byte array of the same bytes. */
function satisfies(header: FieldValue | undefined, wanted: FieldValue): boolean {
  if (header === undefined) return false;
  if (wanted.type === "void") return true;
  if (holdsBytes(header) && holdsBytes(wanted)) return header.value.equals(wanted.value);
  return fieldsEqual(header, wanted);
}

function holdsBytes(field: FieldValue): field is Extract<FieldValue, { value: Buffer }> {
  return field.type === "longstr" || field.type === "binary";
}
