// Edits a table of typed values: arguments, headers or a policy's definition.
import type { VNode } from "preact";
import { useId, useState } from "preact/hooks";
import { parseJson, toJson } from "../api/json.ts";
import type { ApiTable } from "../api/shapes.ts";

const VALUE_TYPES = { text: "Text", number: "Number", boolean: "Boolean", json: "JSON" } as const;

export type EntryType = keyof typeof VALUE_TYPES;
/** The keys to suggest. Choosing one sets the type of its value. */
export type KnownKeys = Readonly<Record<string, EntryType>>;

interface EditedEntry {
  readonly id: number;
  readonly key: string;
  readonly value: string;
  readonly type: EntryType;
}

interface TableFieldProps {
  readonly label: string;
  readonly name: string;
  /** What one entry is called. */
  readonly noun: string;
  readonly known?: KnownKeys;
  readonly initial?: ApiTable;
}

function typeOf(value: unknown): EntryType {
  if (typeof value === "string") return "text";
  if (typeof value === "boolean") return "boolean";
  return typeof value === "number" || typeof value === "bigint" ? "number" : "json";
}

export function TableField({ label, name, noun, known = {}, initial = {} }: TableFieldProps): VNode {
  const listId = useId();
  const [entries, setEntries] = useState<readonly EditedEntry[]>(() =>
    Object.entries(initial).map(([key, value], id) => {
      return { id, key, type: typeOf(value), value: typeof value === "string" ? value : toJson(value) };
    }),
  );
  const edit = (id: number, changes: Partial<EditedEntry>): void =>
    setEntries((all) => all.map((entry) => (entry.id === id ? { ...entry, ...changes } : entry)));
  const add = (): void =>
    setEntries((all) => [...all, { id: (all.at(-1)?.id ?? 0) + 1, key: "", value: "", type: "text" }]);
  return (
    <fieldset class="entries">
      <legend>{label}</legend>
      {entries.map(({ id, key, value, type }) => (
        <div key={id}>
          <input
            name={`${name}.key`}
            aria-label={`Key of ${noun}`}
            placeholder="Key"
            list={listId}
            autocomplete="off"
            autocapitalize="none"
            value={key}
            onInput={({ currentTarget: { value: typed } }) =>
              edit(id, { key: typed, type: Object.hasOwn(known, typed) ? known[typed] : type })
            }
          />
          <input
            name={`${name}.value`}
            aria-label={`Value of ${noun}`}
            placeholder="Value"
            autocomplete="off"
            autocapitalize="none"
            value={value}
            onInput={({ currentTarget }) => edit(id, { value: currentTarget.value })}
          />
          <select
            name={`${name}.type`}
            aria-label={`Type of ${noun}`}
            value={type}
            onChange={({ currentTarget }) => edit(id, { type: currentTarget.value as EntryType })}
          >
            {Object.entries(VALUE_TYPES).map(([option, text]) => (
              <option key={option} value={option}>
                {text}
              </option>
            ))}
          </select>
          <button
            type="button"
            aria-label={`Remove ${noun}`}
            onClick={() => setEntries((all) => all.filter((entry) => entry.id !== id))}
          >
            ×
          </button>
        </div>
      ))}
      <button type="button" class="quiet" onClick={add}>
        + Add {noun}
      </button>
      <datalist id={listId}>
        {Object.keys(known).map((key) => (
          <option key={key} value={key} />
        ))}
      </datalist>
    </fieldset>
  );
}

/** Reads what a `TableField` of this name holds. Throws if a value is not of its type. */
export function tableOf(form: FormData, name: string): ApiTable {
  const [keys = [], values = [], types = []] = ["key", "value", "type"].map((part) =>
    form.getAll(`${name}.${part}`).map(String),
  );
  const entries = keys.flatMap((key, i) => {
    const [text = "", type] = [values[i], types[i] as EntryType];
    if (key === "" && text === "") return [];
    if (key === "") throw new Error(`The value "${text}" has no key.`);
    if (keys.indexOf(key) !== i) throw new Error(`${key} is given twice.`);
    return [[key, typedValue(key, text, type)]];
  });
  return Object.fromEntries(entries);
}

function typedValue(key: string, text: string, type: EntryType): unknown {
  if (type === "text") return text;
  const expectation = { number: "a number", boolean: "true or false", json: "JSON" }[type];
  const wrongType = new Error(`The value of ${key} must be ${expectation}.`);
  let value: unknown;
  try {
    value = parseJson(text);
  } catch {
    throw wrongType;
  }
  if (type !== "json" && typeOf(value) !== type) throw wrongType;
  return value;
}
