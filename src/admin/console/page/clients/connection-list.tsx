import type { VNode } from "preact";
import { size } from "../../../diagnosis/figures.ts";
import { route } from "../api/requests.ts";
import type { ApiConnection } from "../api/shapes.ts";
import { minor, numberColumn, useVhostColumn } from "../parts/columns.tsx";
import { Heading } from "../parts/layout.tsx";
import { ConnectionLink, NodeLink, UserLink } from "../parts/links.tsx";
import { PagedList, VhostPicker } from "../parts/paged-list.tsx";
import type { TableColumn } from "../parts/table.tsx";
import { figure, StateBadge, timeSpan } from "../parts/text.tsx";
import { useParam } from "../state/address.ts";
import { useAccess } from "../state/session.ts";

function trafficColumn(title: string, field: "recv_oct_details" | "send_oct_details"): TableColumn<ApiConnection> {
  return { title, sort: `${field}.rate`, kind: "number", isMinor: true, cell: (row) => figure(row[field]?.rate, size) };
}

export function ConnectionList(): VNode {
  const vhost = useParam("vhost");
  const vhostColumn = useVhostColumn((connection: ApiConnection) => connection.vhost);
  return (
    <>
      <Heading title="Connections" context={!useAccess("monitoring") && "You see only your own"} />
      <PagedList<ApiConnection>
        path={vhost ? route`vhosts/${vhost}/connections` : "connections"}
        noun="connection"
        filterFields={["user_provided_name", "name", "user", "node"]}
        defaultSort="user_provided_name"
        keyOf={({ node, name }) => [node, name]}
        columns={[
          {
            title: "Client",
            sort: "user_provided_name",
            kind: "main",
            cell: ({ name, user_provided_name: label, user }) => (
              <ConnectionLink name={name} label={label} user={user} />
            ),
          },
          minor({ title: "Address", sort: "name", cell: ({ peer_host, peer_port }) => `${peer_host}:${peer_port}` }),
          { title: "User", sort: "user", cell: ({ user }) => <UserLink name={user} /> },
          vhostColumn && minor(vhostColumn),
          minor({ title: "Node", sort: "node", cell: ({ node }) => <NodeLink name={node} /> }),
          minor({
            title: "AMQP",
            sort: "protocol",
            cell: ({ protocol }) => protocol.replace("AMQP ", "").replace("1-0", "1.0"),
          }),
          { title: "State", sort: "state", cell: ({ state }) => <StateBadge of={state} /> },
          numberColumn("Channels", "channels"),
          trafficColumn("In/s", "recv_oct_details"),
          trafficColumn("Out/s", "send_oct_details"),
          minor(numberColumn("Opened", "connected_at", (time) => `${timeSpan(Math.max(0, Date.now() - time))} ago`)),
        ]}
      >
        <VhostPicker />
      </PagedList>
    </>
  );
}
