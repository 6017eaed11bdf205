import type { VNode } from "preact";
import { counted, whole } from "../../../diagnosis/figures.ts";
import { toJson } from "../api/json.ts";
import type { ApiTable } from "../api/shapes.ts";
import { Heading, Loaded } from "../parts/layout.tsx";
import { ExchangeLink, NodeLink, QueueLink, UserLink } from "../parts/links.tsx";
import { useVhostPath, VhostPicker } from "../parts/paged-list.tsx";
import { Table } from "../parts/table.tsx";
import { Badge, localTime, Muted, Name, Pairs, visible } from "../parts/text.tsx";
import { queryString, setParams, useParam } from "../state/address.ts";
import { usePolled } from "../state/polling.ts";

/** The most that the API returns. They are filtered here, by any text in them. */
const MAX_FETCHED = 1000;
const MAX_SHOWN = 100;
const EVENTS_REST_MS = 3000;

interface ApiEvent {
  readonly id: string;
  readonly timestamp: number;
  readonly node: string;
  readonly type: string;
  readonly level: "info" | "warning";
  readonly message: string;
  readonly vhost: string | null;
  readonly subject: string | null;
  readonly by: {
    readonly user: string;
    readonly protocol: string;
    readonly address: string;
    readonly connection_name?: string;
    readonly forwarded_for?: string;
  } | null;
  readonly details: ApiTable;
  readonly count: number;
}

function textOfEvent({ type, message, node, vhost, subject, by, details }: ApiEvent): string {
  return [type, message, node, vhost, subject, ...Object.values(by ?? {}), toJson(details)].join("\n").toLowerCase();
}

export function EventList(): VNode {
  const polled = usePolled<ApiEvent[]>(useVhostPath("events") + queryString({ count: MAX_FETCHED }), EVENTS_REST_MS);
  const filter = useParam("filter");
  const matching = polled.data?.filter((event) => textOfEvent(event).includes(filter.trim().toLowerCase())) ?? [];
  return (
    <>
      <Heading title="Events" />
      <section class="panel list" aria-label="Events">
        <div class="toolbar">
          <input
            type="search"
            placeholder="Filter events"
            aria-label="Filter events"
            value={filter}
            onInput={({ currentTarget }) => setParams({ filter: currentTarget.value })}
          />
          <VhostPicker />
          <span class="position">
            {matching.length > MAX_SHOWN && `The latest ${MAX_SHOWN} of `}
            {polled.data && counted(matching.length, "recent event")}
          </span>
        </div>
        <Loaded of={polled}>
          {() =>
            matching.length === 0 ? (
              <p class="empty">No events.</p>
            ) : (
              <EventTable events={matching.slice(0, MAX_SHOWN)} />
            )
          }
        </Loaded>
      </section>
    </>
  );
}

function EventTable({ events }: { events: readonly ApiEvent[] }): VNode {
  return (
    <Table
      rows={events}
      keyOf={({ id }) => id}
      columns={[
        { title: "Time", cell: ({ timestamp }) => <Moment of={timestamp} /> },
        { title: "Event", kind: "main", cell: (event) => <WhatHappened event={event} /> },
        { title: "Details", isMinor: true, cell: ({ details }) => <Pairs of={details} /> },
        { title: "By", cell: ({ by }) => <WhoDidIt by={by} /> },
        { title: "Node", isMinor: true, cell: ({ node }) => <NodeLink name={node} /> },
      ]}
    />
  );
}

function Moment({ of }: { of: number }): VNode {
  const [date, time] = localTime(of).split(" ");
  return (
    <time>
      {time}
      <small>{date}</small>
    </time>
  );
}

function WhatHappened({ event }: { event: ApiEvent }): VNode {
  const { type, message, level, vhost, subject, count } = event;
  return (
    <>
      {level === "warning" && <Badge tone="warn">warning</Badge>} {visible(message)}
      {subject !== null && ":"} <Subject of={event} />
      {vhost !== null && vhost !== "/" && !type.startsWith("vhost") && <Muted> in {visible(vhost)}</Muted>}{" "}
      {count > 1 && <Badge>{whole(count)} times</Badge>}
    </>
  );
}

function Subject({ of: { type, vhost, subject } }: { of: ApiEvent }): VNode | null {
  if (subject === null) return null;
  const [kind, verb] = type.split(".");
  if (verb !== "deleted") {
    if (kind === "queue" && vhost !== null) return <QueueLink vhost={vhost} name={subject} />;
    if (kind === "exchange" && vhost !== null) return <ExchangeLink vhost={vhost} name={subject} />;
    if (kind === "user") return <UserLink name={subject} />;
  }
  return (
    <b>
      <Name of={subject} />
    </b>
  );
}

function WhoDidIt({ by }: Pick<ApiEvent, "by">): VNode {
  if (!by) return <Muted>the broker</Muted>;
  const whence = [by.connection_name ?? by.protocol, by.address, by.forwarded_for && `for ${by.forwarded_for}`];
  return (
    <>
      <UserLink name={by.user} />
      <small>{visible(whence.filter(Boolean).join(", "))}</small>
    </>
  );
}
