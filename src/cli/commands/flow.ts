import type { Bottleneck, FlowBody, FlowConnection, FlowNode, FlowQueue } from "../../admin/diagnosis/body.ts";

import { counted, duration, size, whole } from "../../admin/diagnosis/figures.ts";
import { apiCommand } from "../api/command.ts";
import { type CommandOutput, table } from "../api/output.ts";
import type { CliCommand } from "../command-line/command.ts";

type TableRow = Record<string, string | number | null>;

export const flowCommand: CliCommand = apiCommand({
  describe: "Say who is slowed down or stuck in the whole cluster, and why",
  details: "The exit status is 0 whatever it finds.",
  async run(api): Promise<CommandOutput> {
    const flow = await api.call<FlowBody>("GET", "/flow");
    return { json: flow, lines: describeFlow(flow) };
  },
});

function describeFlow({ summary, findings, totals, connections, queues, nodes }: FlowBody): string[] {
  const bottleneck = findings[0]?.bottleneck;
  const marked = (row: TableRow, id: Bottleneck["id"], ...stages: Bottleneck["stage"][]): TableRow =>
    bottleneck?.id === id && stages.includes(bottleneck.stage) ? { ...row, "": "<- bottleneck" } : row;
  const sentences = findings.flatMap(({ sentence, advice }, i) =>
    findings[i + 1]?.advice === advice ? `${sentence}.` : [`${sentence}.`, `  ${advice}`],
  );
  return [
    ...(findings.length > 0 ? sentences : [`${summary}.`]),
    "",
    `${whole(totals.held)} of ${counted(totals.connections, "connection")} held. ` +
      `${whole(totals.publish_rate)} messages a second in, ${whole(totals.deliver_rate)} out, ` +
      `${whole(totals.messages_ready)} ready in ${counted(totals.queues, "queue")}.`,
    ...section(connections.map((of) => marked(connectionRow(of), of.name, "connection"))),
    ...section(queues.map((of) => marked(queueRow(of), of.id, "queue"))),
    ...section(nodes.map((of) => marked(nodeRow(of), of.name, "budget", "log", "node"))),
  ];
}

/** The mark stands beside the table, in no column. */
function section(rows: readonly TableRow[]): string[] {
  const columns = Object.keys(rows[0] ?? {}).filter((column) => column !== "");
  if (columns.length === 0) return [];
  return ["", ...table(rows, columns).map((line, i) => `${line}  ${rows[i - 1]?.[""] ?? ""}`.trimEnd())];
}

function connectionRow({ label, node, state, publish_rate, channel, hold }: FlowConnection): TableRow {
  return {
    connection: label,
    node,
    state,
    "in/s": publish_rate,
    credit: channel && `${channel.credit}/${channel.credit_limit}`,
    pending: channel?.pending_commands ?? null,
    held: hold && duration(hold.ms),
    gate: hold?.gate ?? null,
    account: hold?.account ?? null,
  };
}

function queueRow({ name, vhost, leader, pending_commands, trend, consumers, members }: FlowQueue): TableRow {
  return {
    queue: name,
    vhost,
    leader,
    pending: pending_commands,
    "in/s": trend?.publish_rate ?? null,
    "out/s": trend?.deliver_rate ?? null,
    ready: trend?.messages_ready ?? null,
    consumers: consumers.count,
    stalled: consumers.at_prefetch + consumers.not_reading,
    lag: members.map(({ node, lag }) => `${node}:${lag ?? "-"}`).join(","),
  };
}

function nodeRow({ name, state, alarms, figures }: FlowNode): TableRow {
  const syncMs = figures?.log.sync_ms ?? null;
  return {
    node: name,
    state,
    alarms: alarms.join(","),
    budget: figures && `${size(figures.budget.bytes)} of ${size(figures.budget.limit_bytes)}`,
    stuck: figures && size(figures.budget.stuck_bytes),
    sync: syncMs === null ? null : duration(syncMs),
    unsynced: figures && size(figures.log.backlog_bytes),
  };
}
