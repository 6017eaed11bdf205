// What every list understands: filtering by name, sorting, paging and a choice of columns.
import { Readable } from "node:stream";
import type { FastifyReply } from "fastify";
import { z } from "zod";
import { stringifyExactly } from "../../amqp/exact-json.ts";
import { Pattern } from "../../catalog/patterns/pattern.ts";
import { slicesOf } from "../slices.ts";
import { HttpError, parse } from "./errors.ts";

const MAX_PAGE_SIZE = 500;
const MAX_COLUMNS = 100;

/** Such as `message_stats.publish_details.rate`. */
type Path = readonly string[];
type Fields = Record<string, unknown>;

const count = z.coerce.number().int().min(1);
const columnsQuery = z.object({
  columns: z
    .string()
    .default("")
    .transform((list) => list.split(",").flatMap((name) => (name.trim() ? [name.trim().split(".")] : [])))
    .refine(({ length }) => length <= MAX_COLUMNS, `at most ${MAX_COLUMNS}`),
});
const listQuery = columnsQuery.extend({
  name: z.string().default(""),
  use_regex: z.stringbool().default(false),
  sort: z.string().default(""),
  sort_reverse: z.stringbool().default(false),
  page: count.optional(),
  page_size: count.max(MAX_PAGE_SIZE).default(100),
});

/** `describe` makes the rows, and is given only the items of the page unless the order depends on their rows. */
export async function sendList<Item extends object>(
  reply: FastifyReply,
  items: readonly Item[],
  describe: (items: readonly Item[]) => Promise<readonly object[]> = async (rows) => rows,
): Promise<FastifyReply> {
  const { columns, name, use_regex, sort, sort_reverse, page, page_size } = parse(listQuery, reply.request.query);
  const matches = matcherOf(name, use_regex);
  const matching: Item[] = [];
  for await (const slice of slicesOf(items)) matching.push(...slice.filter(matches));
  const pageCount = Math.ceil(matching.length / page_size);
  if (page && page > Math.max(1, pageCount)) {
    throw new HttpError(400, `page_out_of_range: there are ${pageCount} pages of ${page_size}`);
  }
  const arrange = <Row extends object>(all: readonly Row[]): Row[] => {
    const ordered = sorted(all, [...(sort ? [sort.split(".")] : []), ["vhost"], ["name"]]);
    if (sort_reverse) ordered.reverse();
    return page ? ordered.slice((page - 1) * page_size, page * page_size) : ordered;
  };
  const rows = sort === "" || sort === "name" ? await describe(arrange(matching)) : arrange(await describe(matching));
  const envelope = page && {
    total_count: items.length,
    filtered_count: matching.length,
    item_count: rows.length,
    page,
    page_size,
    page_count: pageCount,
  };
  return reply.type("application/json").send(Readable.from(jsonOf(rows, columns, envelope || undefined)));
}

export function sendRow(reply: FastifyReply, row: object): FastifyReply {
  return reply.send(pick(row, parse(columnsQuery, reply.request.query).columns));
}

async function* jsonOf(rows: readonly object[], columns: readonly Path[], envelope?: object): AsyncGenerator<string> {
  yield envelope ? `${JSON.stringify(envelope).slice(0, -1)},"items":[` : "[";
  let comma = "";
  for await (const slice of slicesOf(rows)) {
    yield comma + stringifyExactly(slice.map((row) => pick(row, columns))).slice(1, -1);
    comma = ",";
  }
  yield envelope ? "]}" : "]";
}

/** Case does not count, as in RabbitMQ. */
function matcherOf(wanted: string, isPattern: boolean): (item: object) => boolean {
  if (wanted === "") return () => true;
  const pattern = isPattern ? Pattern.of(`(?i)${wanted}`) : undefined;
  return (item) => {
    const name = String(valueAt(item, ["name"]) ?? "");
    return pattern ? pattern.test(name) : name.toLowerCase().includes(wanted.toLowerCase());
  };
}

/** A row that lacks a field comes first. */
function sorted<Row extends object>(rows: readonly Row[], paths: readonly Path[]): Row[] {
  const keyed = rows.map((row) => ({ row, keys: paths.map((path) => valueAt(row, path) ?? undefined) }));
  keyed.sort((a, b) => {
    const at = a.keys.findIndex((key, i) => key !== b.keys[i]);
    if (at < 0) return 0;
    const [left, right] = [a.keys[at], b.keys[at]];
    if (typeof left === "object" || typeof right === "object") return 0;
    return left === undefined || (right !== undefined && (left as string) < (right as string)) ? -1 : 1;
  });
  return keyed.map(({ row }) => row);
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
