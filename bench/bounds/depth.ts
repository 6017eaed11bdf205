import { figure } from "../../src/cli/perf/report.ts";
import { withBrokers } from "./broker.ts";
import { MIB, mebibytes, type Outcome } from "./outcome.ts";
import { declare, drain, fill, secondsOf } from "./traffic.ts";

const MEMORY_LIMIT_BYTES = 400 * MIB;
const LEAST_RATE_SHARE = 0.8;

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

function sideBySide(backlogs: readonly Backlog[]): Omit<Outcome, "misses"> {
  const keys = Object.keys(LABELS) as (keyof typeof LABELS)[];
  return {
    head: ["Messages", ...backlogs.map(({ count }) => figure(count))],
    rows: keys.map((key) => [LABELS[key], ...backlogs.map((backlog) => figure(backlog[key]))]),
  };
}

function measure(size: number): Promise<Backlog> {
  const count = Math.ceil(size);
  const load = { queue: "q", count, bodyBytes: 100 };
  return withBrokers(1, async (broker) => {
    await declare(await broker.channel(), "q");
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
