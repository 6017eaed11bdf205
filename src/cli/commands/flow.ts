import type {
  Bottleneck,
  FlowBody,
  FlowConnection,
  FlowConsumer,
  FlowNode,
  FlowQueue,
  FlowTotals,
} from "../../admin/diagnosis/body.ts";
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

function describeFlow({ summary, findings, totals, connections, queues, consumers, nodes }: FlowBody): string[] {
  const bottleneck = findings[0]?.bottleneck;
  const marked = (row: TableRow, id: Bottleneck["id"], ...stages: Bottleneck["stage"][]): TableRow =>
    bottleneck?.id === id && stages.includes(bottleneck.stage) ? { ...row, "": "<- bottleneck" } : row;
  const sentences = findings.flatMap(({ sentence, advice }, i) =>
    findings[i + 1]?.advice === advice ? `${sentence}.` : [`${sentence}.`, `  ${advice}`],
  );
  return [
    ...(findings.length > 0 ? sentences : [`${summary}.`]),
    "",
    ...describeTotals(totals),
    ...section(connections.map((of) => marked(connectionRow(of), of.name, "connection"))),
    ...section(queues.map((of) => marked(queueRow(of), of.id, "queue"))),
    ...section(consumers.map(consumerRow)),
    ...section(nodes.map((of) => marked(nodeRow(of), of.name, "budget", "log", "node"))),
  ];
}

function describeTotals(totals: FlowTotals): string[] {
  const lines = [
    `${whole(totals.held)} of ${counted(totals.connections, "connection")} held. ` +
      `${rate(totals.publish_rate)} messages a second in, ${rate(totals.deliver_rate)} out, ` +
      `${whole(totals.messages_ready)} ready and ${whole(totals.messages_unacknowledged)} unacknowledged ` +
      `in ${counted(totals.queues, "queue")}.`,
  ];
  if (totals.stale) {
    lines.push(
      `That includes ${counted(totals.messages_stale, "message")} last seen in queues that do not answer now.`,
    );
  }
  if (totals.hidden_publishers > 0) {
    const hidden = counted(totals.hidden_publishers, "publishing connection");
    lines.push(
      `Not shown: ${hidden} of other users, with ${whole(totals.hidden_held)} held. The tag monitoring shows them.`,
    );
  }
  return lines;
}

/** A trickle keeps its fraction, so that it does not show as 0. */
function rate(perSecond: number): string {
  return perSecond < 10 ? String(Number(perSecond.toPrecision(2))) : whole(perSecond);
}

/** A table after an empty line. What a row has under the empty name is a mark, which stands beside the table. */
function section(rows: readonly TableRow[]): string[] {
  const columns = [...new Set(rows.flatMap(Object.keys))].filter((column) => column !== "");
  if (columns.length === 0) return [];
  return ["", ...table(rows, columns).map((line, i) => `${line}  ${rows[i - 1]?.[""] ?? ""}`.trimEnd())];
}

function connectionRow({ label, node, state, publish_rate, channel, hold }: FlowConnection): TableRow {
  return {
    connection: label,
    node,
    state,
    "in/s": publish_rate,
    credit: channel && (channel.session ? channel.credit : `${channel.credit}/${channel.credit_limit}`),
    pending: channel?.pending_commands ?? null,
    held: hold && duration(hold.ms),
    gate: hold?.gate ?? null,
    account: hold?.account ?? null,
    ...(channel?.session && { link: channel.session.link, window: channel.session.incoming_window }),
  };
}

function queueRow({ name, vhost, leader, stale, pending_commands, trend, consumers, members }: FlowQueue): TableRow {
  const count = (messages: number | undefined): string | null =>
    messages === undefined ? null : `${messages}${stale ? "(stale)" : ""}`;
  return {
    queue: name,
    vhost,
    leader,
    pending: pending_commands,
    "in/s": trend?.publish_rate ?? null,
    "out/s": trend?.deliver_rate ?? null,
    "redelivered/s": trend?.redeliver_rate ?? null,
    ready: count(trend?.messages_ready),
    unacked: count(trend?.messages_unacknowledged),
    consumers: consumers.count,
    stalled: consumers.at_prefetch + consumers.without_credit + consumers.not_reading,
    lag: members.map(({ node, lag }) => `${node}:${lag ?? "-"}`).join(","),
  };
}

function consumerRow(consumer: FlowConsumer): TableRow {
  return {
    consumer: consumer.label,
    tag: consumer.consumer_tag,
    queue: consumer.queue.name,
    node: consumer.node,
    prefetch: consumer.is_link ? "link credit" : consumer.prefetch_count || "none",
    unacked: consumer.messages_unacknowledged,
    oldest: duration(consumer.oldest_unacknowledged_ms),
    "acks/s": consumer.ack_rate,
    connection: consumer.connection,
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
