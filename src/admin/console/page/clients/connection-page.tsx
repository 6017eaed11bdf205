import type { VNode } from "preact";
import { counted } from "../../../diagnosis/figures.ts";
import { getJson, route, send } from "../api/requests.ts";
import type { ApiChannel, ApiConnection } from "../api/shapes.ts";
import { Confirm } from "../forms/confirm.tsx";
import { Action } from "../forms/dialog.tsx";
import { TextField, textOf } from "../forms/fields.tsx";
import { FindingsAbout } from "../overview/findings.tsx";
import { Chart } from "../parts/chart.tsx";
import { minor, numberColumn, rateColumn } from "../parts/columns.tsx";
import { Charts, useHistoryQuery } from "../parts/history.tsx";
import { Facts, Heading, Loaded, Panel, Tabs } from "../parts/layout.tsx";
import { NodeLink, UserLink, VhostLink } from "../parts/links.tsx";
import { PagedList } from "../parts/paged-list.tsx";
import { holdText, localTime, Name, Pairs, StateBadge } from "../parts/text.tsx";
import { href, queryString } from "../state/address.ts";
import { usePolled } from "../state/polling.ts";
import { session, useAccess } from "../state/session.ts";
import { ConnectionConsumers, deliveryColumns } from "./consumer-list.tsx";
import { LinkList, SessionList } from "./session-lists.tsx";

export function ConnectionPage({ name }: { name: string }): VNode {
  const polled = usePolled<ApiConnection>(route`connections/${name}` + useHistoryQuery(["data_rates"]));
  const connection = polled.failure?.status === 404 ? undefined : polled.data;
  const label = polled.data?.user_provided_name || name;
  return (
    <>
      <Heading
        title={label}
        context={<a href="#/connections">Connection</a>}
        badges={connection && <StateBadge of={connection.state} />}
      >
        {connection && <CloseButton name={name} label={label} user={connection.user} />}
      </Heading>
      <Loaded of={polled}>
        {(connection) => (
          <>
            <FindingsAbout concerns={(finding) => finding.connection === name} />
            <Tabs
              of={{
                Overview: <ConnectionOverview connection={connection} />,
                Channels: !hasSessions(connection) && <ChannelList connection={name} />,
                Sessions: hasSessions(connection) && <SessionList connection={name} />,
                Links: hasSessions(connection) && <LinkList connection={name} />,
                Consumers: <ConnectionConsumers connection={connection} />,
              }}
            />
          </>
        )}
      </Loaded>
    </>
  );
}

function hasSessions({ protocol }: ApiConnection): boolean {
  return protocol === "AMQP 1-0";
}

function ConnectionOverview({ connection }: { connection: ApiConnection }): VNode {
  const { held_by: hold, ssl, timeout } = connection;
  const { capabilities: _, ...properties } = connection.client_properties;
  return (
    <>
      <Charts>
        <Chart
          title="Bytes a second"
          isRate
          isBytes
          lines={[
            { label: "from the client", details: connection.recv_oct_details },
            { label: "to the client", details: connection.send_oct_details },
          ]}
        />
      </Charts>
      <div class="columns">
        <Panel title="Details">
          <Facts
            of={{
              Addresses: <Name of={connection.name} />,
              "Held by": hold && holdText(hold),
              User: <UserLink name={connection.user} />,
              Vhost: <VhostLink name={connection.vhost} />,
              Node: <NodeLink name={connection.node} />,
              Protocol: `${connection.protocol}, ${ssl ? connection.ssl_protocol : "without TLS"}, ${connection.auth_mechanism}`,
              Heartbeat: timeout > 0 ? `${timeout} s` : "none",
              [hasSessions(connection) ? "Sessions" : "Channels"]: connection.channels,
              Opened: localTime(connection.connected_at),
            }}
          />
        </Panel>
        <Panel title="What the client says of itself">
          <Pairs of={properties} />
        </Panel>
      </div>
    </>
  );
}

function ChannelList({ connection }: { connection: string }): VNode {
  const modeOf = ({ confirm, transactional }: ApiChannel): string =>
    confirm ? "confirms" : transactional ? "transactions" : "";
  return (
    <PagedList<ApiChannel>
      path={route`connections/${connection}/channels`}
      noun="channel"
      defaultSort="number"
      keyOf={({ number }) => number}
      columns={[
        { title: "Channel", sort: "number", cell: ({ number }) => number },
        { title: "State", sort: "state", cell: ({ state }) => <StateBadge of={state} /> },
        minor({ title: "Mode", cell: modeOf }),
        minor(rateColumn("Published/s", "publish_details")),
        minor(numberColumn("Unconfirmed", "messages_unconfirmed")),
        minor(numberColumn("Consumers", "consumer_count")),
        ...deliveryColumns<ApiChannel>(),
      ]}
    />
  );
}

interface ClosedClient {
  readonly name: string;
  readonly label: string;
  readonly user: string;
}

export function CloseButton(client: ClosedClient): VNode | null {
  if (!useAccess("administrator") && session.value?.user !== client.user) return null;
  return (
    <Action label="Close the connection" kind="danger">
      <CloseConnection {...client} />
    </Action>
  );
}

function CloseConnection({ name, label }: ClosedClient): VNode {
  const path = route`connections/${name}`;
  const cost = async (): Promise<string> => {
    const channels = await getJson<ApiChannel[]>(`${path}/channels?columns=consumer_count,messages_unacknowledged`);
    const total = (field: "consumer_count" | "messages_unacknowledged"): number =>
      channels.reduce((sum, channel) => sum + channel[field], 0);
    return (
      `This closes ${counted(channels.length, "channel")} with ${counted(total("consumer_count"), "consumer")}, requeues ` +
      `${counted(total("messages_unacknowledged"), "unacknowledged message")}, and deletes any exclusive queues that it has.`
    );
  };
  const close = async (form: FormData): Promise<string> => {
    await send("DELETE", path + queryString({ reason: textOf(form, "reason") }));
    location.hash = href(["connections"]);
    return `Closed the connection of ${label}.`;
  };
  return (
    <Confirm title={`Close the connection of ${label}?`} verb="Close" cost={cost} onConfirm={close}>
      <TextField label="Reason" name="reason" hint="The client is told this." />
    </Confirm>
  );
}
