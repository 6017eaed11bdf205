import type { CommandModule } from "yargs";
import { stringifyExactly } from "../../amqp/exact-json.ts";
import { OperatorError } from "../../platform/operator-error.ts";
import { textFlag } from "../flags.ts";
import { apiCommand } from "./command.ts";
import { type Report, table } from "./report.ts";

export interface Listing {
  readonly describe: string;
  /** Fields of the API's rows, with dots for those inside others. */
  readonly columns: readonly string[];
  /** Fields that every row may lack. `name.*` stands for any within one whose keys are the user's. */
  readonly optional?: readonly string[];
  readonly route: string;
  /** For one vhost. Without it, the list is not by vhost. */
  readonly routeIn?: (vhost: string) => string;
}

export const HELD_BY_COLUMNS: readonly string[] = ["held_by.gate", "held_by.account", "held_by.duration_ms"];
const VHOST_FLAG = { vhost: { ...textFlag("Only this virtual host"), alias: "p" } } as const;

/** `list`, with the columns as its arguments. */
export function listCommand({ describe, columns: usual, optional = [], route, routeIn }: Listing): CommandModule {
  return apiCommand<{ columns?: string[]; vhost?: string }>({
    command: "list [columns..]",
    describe,
    flags: (parser) =>
      parser
        .positional("columns", { type: "string", array: true, describe: `Fields, by default: ${usual.join(" ")}` })
        .options(routeIn ? VHOST_FLAG : {}),
    async run(api, { columns: given = [], vhost }) {
      const columns = given.length > 0 ? given : usual;
      const base = routeIn && vhost !== undefined ? routeIn(vhost) : route;
      const rows = await api.call<object[]>("GET", `${base}?columns=${encodeURIComponent(columns.join())}`);
      const isAbsent = (column: string): boolean => rows.every((row) => fieldAt(row, column) === undefined);
      const unknown = given.find((column) => rows.length > 0 && !isAmong(optional, column) && isAbsent(column));
      if (unknown !== undefined) throw new OperatorError(`there is no column '${unknown}' (see --help)`);
      return tableOf(rows, columns);
    },
  });
}

/** A field that holds one of them counts too. */
function isAmong(fields: readonly string[], column: string): boolean {
  return fields.some(
    (field) => `${field}.`.startsWith(`${column}.`) || (field.endsWith(".*") && column.startsWith(field.slice(0, -1))),
  );
}

function tableOf(rows: readonly object[], columns: readonly string[]): Report {
  const cells = rows.map((row) => Object.fromEntries(columns.map((column) => [column, cellOf(fieldAt(row, column))])));
  return { json: rows, lines: table(cells, columns) };
}

function cellOf(value: unknown): string {
  if (Array.isArray(value)) return value.map(cellOf).join();
  return typeof value === "object" && value !== null ? stringifyExactly(value) : String(value ?? "");
}

function fieldAt(row: object, column: string): unknown {
  return column.split(".").reduce<unknown>((value, key) => (value as Record<string, unknown> | undefined)?.[key], row);
}
