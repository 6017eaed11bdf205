import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { counted, size, whole } from "../../../diagnosis/figures.ts";
import { route } from "../api/requests.ts";
import { Action } from "../forms/dialog.tsx";
import { Meter, Notice } from "../parts/layout.tsx";
import { QueueLink } from "../parts/links.tsx";
import { Table, type TableColumn } from "../parts/table.tsx";
import { Badge, localTime, Muted, Name, spaced, visible } from "../parts/text.tsx";
import { setParams, useParam } from "../state/address.ts";
import { JobForm } from "./job-form.tsx";
import { JOB_VERBS, JobList } from "./jobs.tsx";
import { MessageView } from "./message-view.tsx";
import { useSearch } from "./search.ts";
import { SearchForm, useSearchTerms } from "./search-form.tsx";
import type { ApiMessage } from "./shapes.ts";

/** Looking delivers nothing and changes nothing. The list is not refreshed by itself, so that a selection stays put. */
export function MessageBrowser({ vhost, queue, mayMove }: { vhost: string; queue: string; mayMove: boolean }): VNode {
  const path = route`queues/${vhost}/${queue}/messages`;
  const [terms, start] = [useSearchTerms(), useParam("cursor")];
  const [attempt, setAttempt] = useState(0);
  const searchAgain = (): void => setAttempt((count) => count + 1);
  const { items, cursor, scanned, total, isSearching, failure } = useSearch(path, terms, start, attempt);
  const [selected, setSelected] = useState<readonly string[]>([]);
  useEffect(() => setSelected([]), [attempt, JSON.stringify(terms)]);

  const isFiltered = Object.keys(terms).length > 0;
  const scope = selected.length > 0 ? `${whole(selected.length)} selected` : isFiltered ? "all that match" : "all";
  const selection = selected.length > 0 ? { ids: selected } : isFiltered ? { filter: terms } : {};
  const actions = [
    ...(mayMove ? (["move", "copy"] as const) : []),
    ...(items.some(({ state }) => state === "delayed") ? (["release"] as const) : []),
    "delete" as const,
  ];
  const toggle = (ids: readonly string[], isOn: boolean): void =>
    setSelected((before) => [...before.filter((id) => !ids.includes(id)), ...(isOn ? ids : [])]);
  const box = (label: string, ids: readonly string[]): VNode => (
    <input
      type="checkbox"
      aria-label={label}
      checked={ids.every((id) => selected.includes(id))}
      onChange={({ currentTarget }) => toggle(ids, currentTarget.checked)}
    />
  );
  const selectColumn: TableColumn<ApiMessage> = {
    title: "Select",
    head: box(
      "Select this page",
      items.map(({ id }) => id),
    ),
    cell: ({ id }) => box(`Select message ${id}`, [id]),
  };
  return (
    <>
      <JobList vhost={vhost} queue={queue} onEnd={searchAgain} />
      <section class="panel list" aria-label="Messages">
        <SearchForm terms={terms} onSearch={searchAgain} />
        <div class="toolbar">
          {actions.map((action) => (
            <Action
              key={action}
              label={`${JOB_VERBS[action]} ${scope}`}
              kind={action === "delete" ? "danger" : undefined}
              disabled={items.length + selected.length === 0}
            >
              <JobForm vhost={vhost} queue={queue} action={action} selection={selection} scope={scope} />
            </Action>
          ))}
          <output class="position">
            {isSearching
              ? `Searching: ${whole(scanned)} of ${whole(total)}`
              : `${whole(items.length)} shown of ${counted(total, "message")}`}
          </output>
          <span class="actions">
            <button type="button" disabled={start === ""} onClick={() => setParams({ cursor: undefined })}>
              First
            </button>
            <button
              type="button"
              disabled={isSearching || cursor === null}
              onClick={() => setParams({ cursor: cursor ?? "" })}
            >
              Next
            </button>
          </span>
        </div>
        {isSearching && scanned > 0 && <Meter share={scanned / total} />}
        {failure && <Notice tone="bad">{visible(failure)}</Notice>}
        {items.length > 0 && (
          <Table rows={items} keyOf={({ id }) => id} columns={[selectColumn, ...columnsFor(vhost, path)]} />
        )}
        {items.length === 0 && !isSearching && !failure && (
          <p class="empty">
            {start ? "No more messages." : isFiltered ? "No message matches." : "The queue is empty."}
          </p>
        )}
      </section>
    </>
  );
}

function columnsFor(vhost: string, path: string): TableColumn<ApiMessage>[] {
  return [
    {
      title: "Id",
      cell: (message) => (
        <Action label={message.id} kind="quiet">
          <MessageView vhost={vhost} path={path} listed={message} />
        </Action>
      ),
    },
    {
      title: "Body",
      kind: "main",
      cell: ({ payload, payload_encoding: encoding, state, due_at: dueAt }) => (
        <>
          {state !== "ready" && <Badge tone="warn">{dueAt ? `due ${localTime(dueAt)}` : spaced(state)}</Badge>}
          {encoding === "base64" ? <Muted>binary</Muted> : <code class="preview">{visible(payload, "\r\n\t")}</code>}
        </>
      ),
    },
    { title: "Routing key", isMinor: true, cell: ({ routing_key }) => <Name of={routing_key} /> },
    {
      title: "Last death",
      isMinor: true,
      cell: ({ deaths: [death] }) =>
        death && (
          <>
            {spaced(death.reason)} in <QueueLink vhost={vhost} name={death.queue} />
          </>
        ),
    },
    { title: "Entered", kind: "number", isMinor: true, cell: ({ enqueued_at }) => localTime(enqueued_at) },
    { title: "Size", kind: "number", cell: ({ payload_bytes }) => size(payload_bytes) },
  ];
}
