import type { ComponentChildren, VNode } from "preact";

export interface TableColumn<Row> {
  readonly title: string;
  /** Shown in place of the title. */
  readonly head?: VNode;
  readonly cell: (row: Row) => ComponentChildren;
  /** The field by which the broker sorts. Without one, the column does not offer to. */
  readonly sort?: string;
  /** The `main` column gets the spare width. `actions` has buttons, and shows no title. */
  readonly kind?: "main" | "number" | "actions";
  /** Left out on a narrow screen. */
  readonly isMinor?: boolean;
}

export interface TableOrder {
  readonly field: string;
  readonly isReversed: boolean;
}

export interface TableProps<Row> {
  /** One that is false is left out. */
  readonly columns: readonly (TableColumn<Row> | false)[];
  readonly rows: readonly Row[];
  /** Keeps a row's elements, and the focus in them, from one refresh to the next. */
  readonly keyOf: (row: Row) => unknown;
  readonly order?: TableOrder;
  readonly onOrder?: (order: TableOrder) => void;
}

function classOf<Row>({ kind, isMinor }: TableColumn<Row>): string {
  return [kind && `${kind}-cell`, isMinor && "minor"].filter(Boolean).join(" ");
}

export function Table<Row>({ columns, rows, keyOf, order, onOrder }: TableProps<Row>): VNode {
  const shown = columns.filter((column) => column !== false);
  const head = (column: TableColumn<Row>): VNode => {
    const { title, sort: field, kind } = column;
    const isSorted = field !== undefined && field === order?.field;
    // Of figures, the greatest are what one looks for.
    const isReversed = isSorted ? !order.isReversed : kind === "number";
    return (
      <th
        key={title}
        scope="col"
        class={classOf(column)}
        aria-sort={isSorted ? (order.isReversed ? "descending" : "ascending") : undefined}
      >
        {field && onOrder ? (
          <button type="button" onClick={() => onOrder({ field, isReversed })}>
            {title}
          </button>
        ) : (
          (column.head ?? <span class={kind === "actions" ? "unseen" : ""}>{title}</span>)
        )}
      </th>
    );
  };
  return (
    <div class="scroller">
      <table>
        <thead>
          <tr>{shown.map(head)}</tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={JSON.stringify(keyOf(row))}>
              {shown.map((column) => (
                <td key={column.title} class={classOf(column)}>
                  {column.cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
