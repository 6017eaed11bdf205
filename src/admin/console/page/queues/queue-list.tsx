import type { VNode } from "preact";
import type { ApiQueue } from "../api/shapes.ts";
import { Action } from "../forms/dialog.tsx";
import { minor, numberColumn, rateColumn, textColumn, useVhostColumn } from "../parts/columns.tsx";
import { Heading } from "../parts/layout.tsx";
import { NodeLink, PolicyLink, QueueLink } from "../parts/links.tsx";
import { PagedList, useVhostPath, VhostPicker } from "../parts/paged-list.tsx";
import { StateBadge } from "../parts/text.tsx";
import { useVhostsWith } from "../state/session.ts";
import { DeclareQueue } from "./queue-forms.tsx";

export function QueueList(): VNode {
  const configurable = useVhostsWith("configure");
  const vhostColumn = useVhostColumn((queue: ApiQueue) => queue.vhost);
  return (
    <>
      <Heading title="Queues">
        {configurable.length > 0 && (
          <Action label="Declare a queue" kind="primary">
            <DeclareQueue vhosts={configurable} />
          </Action>
        )}
      </Heading>
      <PagedList<ApiQueue>
        path={useVhostPath("queues")}
        noun="queue"
        keyOf={({ vhost, name }) => [vhost, name]}
        columns={[
          {
            title: "Name",
            sort: "name",
            kind: "main",
            cell: ({ vhost, name }) => <QueueLink vhost={vhost} name={name} />,
          },
          vhostColumn,
          minor(textColumn("Type", "type")),
          { title: "State", sort: "state", cell: ({ state }) => <StateBadge of={state} /> },
          minor({ title: "Leader", sort: "leader", cell: ({ leader }) => leader && <NodeLink name={leader} /> }),
          minor({
            title: "Policy",
            sort: "policy",
            cell: ({ vhost, policy }) => policy && <PolicyLink vhost={vhost} name={policy} />,
          }),
          numberColumn("Ready", "messages_ready"),
          minor(numberColumn("Unacked", "messages_unacknowledged")),
          minor(numberColumn("Consumers", "consumers")),
          minor(rateColumn("In/s", "publish_details")),
          minor(rateColumn("Out/s", "deliver_get_details")),
        ]}
      >
        <VhostPicker />
      </PagedList>
    </>
  );
}
