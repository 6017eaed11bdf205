// Held deliveries are in test/broker/storage.test.ts.
import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { startBroker } from "../support/broker.ts";
import { consume, declare, drain, drainNumbers, numbered, publish, publishOne, range } from "../support/clients.ts";
import { startCluster } from "../support/cluster.ts";
import { bytesIn } from "../support/processes.ts";
import { eventually } from "../support/waiting.ts";

const SEGMENT_BYTES = 64 * 1024;
const SMALL_SEGMENTS = { "storage.segment_size": SEGMENT_BYTES };
/** Four segments of garbage are tolerated. */
const BOUND_BYTES = 8 * SEGMENT_BYTES;
const ROUNDS = range(1, 40);

async function withQueue(extraArguments) {
  const broker = await startBroker(SMALL_SEGMENTS);
  const channel = await broker.channel();
  await declare(channel, "q", "quorum", extraArguments);
  return { broker, channel };
}

const publishBulk = (channel, queue) => publish(channel, queue, range(1, 5), { bodyBytes: 10_000 });
const untilBounded = (broker) => eventually(() => expect(bytesIn(broker)).toBeLessThan(BOUND_BYTES));

async function afterRestart(broker, queue) {
  await broker.restart();
  return drainNumbers(await broker.channel(), queue);
}

test("an idle queue's old messages do not pin the log", async () => {
  const { broker, channel } = await withQueue();
  await declare(channel, "idle", "quorum");
  for (const round of ROUNDS) {
    if (round <= 20) await publish(channel, "idle", [round]);
    await publishBulk(channel, "q");
    await drain(channel, "q");
  }
  await untilBounded(broker);
  expect(await afterRestart(broker, "idle")).toEqual(range(1, 20));
});

test("an endless requeue loop does not fill the log", async () => {
  // Returns are logged on a timer, so a fast clock fills the segments with far fewer turns of the loops.
  const broker = await startBroker({ ...SMALL_SEGMENTS, heartbeat: 0, handshake_timeout: 600_000 }, { clockRate: 50 });
  const channel = await broker.channel();
  await declare(channel, "q", "quorum");
  const segmentsBegun = () => Math.max(...readdirSync(broker.dataDir).map((name) => Number.parseInt(name, 10) || 0));
  const loops = range(1, 20).map(async (loop) => {
    await declare(channel, `loop${loop}`, "quorum", { "x-delivery-limit": -1 });
    await publish(channel, `loop${loop}`, [loop]);
    const deliveries = await consume(channel, `loop${loop}`);
    for (let turn = 1; turn % 50 > 0 || segmentsBegun() <= 7; turn++)
      channel.nack((await deliveries.atLeast(turn)).at(-1));
  });
  await Promise.all(loops);
  await eventually(() => expect(bytesIn(broker)).toBeLessThan(5 * SEGMENT_BYTES));
  expect(await afterRestart(broker, "loop7")).toEqual([7]);
});

test("consumers that come and go leave nothing behind", async () => {
  const { broker, channel } = await withQueue({ "x-delivery-limit": -1 });
  const connection = await broker.connect();
  await publish(channel, "q", [0]);
  for (const _ of ROUNDS) {
    await publishBulk(channel, "q");
    const visitor = await connection.createChannel();
    const [, ...bulk] = await (await consume(visitor, "q")).atLeast(6);
    for (const message of bulk) visitor.ack(message);
    await visitor.close();
  }
  await untilBounded(broker);
  expect(await afterRestart(broker, "q")).toEqual([0]);
});

test("queues that come and go leave nothing behind", async () => {
  const { broker, channel } = await withQueue();
  for (const round of ROUNDS) {
    await declare(channel, `q${round}`, round % 2 ? "classic" : "quorum");
    await Promise.all([publish(channel, "q", [round]), publishBulk(channel, `q${round}`)]);
    await channel.deleteQueue(`q${round}`);
  }
  await untilBounded(broker);
  expect(await afterRestart(broker, "q")).toEqual(ROUNDS);
});

test("expired messages give their space back without a consumer", async () => {
  const { broker, channel } = await withQueue();
  for (const round of ROUNDS)
    await publishOne(channel, "q", numbered(round, 50_000), { persistent: true, expiration: 50 });
  await untilBounded(broker);
});

test("a follower that stays away pins nobody's log, and catches up", async () => {
  const [leader, follower, away] = (await startCluster(3, SMALL_SEGMENTS)).nodes;
  const channel = await leader.channel();
  await declare(channel, "q", "quorum");
  await away.stop();
  for (const _ of ROUNDS) {
    await publishBulk(channel, "q");
    await drain(channel, "q");
  }
  for (const node of [leader, follower]) await untilBounded(node);

  await away.start();
  await follower.stop();
  await publish(channel, "q", [1]);
  await untilBounded(away);
  expect(await drainNumbers(channel, "q")).toEqual([1]);
});
