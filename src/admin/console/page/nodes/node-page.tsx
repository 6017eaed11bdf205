import type { VNode } from "preact";
import { size } from "../../../diagnosis/figures.ts";
import { route } from "../api/requests.ts";
import type { ApiNode } from "../api/shapes.ts";
import { FindingsAbout } from "../overview/findings.tsx";
import { Chart } from "../parts/chart.tsx";
import { Charts, useHistoryQuery } from "../parts/history.tsx";
import { Facts, Heading, Loaded, Panel } from "../parts/layout.tsx";
import { Badge, figure, StateBadge, timeSpan } from "../parts/text.tsx";
import { href } from "../state/address.ts";
import { usePolled } from "../state/polling.ts";

export function NodeState({ of: { running, mem_alarm, disk_free_alarm } }: { of: ApiNode }): VNode {
  return (
    <span class="badges">
      {!mem_alarm && !disk_free_alarm && <StateBadge of={running ? "running" : "down"} />}
      {mem_alarm && <Badge tone="bad">memory alarm</Badge>}
      {disk_free_alarm && <Badge tone="bad">disk alarm</Badge>}
    </span>
  );
}

export function NodePage({ name }: { name: string }): VNode {
  const polled = usePolled<ApiNode>(route`nodes/${name}` + useHistoryQuery(["node_stats"]));
  return (
    <>
      <Heading
        title={name}
        context={<a href="#/nodes">Node</a>}
        badges={polled.data && <NodeState of={polled.data} />}
      />
      <Loaded of={polled}>
        {(node) => (
          <>
            <FindingsAbout concerns={({ bottleneck }) => bottleneck.id === name} />
            {node.running && <NodeCharts node={node} />}
            <Panel title="Details">
              <Facts
                of={{
                  Version: `${node.weir_version ?? "unknown"}, feature level ${node.feature_level}`,
                  "Up for": node.running && figure(node.uptime, timeSpan),
                  "Process id": node.os_pid,
                  Processors: node.processors,
                  "Memory alarm above": node.running && figure(node.mem_limit, size),
                  "Disk alarm below": node.running && figure(node.disk_free_limit, size),
                  "Open files": node.running && `${figure(node.fd_used)} of ${figure(node.fd_total)}`,
                  Connections: node.running && (
                    <a href={href(["connections"], { filter: name })}>
                      {figure(node.sockets_used)} of {figure(node.sockets_total)}
                    </a>
                  ),
                }}
              />
            </Panel>
          </>
        )}
      </Loaded>
    </>
  );
}

function NodeCharts({ node }: { node: ApiNode }): VNode {
  return (
    <Charts>
      <Chart title="Memory" isBytes lines={[{ label: "in use", now: node.mem_used, details: node.mem_used_details }]} />
      <Chart title="Disk" isBytes lines={[{ label: "free", now: node.disk_free, details: node.disk_free_details }]} />
      <Chart title="Log" isBytes isRate lines={[{ label: "written a second", details: node.io_write_bytes_details }]} />
      <Chart
        title="Connections"
        lines={[{ label: "open", now: node.sockets_used, details: node.sockets_used_details }]}
      />
    </Charts>
  );
}
