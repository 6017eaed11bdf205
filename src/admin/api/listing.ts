// What every list understands: filtering by name, sorting, paging and a choice of columns.
import type { FastifyReply } from "fastify";
import { z } from "zod";
import { stringifyRow } from "../../amqp/exact-json.ts";
import { NamePattern } from "../../catalog/patterns/pattern.ts";
import { filterInSlices, flatMapLazily, mapInSlices, mapLazily, pause, sortInSlices } from "../../primitives/slices.ts";
import { sendPieces } from "../http/replies.ts";
import { HttpError, parse } from "./errors.ts";

const MAX_PAGE_SIZE = 500;
const MAX_COLUMNS = 100;
const PIECE_LENGTH = 64 * 1024;
/** A list up to this length is sent at once. Longer ones take turns, which bounds their memory. */
const SHORT_LIST_ROWS = 1000;

/** Such as `message_stats.publish_details.rate`. */
type Path = readonly string[];
type Fields = Record<string, unknown>;

const count = z.coerce.number().int().min(1);
const paths = z
  .string()
  .default("")
  .transform((list) => list.split(",").flatMap((name) => (name.trim() ? [name.trim().split(".")] : [])))
  .refine(({ length }) => length <= MAX_COLUMNS, `at most ${MAX_COLUMNS}`);
const columnsQuery = z.object({ columns: paths });
const listQuery = columnsQuery.extend({
  name: z.string().default(""),
  name_fields: paths,
  use_regex: z.stringbool().default(false),
  sort: z.string().default(""),
  sort_reverse: z.stringbool().default(false),
  page: count.optional(),
  page_size: count.max(MAX_PAGE_SIZE).default(100),
});

/**
 * Fetches the figures of these items, perhaps from other nodes, and returns a function that makes an item's row. Rows are
 * made as they are sent, so that they are not all in memory at once.
 */
export type Describer<Item> = (items: readonly Item[]) => RowMaker<Item> | Promise<RowMaker<Item>>;
export type RowMaker<Item> = (item: Item) => object;

/** `describe` is given only the items of the page, unless the order depends on their rows. */
export async function sendList<Item extends object>(
  reply: FastifyReply,
  items: Iterable<Item>,
  describe?: Describer<Item>,
): Promise<void> {
  const rest = items[Symbol.iterator]();
  const first: Item[] = [];
  for (let next = rest.next(); !next.done; next = rest.next()) {
    if (first.push(next.value) <= SHORT_LIST_ROWS) continue;
    const all = flatMapLazily([first, { [Symbol.iterator]: (): Iterator<Item> => rest }], (part) => part);
    return reply.server.longLists.run(reply, () => send(reply, all, describe));
  }
  return send(reply, first, describe);
}

/** For rows that come from other nodes. Their number is not known beforehand, so this always counts as a long list. */
export function sendGathered(reply: FastifyReply, gather: () => Promise<readonly object[]>): Promise<void> {
  return reply.server.longLists.run(reply, async () => send(reply, await gather()));
}

