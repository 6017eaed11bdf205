// Columns that several lists have.
import type { ApiDetails, ApiMessageStats } from "../api/shapes.ts";
import { vhosts } from "../state/session.ts";
import { useStore } from "../state/store.ts";
import type { TableColumn } from "./table.tsx";
import { figure, Name, rate } from "./text.tsx";

type FieldsOfType<Row, Value> = { [Key in keyof Row & string]-?: Row[Key] extends Value ? Key : never }[keyof Row &
  string];

export function textColumn<Row>(title: string, field: FieldsOfType<Row, string | undefined>): TableColumn<Row> {
  return { title, sort: field, cell: (row) => <Name of={String(row[field] ?? "")} /> };
}

export function numberColumn<Row>(
  title: string,
  field: FieldsOfType<Row, number | null | undefined>,
  format?: (value: number) => string,
): TableColumn<Row> {
  return { title, sort: field, kind: "number", cell: (row) => figure(row[field] as number | undefined, format) };
}

export function rateColumn<Row extends { readonly message_stats?: ApiMessageStats }>(
  title: string,
  field: FieldsOfType<ApiMessageStats, ApiDetails | undefined>,
): TableColumn<Row> {
  return {
    title,
    sort: `message_stats.${field}.rate`,
    kind: "number",
    cell: (row) => figure(row.message_stats?.[field]?.rate, rate),
  };
}

export function minor<Row>(column: TableColumn<Row>): TableColumn<Row> {
  return { ...column, isMinor: true };
}

/** False for a user who sees only one vhost. */
export function useVhostColumn<Row>(vhostOf: (row: Row) => string, sort: string = "vhost"): TableColumn<Row> | false {
  return useStore(vhosts).length > 1 && { title: "Vhost", sort, cell: (row) => <Name of={vhostOf(row)} /> };
}
