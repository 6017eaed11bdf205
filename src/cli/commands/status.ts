import type { NodeRow, Overview } from "../../admin/api/reports/node-shapes.ts";
import { apiCommand } from "../api/command.ts";
import { type CommandOutput, table } from "../api/output.ts";
import { formatBytes } from "../api/sizes.ts";
import type { CliCommand } from "../command-line/command.ts";

export const statusCommand: CliCommand = apiCommand({
  describe: "Show the nodes with their memory, disk and alarms, and the totals",
  async run(api): Promise<CommandOutput> {
    const [overview, nodes] = await Promise.all([
      api.call<Overview>("GET", "/overview"),
      api.call<NodeRow[]>("GET", "/nodes"),
    ]);
    const { queue_totals: messages, message_stats: stats, object_totals: objects } = overview;
    const rows = nodes.map((node) => ({
      name: node.name,
      state: node.running ? "up" : "down",
      mem_used: formatBytes(node.mem_used),
      mem_limit: formatBytes(node.mem_limit),
      disk_free: formatBytes(node.disk_free),
      disk_free_limit: formatBytes(node.disk_free_limit),
      alarms: [...(node.mem_alarm ? ["memory"] : []), ...(node.disk_free_alarm ? ["disk"] : [])],
    }));
    const totals = Object.entries(objects).map(([kind, count]) => `${kind} ${count}`);
    return {
      json: { overview, nodes },
      lines: [
        `Cluster ${overview.cluster_name}, as seen by ${overview.node}, which runs Weir ${overview.weir_version}.`,
        "",
        ...table(rows, ["name", "state", "mem_used", "mem_limit", "disk_free", "disk_free_limit", "alarms"]),
        "",
        `Objects:     ${totals.join(", ")}`,
        `Messages:    ready ${messages.messages_ready}, unacknowledged ${messages.messages_unacknowledged}`,
        `Each second: published ${stats?.publish_details.rate}, delivered ${stats?.deliver_get_details.rate}`,
        ...(overview.stale ? ["Some nodes or queues do not answer, and count with their last known figures."] : []),
      ],
    };
  },
});