async function send<Item extends object>(
  reply: FastifyReply,
  items: Iterable<Item>,
  describe: Describer<Item> = () => (item) => item,
): Promise<void> {
  const query = parse(listQuery, reply.request.query);
  const { columns, name, name_fields, use_regex, sort, sort_reverse, page, page_size } = query;
  const all = await mapInSlices(items, (item) => item);
  // An item has its name, but other fields are known only in its row.
  const filteredRowOf = name !== "" && name_fields.length > 0 ? await describe(all) : undefined;
  const matches = matcherOf(name, use_regex, filteredRowOf ? name_fields : [["name"]]);
  const matching = await filterInSlices(all, (item) => matches(filteredRowOf?.(item) ?? item));
  const pageCount = Math.ceil(matching.length / page_size);
  if (page && page > Math.max(1, pageCount)) {
    throw new HttpError(400, `page_out_of_range: there are ${pageCount} pages of ${page_size}`);
  }
  const byName = await sortInSlices(matching, compareNames);
  const anyRowOf = filteredRowOf ?? (sort === "" || sort === "name" ? undefined : await describe(byName));
  const ordered = sort === "" ? byName : await sortBy(byName, sort.split("."), anyRowOf);
  if (sort_reverse) ordered.reverse();
  const shown = page ? ordered.slice((page - 1) * page_size, page * page_size) : ordered;
  const rowOf = anyRowOf ?? (await describe(shown));
  const envelope = page && {
    total_count: all.length,
    filtered_count: matching.length,
    item_count: shown.length,
    page,
    page_size,
    page_count: pageCount,
  };
  const rows = mapLazily(shown, (item) => pick(rowOf(item), columns));
  return sendPieces(reply, "application/json", jsonOf(rows, envelope || undefined));
}

export function sendRow(reply: FastifyReply, row: object): FastifyReply {
  return reply.send(pick(row, parse(columnsQuery, reply.request.query).columns));
}

/** A piece ends by its length and not by its rows, since a row with samples of the history is many times as long. */
async function* jsonOf(rows: Iterable<unknown>, envelope?: object): AsyncGenerator<string> {
  let piece = envelope ? `${JSON.stringify(envelope).slice(0, -1)},"items":[` : "[";
  let comma = "";
  for (const row of rows) {
    piece += comma + stringifyRow(row);
    comma = ",";
    if (piece.length < PIECE_LENGTH) continue;
    yield piece;
    piece = "";
    await pause();
  }
  yield piece + (envelope ? "]}" : "]");
}

/** Case does not count, as in RabbitMQ. */
function matcherOf(wanted: string, isPattern: boolean, fields: readonly Path[]): (item: object) => boolean {
  if (wanted === "") return () => true;
  const pattern = isPattern ? NamePattern.of(`(?i)${wanted}`) : undefined;
  return (item) =>
    fields.some((path) => {
      const value = valueAt(item, path);
      const name = typeof value === "string" ? value : "";
      return pattern ? pattern.test(name) : name.toLowerCase().includes(wanted.toLowerCase());
    });
}

async function sortBy<Item extends object>(
  items: readonly Item[],
  path: Path,
  rowOf: RowMaker<Item> = (item) => item,
): Promise<Item[]> {
  const keyed = await mapInSlices(items, (item) => ({ item, key: valueAt(rowOf(item), path) }));
  return mapInSlices(await sortInSlices(keyed, (a, b) => compareValues(a.key, b.key)), ({ item }) => item);
}

function compareNames(a: object, b: object): number {
  const [left, right] = [a as Fields, b as Fields];
  return compareValues(left.vhost, right.vhost) || compareValues(left.name, right.name);
}

/** A row that lacks a field comes first. */
function compareValues(a: unknown, b: unknown): number {
  const [left, right] = [a ?? undefined, b ?? undefined];
  if (left === right || typeof left === "object" || typeof right === "object") return 0;
  return left === undefined || (right !== undefined && (left as string) < (right as string)) ? -1 : 1;
}

function valueAt(row: object, path: Path): unknown {
  return path.reduce<unknown>((value, key) => (hasField(value, key) ? value[key] : undefined), row);
}

function pick(row: unknown, columns: readonly Path[]): unknown {
  if (columns.length === 0 || columns.some(({ length }) => length === 0)) return row;
  const keys = new Set(columns.map(([key]) => key as string));
  const within = (key: string): Path[] => columns.filter(([first]) => first === key).map((path) => path.slice(1));
  return Object.fromEntries(
    [...keys].flatMap((key) => (hasField(row, key) ? [[key, pick(row[key], within(key))]] : [])),
  );
}

function hasField(value: unknown, key: string): value is Fields {
  return typeof value === "object" && value !== null && Object.hasOwn(value, key);
}
