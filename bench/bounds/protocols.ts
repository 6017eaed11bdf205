import { setTimeout as sleep } from "node:timers/promises";
import { figure } from "../../src/cli/perf/report.ts";
import { sum } from "../../src/primitives/sum.ts";
import { type Broker, withBrokers } from "./broker.ts";
import { startBystander } from "./bystander.ts";
import { SendingLink } from "./link.ts";
import { MIB, mebibytes, type Outcome } from "./outcome.ts";
import { declare, drain, fill, repeat } from "./traffic.ts";

const PUBLISHERS_PER_QUEUE = 5;
const BODY_BYTES = 1000;
/** The writes of 64 KiB that a publisher of AMQP 0-9-1 may have unconfirmed, which keeps its socket from running empty. */
const UNCONFIRMED_WRITES = 4;
const WARM_UP_MS = 5000;
const MEASURED_MS = 10_000;
const POLL_MS = 20;
const WAKING = { bodyBytes: 100_000, count: 32 } as const;
const MAX_MEMORY_MIB = 400;
/** Of the rate of either protocol's publishers, over that of the other's. */
const LEAST_SHARE = 0.7;
const WIDTH = 50;

/** How many of its messages are safe. */
type Progress = () => number;

export async function protocols(scale: number): Promise<Outcome> {
  const count = Math.ceil(1000 * scale);
  const rows: string[][] = [];
  const misses: string[] = [];
  const loads = [
    ["A storm in 0-9-1", BODY_BYTES, (broker: Broker) => storm(broker, count, () => false, misses)],
    ["A storm in 1.0", BODY_BYTES, (broker: Broker) => storm(broker, count, () => true, misses)],
    ["A storm in both", BODY_BYTES, (broker: Broker) => storm(broker, count, (index) => index % 2 === 0, misses)],
    ["Idle links wake", WAKING.bodyBytes, (broker: Broker) => wake(broker, count)],
  ] as const;
  for (const [name, bodyBytes, load] of loads) {
    await withBrokers(1, async (broker) => {
      const channel = await broker.channel();
      await repeat(queueCountFor(count), WIDTH, (index) => declare(channel, `q${index}`));
      const figures = await load(broker);
      const { peakResidentBytes } = await broker.read();
      rows.push([name, ...figures, mebibytes(peakResidentBytes)]);
      // A message that takes more than one read waits unfinished while the other connections have their turns.
      const mostBytes = MAX_MEMORY_MIB * MIB + count * bodyBytes;
      if (peakResidentBytes >= mostBytes) misses.push(`${name}: the node takes ${mebibytes(mostBytes)} MiB`);
    });
  }
  const head = ["", "0-9-1, messages/s", "1.0, messages/s", "Fairness", "Bystander's p99, ms", "Peak memory, MiB"];
  return { head, rows, misses };
}

function queueCountFor(publisherCount: number): number {
  return Math.ceil(publisherCount / PUBLISHERS_PER_QUEUE);
}

function queueOf(publisher: number): string {
  return `q${Math.floor(publisher / PUBLISHERS_PER_QUEUE)}`;
}

async function storm(
  broker: Broker,
  count: number,
  isLink: (index: number) => boolean,
  misses: string[],
): Promise<string[]> {
  const endless = { count: Number.POSITIVE_INFINITY, bodyBytes: BODY_BYTES, unconfirmedWrites: UNCONFIRMED_WRITES };
  const starts: (() => Progress)[] = [];
  await repeat(queueCountFor(count), WIDTH, async (index) => {
    void drain(await broker.client(), { ...endless, queue: `q${index}` });
  });
  await repeat(count, WIDTH, async (index) => {
    const queue = queueOf(index);
    const client = isLink(index) ? await SendingLink.open(broker.port, queue, BODY_BYTES) : await broker.client();
    starts[index] = (): Progress => {
      let confirmedCount = 0;
      if (client instanceof SendingLink) client.sendUpTo(endless.count);
      else void fill(client, { ...endless, queue, confirmed: (total) => (confirmedCount = total) });
      return () => (client instanceof SendingLink ? client.acceptedCount : confirmedCount);
    };
  });
  const p99During = await startBystander(broker.port);
  const publishers = starts.map((start) => start());
  await sleep(WARM_UP_MS);
  const before = publishers.map((progress) => progress());
  const p99Ms = await p99During(sleep(MEASURED_MS));
  const rates = publishers.map((progress, i) => (1000 * (progress() - (before[i] as number))) / MEASURED_MS);
  const [classic = 0, links = 0] = [false, true].map((kind) =>
    sum(rates.entries(), ([i, rate]) => (isLink(i) === kind ? rate : 0)),
  );
  if (classic > 0 && links > 0 && Math.min(classic, links) < LEAST_SHARE * Math.max(classic, links)) {
    misses.push("the protocols do not share fairly");
  }
  const fairness = (classic + links) ** 2 / (count * sum(rates, (rate) => rate ** 2));
  return [classic ? figure(classic) : "-", links ? figure(links) : "-", figure(fairness), figure(p99Ms)];
}

/** All links begin at the same moment, with messages that are far larger than usual. */
async function wake(broker: Broker, count: number): Promise<string[]> {
  const links: SendingLink[] = [];
  await repeat(count, WIDTH, async (index) =>
    links.push(await SendingLink.open(broker.port, queueOf(index), WAKING.bodyBytes)),
  );
  const p99During = await startBystander(broker.port);
  for (const link of links) link.sendUpTo(WAKING.count);
  const startMs = performance.now();
  const p99Ms = await p99During(untilAccepted(links));
  return ["-", figure((1000 * count * WAKING.count) / (performance.now() - startMs)), "-", figure(p99Ms)];
}

async function untilAccepted(links: readonly SendingLink[]): Promise<void> {
  while (links.some(({ acceptedCount }) => acceptedCount < WAKING.count)) await sleep(POLL_MS);
}
