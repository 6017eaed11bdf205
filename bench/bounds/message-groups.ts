import { setTimeout as sleep } from "node:timers/promises";
import { figure } from "../../src/cli/perf/report.ts";
import { withBrokers } from "./broker.ts";
import { MIB, type Outcome } from "./outcome.ts";
import { declare, drain, fill, secondsOf } from "./traffic.ts";

const GROUP_COUNT = 1_000_000;
const DEPTH = 10_000_000;
const MAX_MIB = 400;
const MAX_RESTART_SECONDS = 10;
const HEADER = "tenant";

const LABELS = {
  fillRate: "Fill, messages/s",
  fillMiB: "Peak memory of the fill, MiB",
  restartSeconds: "From a start after SIGKILL until all groups have their turns, s",
  drainRate: "Drain, messages/s",
  laterMiB: "Peak memory after the restart, MiB",
  stallMs: "Longest stall, ms",
} as const;

type GroupFigures = Readonly<Record<keyof typeof LABELS, number>>;

export async function messageGroups(scale: number): Promise<Outcome> {
  const [groupCount, depth] = [Math.ceil(GROUP_COUNT * scale), Math.ceil(DEPTH * scale)];
  const cases = {
    [`${figure(groupCount)} groups`]: await measure(groupCount, groupCount, (index) => index),
    [`A group ${figure(depth)} deep`]: await measure(depth + 1, 2, (index) => Number(index === depth)),
  };
  const misses = Object.entries(cases).flatMap(([name, { fillMiB, laterMiB, restartSeconds }]) =>
    [
      Math.max(fillMiB, laterMiB) >= MAX_MIB && `takes ${MAX_MIB} MiB or more`,
      restartSeconds > MAX_RESTART_SECONDS && `restarts in more than ${MAX_RESTART_SECONDS} s`,
    ].flatMap((miss) => (miss ? [`${name}: ${miss}`] : [])),
  );
  const keys = Object.keys(LABELS) as (keyof typeof LABELS)[];
  return {
    head: ["", ...Object.keys(cases)],
    rows: keys.map((key) => [LABELS[key], ...Object.values(cases).map((figures) => figure(figures[key]))]),
    misses,
  };
}

function measure(count: number, groupCount: number, groupAt: (index: number) => number): Promise<GroupFigures> {
  return withBrokers(1, async (broker) => {
    await declare(await broker.channel(), "q", { "x-group-header": HEADER });
    const load = { queue: "q", count, bodyBytes: 100, header: { name: HEADER, valueAt: groupAt } };
    // So that loading the code does not count as a stall.
    await broker.read();
    const fillSeconds = await secondsOf(async () => fill(await broker.client(), load));
    const full = await broker.read();
    await broker.kill();
    const restartSeconds = await secondsOf(async () => {
      await broker.start();
      await (await broker.channel()).checkQueue("q");
      for (let known = 0; known < groupCount; await sleep(100)) {
        const row = await broker.api<{ message_groups?: { count: number } }>("GET", "/queues/%2F/q");
        known = row.message_groups?.count ?? 0;
      }
    });
    await broker.read();
    const drainSeconds = await secondsOf(async () => drain(await broker.client(), load));
    const later = await broker.read();
    return {
      fillRate: count / fillSeconds,
      fillMiB: full.peakResidentBytes / MIB,
      restartSeconds,
      drainRate: count / drainSeconds,
      laterMiB: later.peakResidentBytes / MIB,
      stallMs: Math.max(full.longestStallMs, later.longestStallMs),
    };
  });
}
