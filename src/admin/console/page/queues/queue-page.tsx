import type { VNode } from "preact";
import { size, whole } from "../../../diagnosis/figures.ts";
import { route } from "../api/requests.ts";
import type { ApiQueue } from "../api/shapes.ts";
import { QueueConsumers } from "../clients/consumer-list.tsx";
import { BindingList } from "../exchanges/bindings.tsx";
import { Action } from "../forms/dialog.tsx";
import { MessageBrowser } from "../messages/message-browser.tsx";
import { Publish } from "../messages/publish.tsx";
import { FindingsAbout } from "../overview/findings.tsx";
import { Charts, useHistoryQuery } from "../parts/history.tsx";
import { Facts, Heading, Loaded, Notice, Panel, Tabs } from "../parts/layout.tsx";
import { ExchangeLink, NodeLink, VhostLink } from "../parts/links.tsx";
import { LengthChart, RateChart } from "../parts/message-charts.tsx";
import { Badge, figure, Pairs, StateBadge, spaced } from "../parts/text.tsx";
import { useParam } from "../state/address.ts";
import { usePolled } from "../state/polling.ts";
import { useAccess, useRights } from "../state/session.ts";
import { Members } from "./members.tsx";
import { LargestGroups } from "./message-groups.tsx";
import { PolicyPanel } from "./policy-panel.tsx";
import { DeleteQueue, PurgeQueue } from "./queue-forms.tsx";

export function QueuePage({ vhost, name }: { vhost: string; name: string }): VNode {
  const history = useHistoryQuery(["lengths", "msg_rates"]);
  const hasCharts = useParam("tab") === "";
  const polled = usePolled<ApiQueue>(route`queues/${vhost}/${name}` + (hasCharts ? history : ""));
  const rights = useRights(vhost, name);
  const mayPublish = useRights(vhost, "amq.default").write;
  const isAdministrator = useAccess("administrator");
  const queue = polled.failure?.status === 404 ? undefined : polled.data;
  // Only the connection that owns an exclusive queue may read, bind or delete it.
  const isOpen = queue?.exclusive === false;
  return (
    <>
      <Heading
        title={name}
        context={
          <>
            <a href="#/queues">Queue</a> in vhost <VhostLink name={vhost} />
          </>
        }
        badges={queue && [<StateBadge key="state" of={queue.state} />, <Badge key="type">{queue.type}</Badge>]}
      >
        {queue && mayPublish && !queue.internal && (
          <Action label="Publish">
            <Publish vhost={vhost} exchange="amq.default" queue={name} />
          </Action>
        )}
        {isOpen && rights.read && (
          <Action label="Purge" kind="danger">
            <PurgeQueue queue={queue} />
          </Action>
        )}
        {isOpen && rights.configure && !queue.internal && (
          <Action label="Delete" kind="danger">
            <DeleteQueue queue={queue} mayForce={isAdministrator} />
          </Action>
        )}
      </Heading>
      <Loaded of={polled}>
        {(queue) => (
          <>
            <FindingsAbout concerns={(finding) => finding.queue?.vhost === vhost && finding.queue.name === name} />
            {queue.stale && (
              <Notice tone="warn">No leader answers for this queue. Its counts are the last that are known.</Notice>
            )}
            <Facts
              kind="stats"
              of={{
                Ready: figure(queue.messages_ready),
                Unacked: figure(queue.messages_unacknowledged),
                Delayed: queue.messages_delayed ? figure(queue.messages_delayed) : undefined,
                Consumers: figure(queue.consumers),
                Size: figure(queue.message_bytes, size),
                "Dead letters waiting": queue.messages_dlx ? figure(queue.messages_dlx) : undefined,
              }}
            />
            <Tabs
              of={{
                Overview: <QueueOverview queue={queue} />,
                Messages: isOpen && rights.read && <MessageBrowser vhost={vhost} queue={name} mayMove={mayPublish} />,
                Consumers: <QueueConsumers vhost={vhost} queue={name} />,
                Bindings: <BindingList vhost={vhost} name={name} side="queue" mayChange={isOpen && rights.write} />,
                Policy: <PolicyPanel of={queue} unapplied={queue.unapplied_policies} />,
                Members: <Members queue={queue} />,
              }}
            />
          </>
        )}
      </Loaded>
    </>
  );
}

function QueueOverview({ queue }: { queue: ApiQueue }): VNode {
  const {
    vhost,
    leader,
    held_by: hold,
    delivery_limit: deliveryLimit,
    delivery_rate: rate,
    message_groups: groups,
  } = queue;
  const deadLetters =
    queue.arguments["x-dead-letter-exchange"] ?? queue.effective_policy_definition["dead-letter-exchange"];
  const traits = [
    queue.durable ? "durable" : "transient",
    queue.auto_delete && "auto-delete",
    queue.exclusive && "exclusive",
  ];
  return (
    <>
      <Charts>
        <LengthChart title="Messages" of={queue} />
        <RateChart of={queue.message_stats} />
      </Charts>
      {groups && groups.count > 0 && <LargestGroups of={groups} />}
      <Panel title="Details">
        <Facts
          of={{
            Features: traits.filter(Boolean).join(", "),
            Leader: leader && <NodeLink name={leader} />,
            "Holds publishers by": hold && spaced(hold.gate),
            "Delivery limit": deliveryLimit,
            "Delivery rate": rate === 0 ? "paused" : rate && `at most ${whole(rate)} a second`,
            "Dead letters go to": typeof deadLetters === "string" && <ExchangeLink vhost={vhost} name={deadLetters} />,
            Arguments: <Pairs of={queue.arguments} />,
          }}
        />
      </Panel>
    </>
  );
}
