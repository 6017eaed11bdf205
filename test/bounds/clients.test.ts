import { expect, test } from "vitest";
import { startBroker } from "../support/broker.ts";
import { consume, declare, drainNumbers, numbered, numberOf, publish, publishOne, range } from "../support/clients.ts";
import { memberNames, startCluster } from "../support/cluster.ts";
import { eventually, standstill } from "../support/waiting.ts";

test("a deeply nested CC header survives two dead-letterings and a requeue", async () => {
  const channel = await (await startBroker()).channel();
  const into = (queue) => ({ "x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue });
  await declare(channel, "first", "quorum", into("second"));
  await declare(channel, "second", "quorum", into("third"));
  await declare(channel, "third", "quorum");
  const nested = range(1, 98).reduce((inner) => [inner], "nowhere");
  await publishOne(channel, "first", numbered(1), { persistent: true, headers: { CC: nested } });
  for (const queue of ["first", "second"]) channel.reject((await (await consume(channel, queue)).atLeast(1))[0], false);
  const deliveries = await consume(channel, "third");
  channel.reject((await deliveries.atLeast(1))[0], true);

  const [, again] = await deliveries.atLeast(2);
  expect(numberOf(again)).toBe(1);
  expect(again.properties.headers["x-death"]).toMatchObject([
    { queue: "second", "routing-keys": ["second"] },
    { queue: "first", "routing-keys": ["first"] },
  ]);
});

/** The client holds the message of `held`, on a channel that waits for a queue without a leader. */
async function withWaitingChannel() {
  const { nodes } = await startCluster(3, {}, { clockRate: 3 });
  const [entry] = nodes;
  const channel = await entry.channel();
  await declare(channel, "q", "quorum", { "x-quorum-initial-group-size": 2 });
  await declare(channel, "held");
  await publish(channel, "held", [1]);
  const [, partnerName] = await memberNames(entry, "q");
  await nodes.find(({ name }) => name === partnerName).stop();
  await entry.untilMetric("weir_queues_without_leader", 1);
  const client = await entry.raw();
  await client.call("basic.get", { queue: "held" });
  client.send("basic.get", { queue: "q" });
  await client.call("channel.open", { channel: 2 });
  return { entry, channel, client };
}

test("a lost socket frees its deliveries, although its channel waits for a leader", async () => {
  const { channel, client } = await withWaitingChannel();
  client.socket.destroy();
  expect((await (await consume(channel, "held")).atLeast(1)).map(numberOf)).toEqual([1]);
});

test("a shutdown does not wait for a closing connection whose channel waits for a leader", async () => {
  const { entry, channel, client } = await withWaitingChannel();
  client.send("connection.close");
  await channel.checkQueue("held");
  await Promise.all([entry.stop(), client.ended]);
  expect(client.received("basic.get-empty")).toEqual([]);
});

test("a new channel for each message does not get past a stuck queue", async () => {
  const budgetBytes = 256 * 1024;
  const broker = await startBroker({ "flow.budget": budgetBytes });
  const channel = await broker.channel();
  await declare(channel, "q", "quorum");
  await channel.assertQueue("aside", { durable: false });
  const client = await broker.raw();
  broker.disk.hold();
  for (const number of range(2, 500)) {
    client.send("channel.open", { channel: number });
    client.publish("q", numbered(number, 10_000), { channel: number });
  }
  await eventually(async () => expect(await broker.metric("weir_budget_stuck_bytes")).toBeGreaterThan(0));
  const opened = await standstill(
    () => client.received("channel.open-ok").length,
    async () => {
      await publish(channel, "aside", range(1, 100), { bodyBytes: 10_000, persistent: false });
      await drainNumbers(channel, "aside");
    },
  );
  expect(opened * 10_000).toBeLessThan(3 * budgetBytes);

  broker.disk.release();
  await (await consume(channel, "q")).atLeast(499);
});
