// The tables. The broker filters, sorts and pages them, so the page holds one screenful however many there are.
import { counted, whole } from "../../diagnosis/figures.ts";
import type { Api } from "./api.ts";
import { badge, byId, type Child, el, fill, named } from "./dom.ts";

const PAGE_SIZE = 25;

interface Page {
  readonly items: readonly object[];
  readonly filtered_count: number;
  readonly page_count: number;
}

interface Column {
  readonly title: string;
  /** A path into the API's JSON. */
  readonly field: string;
  readonly kind?: "number" | "state";
}

const LISTS = {
  queues: [
    { title: "Queue", field: "name" },
    { title: "Vhost", field: "vhost" },
    { title: "Type", field: "type" },
    { title: "State", field: "state", kind: "state" },
    { title: "Leader", field: "leader" },
    { title: "Members", field: "members" },
    { title: "Ready", field: "messages_ready", kind: "number" },
    { title: "Unacked", field: "messages_unacknowledged", kind: "number" },
    { title: "Consumers", field: "consumers", kind: "number" },
    { title: "In/s", field: "message_stats.publish_details.rate", kind: "number" },
    { title: "Out/s", field: "message_stats.deliver_get_details.rate", kind: "number" },
  ],
  connections: [
    { title: "Connection", field: "name" },
    { title: "Client's name", field: "user_provided_name" },
    { title: "State", field: "state", kind: "state" },
    { title: "User", field: "user" },
    { title: "Vhost", field: "vhost" },
    { title: "Node", field: "node" },
    { title: "Channels", field: "channels", kind: "number" },
  ],
  consumers: [
    { title: "Queue", field: "queue.name" },
    { title: "Vhost", field: "queue.vhost" },
    { title: "Tag", field: "consumer_tag" },
    { title: "Channel", field: "channel_details.name" },
    { title: "Acks", field: "ack_required" },
    { title: "Prefetch", field: "prefetch_count", kind: "number" },
  ],
} as const satisfies Record<string, readonly Column[]>;

type ListName = keyof typeof LISTS;

export class Lists {
  readonly #api: Api;
  readonly #filter = byId<HTMLInputElement>("filter");
  #name: ListName = "queues";
  #page = 1;
  #sort: Column = LISTS.queues[0];
  #isReversed = false;
  #requestCount = 0;

  constructor(api: Api) {
    this.#api = api;
    for (const name of Object.keys(LISTS) as ListName[]) byId(`tab-${name}`).onclick = (): void => this.#open(name);
    this.#filter.oninput = (): void => this.#turnTo(1);
    byId("previous").onclick = (): void => this.#turnTo(this.#page - 1);
    byId("next").onclick = (): void => this.#turnTo(this.#page + 1);
    this.#showHead();
  }

  async refresh(): Promise<void> {
    const columns: readonly Column[] = LISTS[this.#name];
    const request = ++this.#requestCount;
    const answer = await this.#api
      .get<Page>(this.#name, {
        page: String(this.#page),
        page_size: String(PAGE_SIZE),
        name: this.#filter.value.trim(),
        sort: this.#sort.field,
        sort_reverse: String(this.#isReversed),
        columns: columns.map(({ field }) => field).join(),
      })
      .catch((error: Error) => error);
    if (request !== this.#requestCount) return;
    // The list may have shrunk to before this page.
    if (this.#page > 1 && (answer instanceof Error || answer.items.length === 0)) return this.#turnTo(1);
    const {
      items,
      filtered_count: count,
      page_count: pageCount,
    } = answer instanceof Error ? { items: [], filtered_count: 0, page_count: 0 } : answer;
    fill(
      byId("rows"),
      ...items.map((item) => el("tr", "", ...columns.map((of) => el("td", of.kind ?? "", cell(item, of))))),
    );
    const position = pageCount > 1 ? `, page ${whole(this.#page)} of ${whole(pageCount)}` : "";
    fill(
      byId("position"),
      answer instanceof Error ? answer.message : counted(count, this.#name.slice(0, -1)) + position,
    );
    byId<HTMLButtonElement>("previous").disabled = this.#page <= 1;
    byId<HTMLButtonElement>("next").disabled = this.#page >= pageCount;
  }

  #open(name: ListName): void {
    this.#name = name;
    this.#filter.value = "";
    // The API filters by name, and a consumer has none.
    this.#filter.hidden = name === "consumers";
    fill(byId("rows"));
    fill(byId("position"), "Loading…");
    this.#sortBy(LISTS[name][0], false);
  }

  #sortBy(column: Column, isReversed: boolean): void {
    this.#sort = column;
    this.#isReversed = isReversed;
    this.#showHead();
    this.#turnTo(1);
  }

  #turnTo(page: number): void {
    this.#page = Math.max(1, page);
    void this.refresh();
  }

  #showHead(): void {
    for (const name of Object.keys(LISTS)) byId(`tab-${name}`).ariaPressed = String(name === this.#name);
    const heads = LISTS[this.#name].map((column: Column) => {
      const isSorted = column === this.#sort;
      const button = el("button", "", column.title);
      button.onclick = (): void => this.#sortBy(column, isSorted ? !this.#isReversed : column.kind === "number");
      const ariaSort = isSorted ? (this.#isReversed ? "descending" : "ascending") : null;
      return Object.assign(el("th", column.kind ?? "", button), { ariaSort });
    });
    fill(byId("heads"), ...heads);
  }
}

function cell(item: object, { field, kind }: Column): Child {
  const value = field.split(".").reduce<unknown>((at, key) => (at as Record<string, unknown> | undefined)?.[key], item);
  if (value === undefined || value === null) return "–";
  if (kind === "number") return whole(Number(value));
  if (kind === "state") return badge(String(value), value === "running" ? "good" : value === "flow" ? "warn" : "bad");
  return typeof value === "boolean" ? (value ? "yes" : "no") : named([value].flat().join(", "));
}
