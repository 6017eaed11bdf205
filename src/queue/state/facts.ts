// The facts of a message that only some queues need, and that they must know without reading its body. A batch whose
// messages have none carries nothing for them, in memory, on a link or in the log.
import type { Decoder, Encoder } from "../../primitives/encoding.ts";

/** Facts cross links as JSON. */
type FactValue = number | string;

/** How the values of one fact are stored and checked. */
interface FactType<Value extends FactValue> {
  /** What a column has for a message without the fact. */
  readonly none: Value;
  isValid(value: unknown): boolean;
  write(out: Encoder, value: Value): void;
  read(input: Decoder): Value;
  /** Makes a column from the value at each offset. */
  column(count: number, valueAt: (offset: number) => Value): Value[];
}

export const INTEGER_FACT: FactType<number> = {
  none: 0,
  isValid: (value) => Number.isSafeInteger(value) && (value as number) >= 0,
  write: (out, value) => out.integer(value),
  read: (input) => input.integer(),
  // V8 keeps large numbers unboxed, in a third of the memory, only in arrays from code that makes no other kind.
  column(count, valueAt) {
    const values: number[] = [];
    for (let offset = 0; offset < count; offset++) values.push(valueAt(offset));
    return values.slice();
  },
};

export const TEXT_FACT: FactType<string> = {
  none: "",
  isValid: (value) => typeof value === "string",
  write: (out, value) => out.text(value),
  read: (input) => input.text(),
  column(count, valueAt) {
    const values: string[] = [];
    for (let offset = 0; offset < count; offset++) values.push(valueAt(offset));
    return values;
  },
};

/** `tag` names the column in a stored batch. The tags 0 and 1 are taken: see `encodeShape`. */
const FACTS = {
  /** The time before which the message must not be delivered, in ms since 1970. */
  dueAtMs: { tag: 2, type: INTEGER_FACT },
  /** The digest of its `x-deduplication-header`. */
  deduplicationKey: { tag: 3, type: TEXT_FACT },
  /** When the message entered the queue, if it has been copied into a later batch since. */
  enqueuedAtMs: { tag: 5, type: INTEGER_FACT },
  /** The name of its message group. */
  group: { tag: 4, type: TEXT_FACT },
} as const;

export type FactName = keyof typeof FACTS;
type FactValueOf<Name extends FactName> = (typeof FACTS)[Name]["type"]["none"];

/** Those of one message. */
export type Facts = { [Name in FactName]?: FactValueOf<Name> };

/** Those of a batch: for each fact that any of its messages has, each one's value or the one value that they all have. */
export type FactColumns = { readonly [Name in FactName]?: FactValueOf<Name> | readonly FactValueOf<Name>[] };

type AnyColumn = FactValue | readonly FactValue[];

const KINDS = Object.entries(FACTS).map(([name, { tag, type }]) => ({
  name: name as FactName,
  tag: tag as number,
  type: type as FactType<FactValue>,
}));

/** The fact of the message at `offset` in its batch, or the `none` of its type. */
export function factAt<Name extends FactName>(
  columns: FactColumns | undefined,
  name: Name,
  offset: number,
): FactValueOf<Name> {
  const column: AnyColumn = columns?.[name] ?? FACTS[name].type.none;
  return (typeof column === "object" ? column[offset] : column) as FactValueOf<Name>;
}

/** How many of the columns have a value for each message. */
export function fullColumnCount(columns: FactColumns): number {
  return Object.values(columns).filter(Array.isArray).length;
}

/** `rows` has the facts of each of `count` messages, with gaps for those that have none. */
export function factColumnsOf(rows: readonly (Facts | undefined)[], count: number): FactColumns {
  const columns: Record<string, AnyColumn> = {};
  for (const { name, type } of KINDS) {
    if (!rows.some((row) => row?.[name] !== undefined)) continue;
    const values = type.column(count, (offset) => rows[offset]?.[name] ?? type.none);
    columns[name] = values.every((value) => value === values[0]) ? (values[0] as FactValue) : values;
  }
  return columns;
}

/** The columns of a batch that has only the messages at `offsets`. */
export function factColumnsAt(columns: FactColumns, offsets: readonly number[]): FactColumns {
  const pick = (column: AnyColumn | undefined): unknown =>
    typeof column === "object" ? offsets.map((offset) => column[offset]) : column;
  return Object.fromEntries(Object.entries(columns).map(([name, column]) => [name, pick(column)])) as FactColumns;
}

/** Writes each column after its tag. */
export function encodeFactColumns(out: Encoder, columns: FactColumns): void {
  for (const { name, tag, type } of KINDS) {
    const column: AnyColumn | undefined = columns[name];
    if (column === undefined) continue;
    out.integer(tag).flag(typeof column !== "object");
    if (typeof column === "object") for (const value of column) type.write(out, value);
    else type.write(out, column);
  }
}

/** Reads the column that follows `tag`, and returns it together with the `earlier` ones. */
export function decodeFactColumn(
  input: Decoder,
  tag: number,
  count: number,
  earlier: FactColumns | undefined,
): FactColumns {
  const kind = KINDS.find((candidate) => candidate.tag === tag);
  if (!kind) throw new RangeError(`unknown column ${tag} in a batch`);
  const { name, type } = kind;
  const column = input.flag() ? type.read(input) : type.column(count, () => type.read(input));
  return { ...earlier, [name as string]: column };
}

/** Checks what another node sends for a batch of `count` messages. */
export function areFactColumns(value: unknown, count: number): boolean {
  if (typeof value !== "object" || value === null) return false;
  return Object.entries(value).every(([name, column]) => {
    const type = KINDS.find((kind) => kind.name === name)?.type;
    if (!type) return false;
    return Array.isArray(column) ? column.length === count && column.every(type.isValid) : type.isValid(column);
  });
}
