import { setTimeout as delay } from "node:timers/promises";
import { figure } from "../../src/cli/perf/report.ts";
import { type Broker, withBrokers } from "./broker.ts";
import { MIB, mebibytes, type Outcome } from "./outcome.ts";
import { declare, drain, fill, type Load, repeat } from "./traffic.ts";

const LIMIT_BYTES = 512 * MIB;
const SETTLE_MS = 10_000;
const BODY_BYTES = 10_000;
const ROUND: Load = { queue: "q", count: 1000, bodyBytes: BODY_BYTES };

interface Case {
  readonly name: string;
  readonly rounds: number;
  readonly nodes?: number;
  /** Returns what to do in each round. The quorum queues `q` and `aside` exist. */
  prepare(broker: Broker, ...others: Broker[]): Promise<(round: number) => Promise<unknown>>;
}

const CASES: readonly Case[] = [
  {
    name: "One delivery held",
    rounds: 200,
    async prepare(broker) {
      await addOne(broker, "q");
      await (await broker.channel()).get("q");
      return () => pass(broker);
    },
  },
  {
    name: "An idle queue that gets one message a round",
    rounds: 100,
    prepare: async (broker) => () => Promise.all([addOne(broker, "aside"), pass(broker)]),
  },
  {
    name: "An endless requeue loop in another queue",
    rounds: 100,
    async prepare(broker) {
      const channel = await broker.channel();
      await declare(channel, "loop", { "x-delivery-limit": -1 });
      await addOne(broker, "loop");
      await channel.consume("loop", (message) => message && channel.nack(message));
      return () => pass(broker);
    },
  },
  {
    name: "Consumers that leave with deliveries unacknowledged",
    rounds: 100,
    prepare: async (broker) => async () => {
      await fill(await broker.client(), ROUND);
      await repeat(4, 1, async () => drain(await broker.client(), { ...ROUND, count: ROUND.count / 4 }));
    },
  },
  {
    name: "Queues that are declared, filled and deleted",
    rounds: 100,
    async prepare(broker) {
      const channel = await broker.channel();
      return async (round) => {
        const queue = `q${round}`;
        await declare(channel, queue);
        await fill(await broker.client(), { ...ROUND, queue });
        await channel.deleteQueue(queue);
      };
    },
  },
  {
    name: "Messages that expire after 100 ms",
    rounds: 100,
    async prepare(broker) {
      await declare(await broker.channel(), "brief", { "x-message-ttl": 100 });
      return async () => fill(await broker.client(), { ...ROUND, queue: "brief" });
    },
  },
  {
    name: "The leader, with one of two followers away",
    rounds: 100,
    nodes: 3,
    async prepare(broker, follower) {
      await follower.kill();
      return () => pass(broker);
    },
  },
];

export async function disk(scale: number): Promise<Outcome> {
  const [rows, misses]: [string[][], string[]] = [[], []];
  for (const { name, rounds: fullRounds, nodes = 1, prepare } of CASES) {
    await withBrokers(nodes, async (broker, ...others) => {
      const channel = await broker.channel();
      for (const queue of ["q", "aside"]) await declare(channel, queue);
      const step = await prepare(broker, ...others);
      const rounds = Math.ceil(fullRounds * scale);
      let peakBytes = 0;
      await repeat(rounds, 1, async (round) => {
        await step(round);
        peakBytes = Math.max(peakBytes, broker.directoryBytes);
      });
      const deadlineMs = performance.now() + SETTLE_MS;
      while (broker.directoryBytes >= LIMIT_BYTES && performance.now() < deadlineMs) await delay(100);
      const endBytes = broker.directoryBytes;
      if (endBytes >= LIMIT_BYTES) misses.push(`${name}: the directory stays at ${mebibytes(endBytes)} MiB`);
      rows.push([name, figure((rounds * ROUND.count * BODY_BYTES) / 1e9), mebibytes(peakBytes), mebibytes(endBytes)]);
    });
  }
  return { head: ["Case", "Passed, GB", "Largest after a round, MiB", "At the end, MiB"], rows, misses };
}

async function addOne(broker: Broker, queue: string): Promise<void> {
  await fill(await broker.client(), { queue, count: 1, bodyBytes: 100 });
}

async function pass(broker: Broker): Promise<void> {
  await Promise.all([fill(await broker.client(), ROUND), drain(await broker.client(), ROUND)]);
}
