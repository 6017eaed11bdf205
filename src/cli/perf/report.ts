import { counted } from "../../admin/diagnosis/figures.ts";
import { escapeControls } from "../terminal.ts";
import type { Percentiles } from "./latency.ts";
import type { LoadSample, Speed } from "./meter.ts";
import type { LoadPlan } from "./plan.ts";
import type { Summary } from "./run.ts";

const WHOLE = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const SMALL = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });

/** A number for people to read, or a dash for none. */
export function figure(value: number | null | undefined): string {
  if (value === null || value === undefined) return "-";
  return (value >= 100 ? WHOLE : SMALL).format(value);
}

export function describePlan(plan: LoadPlan): string {
  const { producers, consumers, queues, inFlight, prefetch, ackEvery } = plan;
  const confirms = {
    none: "no confirms",
    single: "one confirm at a time",
    window: `confirms in windows of ${figure(inFlight)}`,
    pipelined: `${figure(inFlight)} in flight`,
  }[plan.confirmStrategy];
  const limit = prefetch === 0 ? "no prefetch limit" : `prefetch ${figure(prefetch)}`;
  const acks = ackEvery === 0 ? "auto-ack" : `${limit}, ack ${ackEvery === 1 ? "each" : `every ${figure(ackEvery)}`}`;
  const pace = plan.rate > 0 ? `, ${figure(plan.rate)}/s each` : "";
  return [
    counted(producers, "producer") + (producers > 0 ? ` (${confirms}${pace})` : ""),
    counted(consumers, "consumer") + (consumers > 0 ? ` (${acks})` : ""),
    typeof queues === "number" ? counted(queues, `${plan.queueType} queue`) : counted(queues.length, "named queue"),
    ...(plan.groups ? [counted(plan.groups, "message group")] : []),
    ...(plan.deduplicationTtlMs === undefined ? [] : ["a deduplication key in each message"]),
    `${figure(plan.sizeBytes)} bytes`,
    plan.persistent ? "persistent" : "transient",
  ].join(", ");
}

const COLUMNS = ["published/s", "confirmed/s", "consumed/s", "p50 ms", "p95 ms", "p99 ms", "confirm p99"];

export function tableHead(firstColumn: string): string {
  return tableLine(firstColumn, COLUMNS);
}

export function speedLine(label: string, speed: Speed, notes: readonly (string | false)[]): string {
  const { publishedPerSecond, confirmedPerSecond, consumedPerSecond, deliveryLatencyMs: latency } = speed;
  const rates = [publishedPerSecond, confirmedPerSecond, consumedPerSecond];
  const cells = [...rates, latency?.p50, latency?.p95, latency?.p99, speed.confirmLatencyMs?.p99].map(figure);
  return [tableLine(label, cells), ...notes.filter(Boolean)].join("  ");
}

export function sampleLine(sample: LoadSample): string {
  const { atSeconds, isWarmup, blockedConnections: blocked } = sample;
  return speedLine(`${Math.round(atSeconds)} s`, sample, [isWarmup && "warm-up", blocked > 0 && `blocked: ${blocked}`]);
}

export function summaryText(summary: Summary): string {
  const flow = (count: number, perSecond: number): string => `${figure(count)} (${figure(perSecond)}/s)`;
  const rows: [name: string, value: string | false][] = [
    ["broker", escapeControls(summary.broker)],
    ["load", describePlan(summary.plan)],
    ["measured", `${figure(summary.measuredSeconds)} s${summary.interrupted ? ", interrupted" : ""}`],
    ["published", flow(summary.published, summary.publishedPerSecond)],
    ["confirmed", summary.plan.confirmStrategy !== "none" && flow(summary.confirmed, summary.confirmedPerSecond)],
    ["nacked", summary.nacked > 0 && figure(summary.nacked)],
    ["consumed", flow(summary.consumed, summary.consumedPerSecond)],
    ["foreign", summary.foreign > 0 && figure(summary.foreign)],
    ["delivery latency", percentilesText(summary.deliveryLatencyMs)],
    ["confirm latency", percentilesText(summary.confirmLatencyMs)],
    ["worst second", summary.worstSecond !== null && `${figure(summary.worstSecond)} of the mean`],
    ["fairness", summary.plan.producers > 1 && figure(summary.fairness)],
    ["blocked", `${figure(summary.blockedSeconds)} s`],
    ["pending", summary.pending > 0 && `${figure(summary.pending)}, still in a queue or on the way`],
    ["lost", summary.lost === null ? "not known" : figure(summary.lost)],
    ["repeated", figure(summary.repeated)],
  ];
  return rows.flatMap(([name, value]) => (value === false ? [] : name.padEnd(18) + value)).join("\n");
}

function percentilesText(percentiles: Percentiles | null): string | false {
  const named = Object.entries(percentiles ?? {}).map(([name, ms]) => `${name} ${figure(ms)} ms`);
  return named.length > 0 && named.join(", ");
}

function tableLine(label: string, cells: readonly string[]): string {
  const widths = COLUMNS.map((name) => Math.max(9, name.length + 2));
  return label.padStart(8) + cells.map((cell, column) => cell.padStart(widths[column] as number)).join("");
}
