import type { VNode } from "preact";
import { route } from "../api/requests.ts";
import type { ApiConsumer } from "../api/shapes.ts";
import { FindingsAbout } from "../overview/findings.tsx";
import { Chart } from "../parts/chart.tsx";
import { Charts, useHistoryQuery } from "../parts/history.tsx";
import { Facts, Heading, Loaded, Notice, Panel } from "../parts/layout.tsx";
import { NodeLink, QueueLink, UserLink } from "../parts/links.tsx";
import { figure, Pairs, StateBadge, timeSpan } from "../parts/text.tsx";
import { usePolled } from "../state/polling.ts";
import { CloseButton } from "./connection-page.tsx";
import { ClientOf, prefetchOf } from "./consumer-list.tsx";

interface ConsumerPageProps {
  readonly vhost: string;
  readonly queue: string;
  readonly channel: string;
  readonly tag: string;
}

export function ConsumerPage({ vhost, queue, channel, tag }: ConsumerPageProps): VNode {
  const query = useHistoryQuery(["msg_rates"], { queue, channel, consumer_tag: tag });
  const polled = usePolled<ApiConsumer[]>(route`consumers/${vhost}` + query);
  const consumer = polled.data?.[0];
  const client = consumer?.channel_details;
  return (
    <>
      <Heading
        title={tag}
        context={
          <>
            <a href="#/consumers">Consumer</a> of queue <QueueLink vhost={vhost} name={queue} />
          </>
        }
        badges={consumer && <StateBadge of={consumer.activity_status} />}
      >
        {client && (
          <CloseButton
            name={client.connection_name}
            label={client.user_provided_name || client.connection_name}
            user={client.user}
          />
        )}
      </Heading>
      <Loaded of={polled}>
        {() =>
          consumer ? <ConsumerDetails consumer={consumer} /> : <Notice tone="warn">This consumer has gone.</Notice>
        }
      </Loaded>
    </>
  );
}

function ConsumerDetails({ consumer }: { consumer: ApiConsumer }): VNode {
  const { channel_details: channel, message_stats: stats, queue } = consumer;
  const isLink = consumer.link_credit !== undefined;
  return (
    <>
      <FindingsAbout
        concerns={(finding) => finding.connection === channel.connection_name && finding.queue?.name === queue.name}
      />
      <Facts
        kind="stats"
        of={{
          Unacked: figure(consumer.messages_unacknowledged),
          "Oldest unacked": figure(consumer.oldest_unacknowledged_ms || undefined, timeSpan),
          Prefetch: !isLink && prefetchOf(consumer),
          "Link credit": isLink && figure(consumer.link_credit),
        }}
      />
      <Charts>
        <Chart
          title="Messages a second"
          isRate
          lines={[
            { label: "delivered", details: stats?.deliver_get_details },
            { label: "acked", details: stats?.ack_details },
            { label: "redelivered", details: stats?.redeliver_details },
          ]}
        />
      </Charts>
      <Panel title="Details">
        <Facts
          of={{
            Client: <ClientOf consumer={consumer} />,
            [isLink ? "Session" : "Channel"]: channel.number,
            User: <UserLink name={channel.user} />,
            Node: <NodeLink name={channel.node} />,
            Acknowledges: consumer.ack_required ? "yes" : "no: a message is gone once it is sent",
            "Must acknowledge within":
              consumer.ack_required && consumer.consumer_timeout > 0 && timeSpan(consumer.consumer_timeout),
            Exclusive: consumer.exclusive && "yes",
            Arguments: <Pairs of={consumer.arguments} />,
          }}
        />
      </Panel>
    </>
  );
}
