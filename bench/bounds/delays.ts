import { setTimeout as sleep } from "node:timers/promises";
import type { Channel, ConsumeMessage } from "amqplib";
import { figure } from "../../src/cli/perf/report.ts";
import { withBrokers } from "./broker.ts";
import { MIB, type Outcome } from "./outcome.ts";
import { declare, fill, secondsOf } from "./traffic.ts";

const COUNT = 5_000_000;
const DUE_PER_MS = 5;
const WATCH_MS = 12_000;
/** The fill and the restart must fit into this, since the first messages are then due. */
const LEAD_MS = 50_000;
const DAY_MS = 86_400_000;
const PROBE_DELAY_MS = 1000;
/** A prime. Multiplying by it scatters the times over the order of publishing. */
const SCATTER = 2_750_159;
const TIME_HEADER = "x-opt-delivery-time";

const LABELS = {
  fillRate: "Fill, messages/s",
  fillMiB: "Peak memory of the fill, MiB",
  restartSeconds: "Restart after SIGKILL, s",
  laterMiB: "Peak memory after the restart, MiB",
  medianMs: "Late at 5,000 a second: median, ms",
  p99Ms: "Late at 5,000 a second: 99%, ms",
  leastMs: "Late at 5,000 a second: least, ms",
  stallMs: "Longest stall, ms",
} as const;

type Figures = Readonly<Record<keyof typeof LABELS, number>>;

export async function delays(scale: number): Promise<Outcome> {
  const count = Math.ceil(COUNT * scale);
  const cases = { "Delivery time": await measure(count, false), "Delayed exchange": await measure(count, true) };
  const misses = Object.entries(cases).flatMap(([name, { fillMiB, laterMiB, restartSeconds, p99Ms, leastMs }]) =>
    [
      Math.max(fillMiB, laterMiB) >= 300 && "takes 300 MiB or more",
      restartSeconds > 10 && "restarts in more than 10 s",
      p99Ms > 50 && "more than 1% are over 50 ms late",
      leastMs < 0 && "a message is early",
    ].flatMap((miss) => (miss ? [`${name}: ${miss}`] : [])),
  );
  const keys = Object.keys(LABELS) as (keyof typeof LABELS)[];
  return {
    head: [`${figure(count)} waiting`, ...Object.keys(cases)],
    rows: keys.map((key) => [LABELS[key], ...Object.values(cases).map((figures) => figure(figures[key]))]),
    misses,
  };
}

function measure(count: number, isExchange: boolean): Promise<Figures> {
  const watchedCount = Math.min(count, DUE_PER_MS * WATCH_MS);
  return withBrokers(1, async (broker) => {
    const setUp = await broker.channel();
    await declare(setUp, "q");
    await setUp.assertExchange("later", "x-delayed-message", { arguments: { "x-delayed-type": "fanout" } });
    await setUp.bindQueue("q", "later", "");
    const firstDueAtMs = Date.now() + Math.ceil(LEAD_MS * Math.max(0.2, count / COUNT));
    const valueAt = (index: number): number => {
      const rank = (index * SCATTER) % count;
      if (isExchange) return DAY_MS + rank;
      return firstDueAtMs + (rank < watchedCount ? Math.floor(rank / DUE_PER_MS) : rank);
    };
    const header = { name: isExchange ? "x-delay" : TIME_HEADER, valueAt };
    const load = { exchange: isExchange ? "later" : "", queue: "q", count, bodyBytes: 100, header };
    const fillSeconds = await secondsOf(async () => fill(await broker.client(), load));
    const full = await broker.read();
    await broker.kill();
    const restartSeconds = await secondsOf(async () => {
      await broker.start();
      await (await broker.channel()).checkQueue(isExchange ? "amq.delayed.later" : "q");
    });
    const path = isExchange ? "/exchanges/%2F/later" : "/queues/%2F/q";
    const { messages_delayed: waiting } = await broker.api<{ messages_delayed: number }>("GET", path);
    if (waiting !== count) throw new Error(`${waiting} of ${count} messages wait after the restart`);
    const watching = lateness(await broker.channel(), watchedCount);
    if (isExchange) await probe(await broker.channel(), watchedCount);
    const lateMs = (await watching).sort((a, b) => a - b);
    const later = await broker.read();
    const at = (share: number): number => lateMs[Math.floor(share * lateMs.length)] as number;
    return {
      fillRate: count / fillSeconds,
      fillMiB: full.peakResidentBytes / MIB,
      restartSeconds,
      laterMiB: later.peakResidentBytes / MIB,
      medianMs: at(0.5),
      p99Ms: at(0.99),
      leastMs: at(0),
      stallMs: Math.max(full.longestStallMs, later.longestStallMs),
    };
  });
}

/** A delay counts from its arrival, so its due time is known only for messages that are published at a steady pace. */
async function probe(channel: Channel, count: number): Promise<void> {
  await sleep(5000);
  const [startMs, body] = [Date.now(), Buffer.alloc(100)];
  for (let sent = 0; sent < count; await sleep(1)) {
    for (; sent < Math.min(count, (Date.now() - startMs) * DUE_PER_MS); sent++) {
      channel.publish("later", "", body, { headers: { "x-delay": PROBE_DELAY_MS, due: Date.now() + PROBE_DELAY_MS } });
    }
  }
}

/** Resolves to how late each of the next `count` messages reaches a consumer. */
async function lateness(channel: Channel, count: number): Promise<number[]> {
  const lateMs: number[] = [];
  await channel.prefetch(2000);
  return new Promise((resolve, reject) => {
    const take = (message: ConsumeMessage | null): void => {
      if (!message || lateMs.length === count) return;
      const { headers = {} } = message.properties;
      if (lateMs.push(Date.now() - (headers.due ?? headers[TIME_HEADER])) % 100 === 0) channel.ack(message, true);
      if (lateMs.length === count) resolve(lateMs);
    };
    channel.consume("q", take).catch(reject);
  });
}
