import { stringifyExactly } from "../../amqp/exact-json.ts";
import type { CliCommand } from "../command-line/command.ts";
import { rest, UsageError } from "../command-line/flags.ts";
import { query } from "./client.ts";
import { ANY_VHOST_FLAG, apiCommand } from "./command.ts";
import { type CommandOutput, table } from "./output.ts";

export interface ListSpec {
  readonly describe: string;
  /** Fields of the API's rows, with dots for those inside others. */
  readonly columns: readonly string[];
  /** Fields that are valid columns even if no row has them. `arguments.*` stands for any field inside `arguments`. */
  readonly optional?: readonly string[];
  readonly route: string;
  /** The route for one virtual host. A list without it takes no `--vhost`. */
  readonly routeIn?: (vhost: string) => string;
}

export const HELD_BY_COLUMNS: readonly string[] = ["held_by.gate", "held_by.account", "held_by.duration_ms"];

/** The verb `list`, whose arguments are the columns to show. */
export function listCommand({ describe, columns: usual, optional = [], route, routeIn }: ListSpec): CliCommand {
  return apiCommand({
    describe,
    details: "A column is any field of the HTTP API's rows, with dots for a field inside another.",
    positionals: { column: rest(`The columns to show (default: ${usual.join(" ")})`) },
    flags: (routeIn ? ANY_VHOST_FLAG : {}) as typeof ANY_VHOST_FLAG,
    async run(api, { column: given, vhost }): Promise<CommandOutput> {
      const columns = given.length > 0 ? given : usual;
      const base = routeIn && vhost !== undefined ? routeIn(vhost) : route;
      const rows = await api.call<object[]>("GET", base + query({ columns: columns.join() }));
      const isAbsent = (column: string): boolean => rows.every((row) => fieldAt(row, column) === undefined);
      const unknown = given.find((column) => rows.length > 0 && !isAmong(optional, column) && isAbsent(column));
      if (unknown !== undefined) throw new UsageError(`there is no column '${unknown}'`);
      return tableOf(rows, columns);
    },
  });
}

/** Whether `column` is one of `fields`, contains one of them, or is matched by one that ends in `.*`. */
function isAmong(fields: readonly string[], column: string): boolean {
  return fields.some(
    (field) => `${field}.`.startsWith(`${column}.`) || (field.endsWith(".*") && column.startsWith(field.slice(0, -1))),
  );
}

function tableOf(rows: readonly object[], columns: readonly string[]): CommandOutput {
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
