import type { VNode } from "preact";
import { whole } from "../../../diagnosis/figures.ts";
import { route } from "../api/requests.ts";
import type { ApiConnection, ApiConsumer, ApiDeliveries } from "../api/shapes.ts";
import { minor, rateColumn, useVhostColumn } from "../parts/columns.tsx";
import { Heading } from "../parts/layout.tsx";
import { ConnectionLink, ConsumerLink, QueueLink } from "../parts/links.tsx";
import { PagedList, useVhostPath, VhostPicker } from "../parts/paged-list.tsx";
import type { TableColumn } from "../parts/table.tsx";
import { figure, StateBadge, timeSpan } from "../parts/text.tsx";

const FILTER_FIELDS = ["consumer_tag", "queue.name", "channel_details.name", "channel_details.user_provided_name"];

export function prefetchOf({ prefetch_count: count, link_credit: credit }: ApiDeliveries): string {
  if (credit !== undefined) return `credit ${whole(credit)}`;
  return count > 0 ? whole(count) : "none";
}

/** What tells a stuck consumer, or its channel, from a healthy one. */
export function deliveryColumns<Row extends ApiDeliveries>(): TableColumn<Row>[] {
  return [
    minor({ title: "Prefetch", sort: "prefetch_count", kind: "number", cell: prefetchOf }),
    {
      title: "Unacked",
      sort: "messages_unacknowledged",
      kind: "number",
      cell: (row) => whole(row.messages_unacknowledged),
    },
    {
      title: "Oldest",
      sort: "oldest_unacknowledged_ms",
      isMinor: true,
      kind: "number",
      cell: (row) => figure(row.oldest_unacknowledged_ms || undefined, timeSpan),
    },
    minor(rateColumn("Acked/s", "ack_details")),
    minor(rateColumn("Redelivered/s", "redeliver_details")),
  ];
}

export function ClientOf({ consumer: { channel_details: channel } }: { consumer: ApiConsumer }): VNode {
  return <ConnectionLink name={channel.connection_name} label={channel.user_provided_name} user={channel.user} />;
}

export function ConsumerList(): VNode {
  return (
    <>
      <Heading title="Consumers" />
      <Consumers path={useVhostPath("consumers")} />
    </>
  );
}

export function QueueConsumers({ vhost, queue }: { vhost: string; queue: string }): VNode {
  return <Consumers path={route`consumers/${vhost}`} within={{ queue }} />;
}

export function ConnectionConsumers({ connection: { vhost, name } }: { connection: ApiConnection }): VNode {
  return <Consumers path={route`consumers/${vhost}`} within={{ connection: name }} />;
}

function Consumers({ path, within }: { path: string; within?: { queue?: string; connection?: string } }): VNode {
  const vhostColumn = useVhostColumn(({ queue }: ApiConsumer) => queue.vhost, "queue.vhost");
  return (
    <PagedList<ApiConsumer>
      path={path}
      within={within}
      noun="consumer"
      filterFields={FILTER_FIELDS}
      defaultSort={within?.queue ? "channel_details.user_provided_name" : "queue.name"}
      keyOf={({ channel_details, consumer_tag }) => [channel_details.node, channel_details.name, consumer_tag]}
      columns={[
        { title: "Consumer", sort: "consumer_tag", kind: "main", cell: (consumer) => <ConsumerLink of={consumer} /> },
        !within?.connection && {
          title: "Client",
          sort: "channel_details.user_provided_name",
          cell: (consumer) => <ClientOf consumer={consumer} />,
        },
        !within?.queue && { title: "Queue", sort: "queue.name", cell: ({ queue }) => <QueueLink {...queue} /> },
        !within && vhostColumn && minor(vhostColumn),
        minor({
          title: "State",
          sort: "activity_status",
          cell: ({ activity_status }) => <StateBadge of={activity_status} />,
        }),
        ...deliveryColumns<ApiConsumer>(),
      ]}
    >
      {!within && <VhostPicker />}
    </PagedList>
  );
}
