import type { VNode } from "preact";
import type { FlowBody } from "../../../diagnosis/body.ts";
import { counted, whole } from "../../../diagnosis/figures.ts";
import type { ApiOverview } from "../api/shapes.ts";
import { Charts, useHistoryQuery } from "../parts/history.tsx";
import { Loaded, Notice, Panel, useTitle } from "../parts/layout.tsx";
import { LengthChart, RateChart } from "../parts/message-charts.tsx";
import { usePolled } from "../state/polling.ts";
import { NodeCard } from "./cards.tsx";
import { DiagnosisBanner } from "./findings.tsx";
import { FlowPicture } from "./flow-picture.tsx";

const FLOW_REST_MS = 1000;

export function OverviewPage(): VNode {
  useTitle("Overview");
  const flow = usePolled<FlowBody>("flow", FLOW_REST_MS);
  const overview = usePolled<ApiOverview>(`overview${useHistoryQuery(["lengths", "msg_rates"])}`);
  return (
    <>
      <h1 class="unseen">Overview</h1>
      <Loaded of={flow}>
        {(body) => (
          <>
            <DiagnosisBanner flow={body} isKnown={!flow.failure} />
            <FlowPicture flow={body} />
          </>
        )}
      </Loaded>
      <Loaded of={overview}>
        {({ queue_totals, message_stats, stale }) => (
          <>
            {stale && (
              <Notice tone="warn">A node or a queue does not answer. The charts have its last known counts.</Notice>
            )}
            <Charts>
              <LengthChart title="Messages in queues" of={queue_totals} />
              {message_stats && <RateChart of={message_stats} />}
            </Charts>
          </>
        )}
      </Loaded>
      {flow.data && <NodeSummary flow={flow.data} />}
    </>
  );
}

function NodeSummary({ flow: { nodes, totals } }: { flow: FlowBody }): VNode {
  const connections = `${counted(totals.connections, "connection")}, ${whole(totals.held)} held`;
  return (
    <Panel title={`${counted(nodes.length, "node")} · ${connections} · ${counted(totals.queues, "queue")}`}>
      <div class="node-cards">
        {nodes.map((node) => (
          <NodeCard key={node.name} node={node} />
        ))}
      </div>
    </Panel>
  );
}
