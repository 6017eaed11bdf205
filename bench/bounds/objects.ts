import type { Channel } from "amqplib";
import { figure } from "../../src/cli/perf/report.ts";
import { type Broker, withBrokers } from "./broker.ts";
import { mebibytes, type Outcome } from "./outcome.ts";
import { declare, repeat, secondsOf } from "./traffic.ts";

const WIDTH = 50;
const STORM_WAVES = 10;
const STORM_WIDTH = 500;
/** Of the heap, from the middle of a storm to its end. */
const MOST_GROWTH = 1.2;

type Make = (broker: Broker, channel: Channel, index: number) => Promise<unknown>;

const KINDS: readonly [name: string, count: number, make: Make][] = [
  ["Idle connections, each with a channel", 10_000, (broker) => broker.client()],
  ["Classic queues", 10_000, (_, channel, index) => channel.assertQueue(`q${index}`)],
  ["Quorum queues", 10_000, (_, channel, index) => declare(channel, `q${index}`)],
  ["Topic bindings of one queue", 100_000, (_, channel, index) => channel.bindQueue("q", "amq.topic", `a.${index}.*`)],
];

export async function objects(scale: number): Promise<Outcome> {
  const rows: string[][] = [];
  for (const [name, most, make] of KINDS) {
    for (const count of [most / 4, most]) rows.push([name, ...(await measure(Math.ceil(count * scale), make))]);
  }
  const head = ["", "Count", "Time to make, s", "Resident memory added, MiB", "Heap, bytes each"];
  return { head, rows, misses: [] };
}

function measure(count: number, make: Make): Promise<string[]> {
  return withBrokers(1, async (broker) => {
    const channels = await Promise.all(Array.from({ length: WIDTH }, () => broker.channel()));
    await declare(channels[0] as Channel, "q");
    const before = await broker.read();
    const seconds = await secondsOf(() => repeat(count, WIDTH, (i) => make(broker, channels[i % WIDTH] as Channel, i)));
    const after = await broker.read();
    const heapBytes = (after.heapBytes - before.heapBytes) / count;
    return [figure(count), figure(seconds), mebibytes(after.residentBytes - before.residentBytes), figure(heapBytes)];
  });
}

export function reconnects(scale: number): Promise<Outcome> {
  const count = Math.ceil(2000 * scale);
  return withBrokers(1, async (broker) => {
    const [rows, heaps]: [string[][], number[]] = [[], []];
    for (let wave = 1; wave <= STORM_WAVES; wave++) {
      broker.resetClients();
      const seconds = await secondsOf(() => repeat(count, STORM_WIDTH, () => broker.client()));
      const { residentBytes, heapBytes } = await broker.read();
      heaps.push(heapBytes);
      rows.push([figure(wave * count), figure(count / seconds), mebibytes(residentBytes), mebibytes(heapBytes)]);
    }
    const grows = (heaps.at(-1) as number) > MOST_GROWTH * (heaps[STORM_WAVES / 2 - 1] as number);
    const head = ["Connections so far", "Connections/s", "Resident memory, MiB", "Heap, MiB"];
    return { head, rows, misses: grows ? ["the heap keeps growing in a storm of reconnects"] : [] };
  });
}
