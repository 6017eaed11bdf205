// One card for each link of the chain.
import type { FlowChannel, FlowConnection, FlowNode, FlowQueue } from "../../diagnosis/body.ts";
import { counted, duration, size, whole } from "../../diagnosis/figures.ts";
import { badge, type Child, el, meter, named, row } from "./dom.ts";

function card(title: string, tag: Child, ...body: Child[]): HTMLElement {
  return el("div", "card", el("header", "", named(title), tag), ...body);
}

export function connectionCard({ label, state, hold, publish_rate }: FlowConnection): HTMLElement {
  return card(
    label,
    badge(state, state === "blocked" ? "bad" : hold ? "warn" : "good"),
    row("publishes", `${whole(publish_rate)}/s`),
    hold && row(`held by ${hold.gate.replace("_", " ")}`, duration(hold.ms)),
  );
}

export function channelCard({ number, credit, credit_limit, pending_commands, is_held }: FlowChannel): HTMLElement {
  return card(
    `channel ${number}`,
    is_held && badge("held", "warn"),
    meter("credit", `${whole(credit)} of ${whole(credit_limit)}`, credit / credit_limit, is_held ? "warn" : ""),
    row("pending", counted(pending_commands, "command")),
  );
}

export function budgetCard({ name, state, alarms, figures }: FlowNode): HTMLElement {
  const trouble = alarms[0] ? `${alarms[0]} alarm` : state !== "up" && state;
  if (!figures) return card(name, badge(state, "bad"));
  const { bytes, limit_bytes: limit, stuck_bytes: stuck, reserved_bytes: reserved, in_line: inLine } = figures.budget;
  return card(
    name,
    trouble && badge(trouble, "bad"),
    meter("in use", `${size(bytes)} of ${size(limit)}`, bytes / limit, bytes >= limit ? "warn" : ""),
    inLine > 0 && row("in line", counted(inLine, "publisher")),
    stuck > 0 && row("stuck", size(stuck)),
    reserved > 0 && row("reserved", size(reserved)),
  );
}

export function queueCard({ name, vhost, type, leader, trend, pending_commands, consumers }: FlowQueue): HTMLElement {
  const { count, at_prefetch: atPrefetch, not_reading: notReading } = consumers;
  const stalled =
    notReading > atPrefetch
      ? `, ${whole(notReading)} not reading`
      : atPrefetch > 0
        ? `, ${whole(atPrefetch)} at prefetch`
        : "";
  return card(
    name,
    leader ? badge(`${type} · ${leader}`) : badge("no leader", "bad"),
    vhost !== "/" && row("vhost", named(vhost)),
    pending_commands > 0 && row("pending", counted(pending_commands, "command")),
    trend &&
      row(
        `${whole(trend.messages_ready)} ready`,
        `${whole(trend.publish_rate)}/s in, ${whole(trend.deliver_rate)}/s out`,
      ),
    count > 0 && row("consumers", `${whole(count)}${stalled}`),
  );
}

export function logCard({ name, state, figures }: FlowNode, queues: readonly FlowQueue[]): HTMLElement {
  if (!figures) return card(name, badge(state, "bad"));
  const { sync_ms: syncMs, backlog_bytes: backlog } = figures.log;
  const lags = queues.flatMap(({ leader, members }) =>
    leader === name ? [] : (members.find(({ node }) => node === name)?.lag ?? []),
  );
  const roles = [queues.some(({ leader }) => leader === name) && "leads", lags.length > 0 && "follows"].filter(Boolean);
  return card(
    name,
    roles.length > 0 && badge(roles.join(" · ")),
    row("syncs take", syncMs === null ? "idle" : duration(syncMs)),
    row("unsynced", size(backlog)),
    lags.length > 0 && row("entries behind", whole(Math.max(...lags))),
  );
}

export function nodeCard({ name, state, alarms, figures }: FlowNode): HTMLElement {
  const { memory, disk } = figures ?? {};
  const toneOf = (resource: "memory" | "disk"): "bad" | "" => (alarms.includes(resource) ? "bad" : "");
  return card(
    name,
    el(
      "span",
      "",
      ...alarms.map((alarm) => badge(`${alarm} alarm`, "bad")),
      badge(state, state === "up" ? "good" : "bad"),
    ),
    memory &&
      meter(
        "memory",
        `${size(memory.bytes)} of ${size(memory.limit_bytes)}`,
        memory.bytes / memory.limit_bytes,
        toneOf("memory"),
      ),
    disk &&
      meter(
        "disk",
        `${size(disk.bytes)} free, alarm at ${size(disk.limit_bytes)}`,
        disk.limit_bytes / disk.bytes,
        toneOf("disk"),
      ),
  );
}
