import { expect, onTestFinished, test, vi } from "vitest";
import { consume, declare, drainNumbers, numberOf, publish, QUEUE_TYPES, range } from "../support/clients.ts";
import { leaderOf, memberNames, members, startCluster } from "../support/cluster.ts";
import { eventually } from "../support/waiting.ts";

const channelsOf = (nodes) => Promise.all(nodes.map((node) => node.channel()));

test.each(QUEUE_TYPES)("a %s queue is declared, filled and emptied through any nodes", async (type) => {
  const channels = await channelsOf((await startCluster()).nodes);
  for (const [i, publisher] of channels.entries()) {
    for (const [j, consumer] of channels.entries()) {
      const queue = `from ${i} to ${j}`;
      await declare(channels[0], queue, type);
      await channels[1].bindQueue(queue, "amq.direct", queue);
      for (const number of range(1, 20)) publisher.publish("amq.direct", queue, Buffer.from(String(number)));
      await publisher.waitForConfirms();
      expect(numberOf(await consumer.get(queue, { noAck: true }))).toBe(1);
      expect(await drainNumbers(consumer, queue)).toEqual(range(2, 20));
    }
  }
});

test.each([0, 100])(
  "what a channel of another node held goes on in order, beside %i other consumers",
  async (count) => {
    const [home, away] = await channelsOf((await startCluster()).nodes);
    for (const queue of ["q", "other"]) await declare(home, queue, "quorum");
    await publish(home, "q", range(1, 5));
    for (const _ of Array(count)) await consume(away, "other");
    await (await consume(away, "q")).atLeast(5);
    const next = await consume(home, "q");
    await away.close();
    expect((await next.atLeast(5)).map(numberOf)).toEqual(range(1, 5));
  },
);

test("a message larger than any packet's piece crosses the links whole", async () => {
  const [first, second, third] = await channelsOf((await startCluster()).nodes);
  await declare(first, "q", "quorum");
  const body = Buffer.alloc(3_000_000, "every byte counts");
  second.sendToQueue("q", body, { persistent: true });
  const [message] = await (await consume(third, "q")).atLeast(1);
  expect(message.content.equals(body)).toBe(true);
});

test("deleting a queue on one node cancels its consumer on another", async () => {
  const [first, second, third] = await channelsOf((await startCluster()).nodes);
  await declare(first, "q", "quorum");
  const deliveries = await consume(second, "q");
  await third.deleteQueue("q");
  expect(await deliveries.atLeast(1)).toEqual([null]);
  await expect(first.checkQueue("q")).rejects.toThrow("NOT_FOUND - no queue 'q'");
});

test("queues are led where they are declared, and their members are spread over five nodes", async () => {
  const { nodes } = await startCluster(5);
  const channel = await nodes[1].channel();
  for (const number of range(1, 4)) {
    await declare(channel, `q${number}`, "quorum");
    expect(await leaderOf(nodes[0], `q${number}`)).toBe("n2");
  }
  const { body } = await nodes[0].api("GET", "/cluster");
  expect(body.nodes.map((node) => node.queue_members)).toEqual([2, 4, 2, 2, 2]);

  await declare(channel, "wide", "quorum", { "x-quorum-initial-group-size": 9 });
  expect(await memberNames(nodes[0], "wide")).toEqual(["n1", "n2", "n3", "n4", "n5"]);
  const leaders = [];
  for (const number of range(1, 5)) {
    await declare(channel, `balanced${number}`, "quorum", { "x-queue-leader-locator": "balanced" });
    leaders.push(await leaderOf(nodes[0], `balanced${number}`));
  }
  expect(leaders.sort()).toEqual(["n1", "n2", "n3", "n4", "n5"]);
});

test("idle queues sleep on every node, and a message wakes only its own", async () => {
  const { nodes } = await startCluster();
  const channel = await nodes[0].channel();
  for (const number of range(1, 10)) await declare(channel, `q${number}`, "quorum");
  for (const node of nodes) await node.untilMetric("weir_raft_groups_awake", 0);

  for (const node of nodes) node.disk.hold();
  const confirmed = publish(channel, "q1", [1]);
  await nodes[0].untilMetric("weir_raft_groups_awake", 1);
  for (const node of nodes) node.disk.release();
  await confirmed;
  for (const node of nodes) await node.untilMetric("weir_raft_groups_awake", 0);
});

