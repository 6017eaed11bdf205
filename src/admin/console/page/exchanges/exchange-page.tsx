import type { VNode } from "preact";
import { counted } from "../../../diagnosis/figures.ts";
import { getJson, route, send } from "../api/requests.ts";
import type { ApiDestination } from "../api/shapes.ts";
import { Confirm, countOf } from "../forms/confirm.tsx";
import { Action } from "../forms/dialog.tsx";
import { Publish } from "../messages/publish.tsx";
import { Chart } from "../parts/chart.tsx";
import { Charts, useHistoryQuery } from "../parts/history.tsx";
import { Facts, Heading, Loaded, Panel } from "../parts/layout.tsx";
import { ExchangeLink, PolicyLink, QueueLink, VhostLink } from "../parts/links.tsx";
import { Badge, figure, Pairs } from "../parts/text.tsx";
import { href } from "../state/address.ts";
import { usePolled } from "../state/polling.ts";
import { useRights } from "../state/session.ts";
import { BindingList } from "./bindings.tsx";

export function featuresOf({ durable, auto_delete, internal }: ApiDestination): string {
  return [durable ? "durable" : "transient", auto_delete && "auto-delete", internal && "internal"]
    .filter(Boolean)
    .join(", ");
}

export function ExchangePage({ vhost, name }: { vhost: string; name: string }): VNode {
  const polled = usePolled<ApiDestination>(route`exchanges/${vhost}/${name}` + useHistoryQuery(["msg_rates"]));
  const rights = useRights(vhost, name);
  const exchange = polled.failure?.status === 404 ? undefined : polled.data;
  const isDefault = name === "amq.default";
  return (
    <>
      <Heading
        title={name}
        context={
          <>
            <a href="#/exchanges">Exchange</a> in vhost <VhostLink name={vhost} />
          </>
        }
        badges={exchange && <Badge>{exchange.type}</Badge>}
      >
        {exchange && rights.write && !exchange.internal && (
          <Action label="Publish">
            <Publish vhost={vhost} exchange={name} />
          </Action>
        )}
        {exchange && rights.configure && !name.startsWith("amq.") && (
          <Action label="Delete" kind="danger">
            <DeleteExchange vhost={vhost} name={name} />
          </Action>
        )}
      </Heading>
      <Loaded of={polled}>
        {(exchange) => (
          <>
            {exchange.messages_delayed !== undefined && (
              <Facts kind="stats" of={{ Delayed: figure(exchange.messages_delayed) }} />
            )}
            <Charts>
              <Chart
                title="Messages a second"
                isRate
                lines={[
                  { label: "published to it", details: exchange.message_stats?.publish_in_details },
                  { label: "routed to queues", details: exchange.message_stats?.publish_out_details },
                ]}
              />
            </Charts>
            <BindingList vhost={vhost} name={name} side="source" mayChange={rights.read && !isDefault} />
            {!isDefault && <BindingList vhost={vhost} name={name} side="destination" mayChange={rights.write} />}
            <ExchangeDetails exchange={exchange} />
          </>
        )}
      </Loaded>
    </>
  );
}

function ExchangeDetails({ exchange }: { exchange: ApiDestination }): VNode {
  const { vhost, policy, effective_policy_definition: definition } = exchange;
  const alternate = exchange.arguments["alternate-exchange"] ?? definition["alternate-exchange"];
  return (
    <Panel title="Details">
      <Facts
        of={{
          Features: featuresOf(exchange),
          "Unroutable messages go to": typeof alternate === "string" && <ExchangeLink vhost={vhost} name={alternate} />,
          "Delayed messages wait in": exchange.type === "x-delayed-message" && (
            <QueueLink vhost={vhost} name={`amq.delayed.${exchange.name}`} />
          ),
          Policy: policy && <PolicyLink vhost={vhost} name={policy} />,
          "From its policy": policy && <Pairs of={definition} />,
          Arguments: <Pairs of={exchange.arguments} />,
        }}
      />
    </Panel>
  );
}

function DeleteExchange({ vhost, name }: { vhost: string; name: string }): VNode {
  const path = route`exchanges/${vhost}/${name}`;
  const cost = async (): Promise<string> => {
    const [from, to] = await Promise.all([countOf(`${path}/bindings/source`), countOf(`${path}/bindings/destination`)]);
    const { messages_delayed: waiting } = await getJson<ApiDestination>(path);
    const delayed = waiting ? ` with ${counted(waiting, "delayed message")},` : "";
    return `This deletes the exchange${delayed} and ${counted(from + to, "binding")}. Whoever publishes to it then gets an error.`;
  };
  const remove = async (): Promise<string> => {
    await send("DELETE", path);
    location.hash = href(["exchanges"]);
    return `Deleted exchange ${name}.`;
  };
  return <Confirm title={`Delete exchange ${name}?`} verb="Delete" cost={cost} onConfirm={remove} />;
}
