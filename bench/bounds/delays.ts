import { setTimeout as sleep } from "node:timers/promises";
import type { Channel, ConsumeMessage } from "amqplib";
import { figure } from "../../src/cli/perf/report.ts";
import { withBrokers } from "./broker.ts";
import { MIB, type Outcome, type Scenario } from "./outcome.ts";
import { declare, fill, secondsOf } from "./traffic.ts";

const COUNT = 5_000_000;
const DUE_PER_MS = 5;
const WATCH_MS = 30_000;
/** From this long after the start of the fill, and for `BUSY_MS`, the queue's messages come due. */
const LEAD_MS = 65_000;
const BUSY_MS = 60_000;
/** What is due this soon after the consumer has come does not count, since it meets what came due before. */
const SETTLE_MS = 5000;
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
  mostMs: "Late at 5,000 a second: most, ms",
  stallMs: "Longest stall, ms",
} as const;

type Figures = Readonly<Record<keyof typeof LABELS, number>>;

export const deliveryTimes: Scenario = (scale) => outcomeOf(scale, false);
export const delayedExchange: Scenario = (scale) => outcomeOf(scale, true);

async function outcomeOf(scale: number, isExchange: boolean): Promise<Outcome> {
  const count = Math.ceil(COUNT * scale);
  const figures = await measure(count, isExchange);
  const misses = [
    Math.max(figures.fillMiB, figures.laterMiB) >= 300 && "it takes 300 MiB or more",
    figures.restartSeconds > 10 && "a restart takes more than 10 s",
    figures.p99Ms > 50 && "more than 1% are over 50 ms late",
    figures.leastMs < 0 && "a message is early",
  ].filter((miss) => miss !== false);
  const keys = Object.keys(LABELS) as (keyof typeof LABELS)[];
  return {
    head: [isExchange ? "In a delayed exchange" : "In a queue, by delivery time", figure(count)],
    rows: keys.map((key) => [LABELS[key], figure(figures[key])]),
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
    // So that loading the code does not count as a stall.
    await broker.read();
    const firstDueAtMs = Date.now() + Math.ceil(LEAD_MS * Math.max(0.2, count / COUNT));
    const valueAt = (index: number): number => {
      const rank = (index * SCATTER) % count;
      if (isExchange) return DAY_MS + rank;
      return firstDueAtMs + (rank < BUSY_MS * DUE_PER_MS ? Math.floor(rank / DUE_PER_MS) : rank);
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
    await broker.read();
    const path = isExchange ? "/queues/%2F/amq.delayed.later" : "/queues/%2F/q";
    const { messages: kept } = await broker.api<{ messages: number }>("GET", path);
    if (kept !== count) throw new Error(`${kept} of ${count} messages came back`);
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
      mostMs: lateMs.at(-1) as number,
      stallMs: Math.max(full.longestStallMs, later.longestStallMs),
    };
  });
}

/** A delay counts from its arrival, so its due time is known only for messages that are published at a steady pace. */
async function probe(channel: Channel, count: number): Promise<void> {
  await sleep(SETTLE_MS);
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
  const sinceMs = Date.now() + SETTLE_MS;
  let takenCount = 0;
  await channel.prefetch(2000);
  return new Promise((resolve, reject) => {
    const take = (message: ConsumeMessage | null): void => {
      if (!message || lateMs.length === count) return;
      const { headers = {} } = message.properties;
      const dueAtMs = headers.due ?? headers[TIME_HEADER];
      if (dueAtMs >= sinceMs) lateMs.push(Date.now() - dueAtMs);
      if (++takenCount % 100 === 0) channel.ack(message, true);
      if (lateMs.length === count) resolve(lateMs);
    };
    channel.consume("q", take).catch(reject);
  });
}