test("a classic queue whose home is down says so, and comes back with its messages", async () => {
  const [home, other] = (await startCluster()).nodes;
  await declare(await home.channel(), "q");
  const channel = await other.channel();
  await publish(channel, "q", range(1, 5));
  const deliveries = await consume(channel, "q");
  await deliveries.atLeast(5);

  await home.stop();
  expect((await deliveries.atLeast(6)).at(-1)).toBeNull();
  await expect(publish(channel, "q", [6])).rejects.toThrow("nacked");
  await expect(channel.checkQueue("q")).rejects.toThrow(
    "NOT_FOUND - home node 'n1' of durable queue 'q' in vhost '/' is down or inaccessible",
  );

  await home.start();
  expect(await eventually(async () => drainNumbers(await other.channel(), "q"))).toEqual(range(1, 5));
});

test("an auto-delete queue goes if its last consumer was cancelled while its home was out of reach", async () => {
  const [home, other] = (await startCluster()).nodes;
  await (await home.channel()).assertQueue("q", { durable: true, autoDelete: true });
  const deliveries = await consume(await other.channel(), "q");
  home.network.pull();
  expect(await deliveries.atLeast(1)).toEqual([null]);
  home.network.plugIn();
  await eventually(async () => expect((await other.api("GET", "/queues/%2F/q")).status).toBe(404));
});

test("an auto-delete queue stays if its consumer comes back with the link", async () => {
  const [home, other] = (await startCluster()).nodes;
  const channel = await home.channel();
  await channel.assertQueue("q", { durable: true, autoDelete: true });
  const consumer = await other.channel();
  const deliveries = await consume(consumer, "q");
  home.network.pull();
  home.network.plugIn();
  await publish(consumer, "q", [1]);
  expect((await deliveries.atLeast(1)).map(numberOf)).toEqual([1]);
  expect((await channel.checkQueue("q")).consumerCount).toBe(1);
});

test("a follower that missed more than the leader keeps gets a snapshot, with the bodies", async () => {
  const [leader, follower, absent] = (await startCluster()).nodes;
  const channel = await leader.channel();
  await declare(channel, "q", "quorum");
  const { last_index: lastSeen } = (await members(leader, "q")).find(({ node }) => node === "n3");
  await absent.stop();
  for (const number of range(1, 300)) await publish(channel, "q", [number], { bodyBytes: 10_000 });
  for (const _ of range(1, 260)) await channel.get("q", { noAck: true });
  await eventually(async () =>
    expect(await leader.metric("rabbitmq_raft_snapshot_index")).toBeGreaterThan(lastSeen + 5),
  );

  await absent.start();
  await eventually(async () => expect(await absent.metric("rabbitmq_raft_last_applied")).toBeGreaterThan(300));
  for (const { name } of [follower, leader]) {
    const shrunk = await absent.api("DELETE", "/queues/quorum/%2F/q/replicas/delete", { node: name });
    expect(shrunk).toEqual({ status: 204 });
  }
  await absent.restart();
  expect(await drainNumbers(await absent.channel(), "q")).toEqual(range(261, 300));
});

test("a TTL of 0 reaches a consumer on another node from the moment that it has subscribed", async () => {
  const { nodes } = await startCluster();
  const [home, away] = await channelsOf(nodes);
  await declare(home, "q", "classic", { "x-message-ttl": 0 });
  const release = nodes[1].network.delayAfter('"consume"');
  const deliveries = await consume(away, "q");
  await publish(home, "q", [1]);
  release();
  await publish(away, "q", [2]);
  expect((await deliveries.atLeast(1)).map(numberOf)[0]).toBe(1);
});

test("a TTL of 0 reaches a consumer whose room arrives together with the message", async () => {
  const { nodes } = await startCluster();
  const [home, away] = await channelsOf(nodes);
  await declare(home, "q", "classic", { "x-message-ttl": 0 });
  await away.prefetch(1);
  const deliveries = await consume(away, "q");
  await publish(home, "q", [1]);
  const [first] = await deliveries.atLeast(1);
  // A millisecond passes between any two looks at the clock.
  let nowMs = Date.now();
  const clock = vi.spyOn(Date, "now").mockImplementation(() => nowMs++);
  onTestFinished(() => clock.mockRestore());
  away.ack(first);
  await publish(away, "q", [2]);
  expect(await home.checkQueue("q")).toMatchObject({ messageCount: 0 });
  expect(await nodes[0].metric("rabbitmq_queue_messages_unacked")).toBe(1);
});
