// The sessions and links of one connection of AMQP 1.0.
import type { VNode } from "preact";
import { route } from "../api/requests.ts";
import type { ApiHold, ApiLink, ApiSession } from "../api/shapes.ts";
import { minor, numberColumn } from "../parts/columns.tsx";
import { QueueLink } from "../parts/links.tsx";
import { PagedList } from "../parts/paged-list.tsx";
import type { TableColumn } from "../parts/table.tsx";
import { holdText, Muted, Name, StateBadge } from "../parts/text.tsx";

function stateColumns<Row extends { state: string; held_by: ApiHold | null }>(): TableColumn<Row>[] {
  return [
    { title: "State", sort: "state", cell: ({ state }) => <StateBadge of={state} /> },
    minor({
      title: "Held by",
      sort: "held_by.duration_ms",
      kind: "main",
      cell: ({ held_by: hold }) => hold && holdText(hold),
    }),
  ];
}

export function SessionList({ connection }: { connection: string }): VNode {
  return (
    <PagedList<ApiSession>
      path={route`connections/${connection}/sessions`}
      within={{ links: "false" }}
      noun="session"
      defaultSort="channel_number"
      keyOf={({ channel_number }) => channel_number}
      columns={[
        { title: "Session", sort: "channel_number", cell: ({ channel_number }) => channel_number },
        ...stateColumns<ApiSession>(),
        numberColumn("Links", "link_count"),
        numberColumn("Window in", "incoming_window"),
        minor(numberColumn("Window out", "remote_incoming_window")),
        minor(numberColumn("Unsettled", "outgoing_unsettled_deliveries")),
      ]}
    />
  );
}

/** Those that have been held longest come first. */
export function LinkList({ connection }: { connection: string }): VNode {
  return (
    <PagedList<ApiLink>
      path={route`connections/${connection}/links`}
      noun="link"
      filterFields={["link_name", "address", "queue_name"]}
      defaultSort="-held_by.duration_ms"
      keyOf={({ channel_number, handle }) => [channel_number, handle]}
      columns={[
        { title: "Link", sort: "link_name", kind: "main", cell: ({ link_name }) => <Name of={link_name} /> },
        minor({ title: "Session", sort: "channel_number", cell: ({ channel_number }) => channel_number }),
        minor({
          title: "Client",
          sort: "direction",
          cell: ({ direction }) => (direction === "incoming" ? "sends to" : "receives from"),
        }),
        { title: "Address", sort: "address", cell: (link) => <LinkAddress of={link} /> },
        ...stateColumns<ApiLink>(),
        numberColumn("Credit", "credit"),
        minor(numberColumn("Unsettled", "unsettled_messages")),
      ]}
    />
  );
}

function LinkAddress({ of: { vhost, queue_name: queue, address } }: { of: ApiLink }): VNode {
  if (queue !== "") return <QueueLink vhost={vhost} name={queue} />;
  return address === null ? <Muted>each message's own</Muted> : <Name of={address} />;
}
