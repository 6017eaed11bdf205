import type { ComponentChildren, VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { counted, whole } from "../../../diagnosis/figures.ts";
import { route } from "../api/requests.ts";
import type { ApiPage } from "../api/shapes.ts";
import { queryString, setParams, type UrlParams, useParam } from "../state/address.ts";
import { usePolled } from "../state/polling.ts";
import { vhosts } from "../state/session.ts";
import { useStore } from "../state/store.ts";
import { Loaded } from "./layout.tsx";
import { Table, type TableProps } from "./table.tsx";
import { visible } from "./text.tsx";

const PAGE_SIZE = 50;
const TYPING_PAUSE_MS = 200;

interface PagedListProps<Row> extends Pick<TableProps<Row>, "columns" | "keyOf"> {
  readonly path: string;
  /** More parameters, which narrow the list. */
  readonly within?: UrlParams;
  readonly title?: string;
  readonly noun: string;
  readonly plural?: string;
  /** The fields that the filter looks in, if more than `name`. */
  readonly filterFields?: readonly string[];
  /** The field that it is sorted by at first, with "-" before it for the greatest first. */
  readonly defaultSort?: string;
  /** Goes before the names of its parameters in the address, where a page has several lists. */
  readonly id?: string;
  /** More controls, beside the filter. */
  readonly children?: ComponentChildren;
}

/** The broker filters, sorts and pages, so the browser holds one page however long the list is. */
export function PagedList<Row>(props: PagedListProps<Row>): VNode {
  const { path, noun, plural = `${noun}s`, filterFields, defaultSort = "name", id = "" } = props;
  const filter = useParam(`${id}filter`);
  const page = Number(useParam(`${id}page`)) || 1;
  const sort = useParam(`${id}sort`) || defaultSort;
  const order = { field: sort.replace(/^-/, ""), isReversed: sort.startsWith("-") };
  const query: UrlParams = {
    ...props.within,
    page,
    page_size: PAGE_SIZE,
    name: useSettled(filter.trim()),
    name_fields: filterFields?.join(),
    sort: order.field,
    sort_reverse: order.isReversed,
  };
  const polled = usePolled<ApiPage<Row>>(path + queryString(query));
  const turnTo = (number: number): void => setParams({ [`${id}page`]: number > 1 ? number : undefined });
  const change = (name: string, value: string): void => setParams({ [id + name]: value, [`${id}page`]: undefined });

  // The list may have shrunk to before this page.
  const isPastTheEnd = page > 1 && (polled.failure?.status === 400 || polled.data?.items.length === 0);
  useEffect(() => void (isPastTheEnd && turnTo(1)), [isPastTheEnd]);

  const { filtered_count: count = 0, page_count: pageCount = 0 } = polled.data ?? {};
  return (
    <section class="panel list" aria-label={props.title ?? plural}>
      {props.title && <h2>{props.title}</h2>}
      <div class="toolbar">
        <input
          type="search"
          placeholder={`Filter ${plural}`}
          aria-label={`Filter ${plural}`}
          value={filter}
          onInput={({ currentTarget }) => change("filter", currentTarget.value)}
        />
        {props.children}
        <span class="position">
          {polled.data && (count === 1 ? counted(1, noun) : `${whole(count)} ${plural}`)}
          {pageCount > 1 && `, page ${whole(page)} of ${whole(pageCount)}`}
        </span>
        {pageCount > 1 && (
          <span class="actions">
            <button type="button" aria-label="Previous page" disabled={page <= 1} onClick={() => turnTo(page - 1)}>
              ‹
            </button>
            <button type="button" aria-label="Next page" disabled={page >= pageCount} onClick={() => turnTo(page + 1)}>
              ›
            </button>
          </span>
        )}
      </div>
      <Loaded of={isPastTheEnd ? {} : polled}>
        {({ items, total_count: totalCount }) =>
          items.length === 0 ? (
            <p class="empty">{totalCount > 0 ? `No ${plural} match the filter.` : `No ${plural}.`}</p>
          ) : (
            <Table
              columns={props.columns}
              rows={items}
              keyOf={props.keyOf}
              order={order}
              onOrder={({ field, isReversed }) => change("sort", isReversed ? `-${field}` : field)}
            />
          )
        }
      </Loaded>
    </section>
  );
}

/** Follows `value` once it has stopped changing, so that a word is asked for once and not for each letter. */
export function useSettled(value: string): string {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [value]);
  return settled;
}

/** The path of a list that has the form `kind/VHOST`, in the vhost that `VhostPicker` has chosen or else in all. */
export function useVhostPath(kind: string): string {
  const vhost = useParam("vhost");
  return vhost ? kind + route`/${vhost}` : kind;
}

export function VhostPicker(): VNode | null {
  const [all, chosen] = [useStore(vhosts), useParam("vhost")];
  if (all.length < 2) return null;
  return (
    <select
      aria-label="Vhost"
      value={chosen}
      onChange={({ currentTarget }) => setParams({ vhost: currentTarget.value, page: undefined })}
    >
      <option value="">All vhosts</option>
      {all.map(({ name }) => (
        <option key={name} value={name}>
          {visible(name)}
        </option>
      ))}
    </select>
  );
}
