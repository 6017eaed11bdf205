import { setTimeout as sleep } from "node:timers/promises";
import { figure } from "../../src/cli/perf/report.ts";
import { type Broker, withBrokers } from "./broker.ts";
import { MIB, mebibytes, type Outcome } from "./outcome.ts";
import { declare, drain, fill, secondsOf } from "./traffic.ts";

const MEMORY_LIMIT_BYTES = 400 * MIB;
const LEAST_RATE_SHARE = 0.8;
const SINGLES_MEMORY_LIMIT_BYTES = 300 * MIB;
const MAX_RESTART_SECONDS = 3;
const MAX_STALL_MS = 100;
const POLL_MS = 200;

const LABELS = {
  fillRate: "Fill, messages/s",
  fillMiB: "Peak memory of the fill, MiB",
  heapBytes: "Heap, bytes a message",
  diskBytes: "Disk, bytes a message",
  restartSeconds: "Restart after SIGKILL, s",
  restartMiB: "Peak memory of the restart, MiB",
  drainRate: "Drain, messages/s",
  drainMiB: "Peak memory of restart and drain, MiB",
  stallMs: "Longest stall in the fill or the drain, ms",
} as const;

type Backlog = Readonly<Record<keyof typeof LABELS | "count", number>>;

export async function deep(scale: number): Promise<Outcome> {
  const [small, large] = [await measure(2e6 * scale), await measure(20e6 * scale)];
  const slower = (["fillRate", "drainRate"] as const).filter((rate) => large[rate] < LEAST_RATE_SHARE * small[rate]);
  const misses = slower.map((rate) => `${LABELS[rate]}: falls by more than a fifth`);
  if (Math.max(large.fillMiB, large.drainMiB) * MIB >= MEMORY_LIMIT_BYTES) {
    misses.push(`a deep queue takes more than ${mebibytes(MEMORY_LIMIT_BYTES)} MiB`);
  }
  return { ...sideBySide([small, large]), misses };
}

export async function unbatched(scale: number): Promise<Outcome> {
  const backlog = await measure(20e6 * scale, true);
  const misses: string[] = [];
  if (Math.max(backlog.fillMiB, backlog.drainMiB) * MIB >= SINGLES_MEMORY_LIMIT_BYTES) {
    misses.push(`it takes more than ${mebibytes(SINGLES_MEMORY_LIMIT_BYTES)} MiB`);
  }
  if (backlog.restartSeconds > MAX_RESTART_SECONDS) misses.push(`a restart takes over ${MAX_RESTART_SECONDS} s`);
  if (backlog.stallMs >= MAX_STALL_MS) misses.push(`the node stalls for ${MAX_STALL_MS} ms`);
  return { ...sideBySide([backlog]), misses };
}

interface Member {
  readonly role: string;
  readonly term?: number;
  readonly commitIndex?: number;
}

/** The same queue on three nodes, one of which is then replaced by a blank one. */
export function replicated(scale: number): Promise<Outcome> {
  const load = { queue: "q", count: Math.ceil(20e6 * scale), bodyBytes: 100 };
  return withBrokers(3, async (leader, ...followers) => {
    const replaced = followers.at(-1) as Broker;
    const members = (): Promise<Member[]> => leader.api("GET", "/queues/quorum/%2F/q/status");
    await declare(await leader.channel(), "q");
    await leader.unbatch();
    const fillSeconds = await secondsOf(async () => fill(await leader.client(), load));
    const filled = await Promise.all([leader, ...followers].map((node) => node.read()));
    await replaced.kill();
    replaced.wipe();
    const catchUpSeconds = await secondsOf(async () => {
      const started = replaced.start();
      await sleep(5 * POLL_MS);
      await Promise.all([started, leader.api("POST", "/cluster/nodes/n2/replace", {})]);
      while ((await members()).filter(({ role }) => role === "follower").length < 2) await sleep(POLL_MS);
    });
    const readings = [...filled, ...(await Promise.all([leader, ...followers].map((node) => node.read())))];
    const elections = Math.max(...(await members()).map(({ term = 0 }) => term)) - 1;
    const peakBytes = Math.max(...readings.map(({ peakResidentBytes }) => peakResidentBytes));
    const rows = Object.entries({
      "Fill, messages/s": load.count / fillSeconds,
      "A blank member catches up, s": catchUpSeconds,
      "Its directory over the leader's": replaced.directoryBytes / leader.directoryBytes,
      "Peak memory of any node, MiB": peakBytes / MIB,
      "Longest stall of any node, ms": Math.max(...readings.map(({ longestStallMs }) => longestStallMs)),
      "Elections after the first": elections,
    });
    return {
      head: ["Messages", figure(load.count)],
      rows: rows.map(([label, value]) => [label, figure(value)]),
      misses: elections > 0 ? ["the queue has had an election"] : [],
    };
  });
}

function sideBySide(backlogs: readonly Backlog[]): Omit<Outcome, "misses"> {
  const keys = Object.keys(LABELS) as (keyof typeof LABELS)[];
  return {
    head: ["Messages", ...backlogs.map(({ count }) => figure(count))],
    rows: keys.map((key) => [LABELS[key], ...backlogs.map((backlog) => figure(backlog[key]))]),
  };
}

function measure(size: number, isUnbatched: boolean = false): Promise<Backlog> {
  const count = Math.ceil(size);
  const load = { queue: "q", count, bodyBytes: 100 };
  return withBrokers(1, async (broker) => {
    await declare(await broker.channel(), "q");
    if (isUnbatched) await broker.unbatch();
    const empty = await broker.read();
    const fillSeconds = await secondsOf(async () => fill(await broker.client(), load));
    const full = await broker.read();
    const { directoryBytes } = broker;
    await broker.kill();
    const restartSeconds = await secondsOf(async () => {
      await broker.start();
      const { messageCount } = await (await broker.channel()).checkQueue("q");
      if (messageCount !== count) throw new Error(`${messageCount} of ${count} messages came back`);
    });
    const restarted = await broker.read();
    const drainSeconds = await secondsOf(async () => drain(await broker.client(), load));
    const drained = await broker.read();
    return {
      count,
      fillRate: count / fillSeconds,
      fillMiB: full.peakResidentBytes / MIB,
      heapBytes: (full.heapBytes - empty.heapBytes) / count,
      diskBytes: directoryBytes / count,
      restartSeconds,
      restartMiB: restarted.peakResidentBytes / MIB,
      drainRate: count / drainSeconds,
      drainMiB: drained.peakResidentBytes / MIB,
      stallMs: Math.max(full.longestStallMs, drained.longestStallMs),
    };
  });
}
