import { once } from "node:events";
import { expect, test } from "vitest";
import {
  consume,
  declare,
  drainNumbers,
  numberOf,
  openChannel,
  publish,
  range,
  readyCount,
} from "../support/clients.ts";
import { memberNames, startCluster } from "../support/cluster.ts";
import { Flood } from "../support/flood.ts";
import { methodFrame } from "../support/frames.ts";
import { eventually, standstill } from "../support/waiting.ts";

const QUEUE_LABEL = "queue 'q' in vhost '/'";
/** With the default, the budget would stop the senders of a stuck queue before the gate under test does. */
const AMPLE_BUDGET = { "flow.budget": "1GiB" };

/** Floods `q` through the node until the gate holds and TCP pushes back. Returns a check for when all moves again. */
async function floodUntilHeld(node, gate, otherWork) {
  const client = await node.raw();
  const flood = new Flood(client, "q");
  const hold = { name: client.name, gate, account: QUEUE_LABEL };
  await eventually(async () => expect((await node.metrics()).holds("connection")).toEqual([hold]));
  const sent = await flood.stopWhenPushedBack(otherWork);
  return async () => {
    await client.call("queue.declare", { queue: "q", passive: true });
    expect(await drainNumbers(await node.channel(), "q")).toEqual(range(1, sent));
  };
}

/** A round trip through a queue of the node's own. */
async function bystanderOn(node, type) {
  const channel = await node.channel();
  await declare(channel, "aside", type, type === "quorum" ? { "x-quorum-initial-group-size": 1 } : {});
  return async () => {
    await publish(channel, "aside", [1]);
    expect(numberOf(await channel.get("aside", { noAck: true }))).toBe(1);
  };
}

test.each([
  ["credit", "classic"],
  ["soft_limit", "quorum"],
])("%s reaches a publisher on a node that does not lead its %s queue", async (gate, type) => {
  const [leader, follower, entry] = (await startCluster(3, AMPLE_BUDGET)).nodes;
  await declare(await leader.channel(), "q", type);
  const bystanderWorks = await bystanderOn(entry, type);
  for (const node of [leader, follower]) node.disk.hold();
  const expectAllInOrder = await floodUntilHeld(entry, gate, bystanderWorks);
  for (const node of [leader, follower]) node.disk.release();
  await expectAllInOrder();
});

test("one slow follower slows nobody", async () => {
  const [leader, , slow] = (await startCluster()).nodes;
  const channel = await leader.channel();
  await declare(channel, "q", "quorum");
  slow.disk.hold();
  await publish(channel, "q", range(1, 1000), { bodyBytes: 10_000 });
  expect(await drainNumbers(channel, "q")).toEqual(range(1, 1000));
  slow.disk.release();
});

test("a queue without a majority stops its own publishers and no others", async () => {
  const { nodes } = await startCluster(3, AMPLE_BUDGET);
  const [entry] = nodes;
  await declare(await entry.channel(), "q", "quorum", { "x-quorum-initial-group-size": 2 });
  const [, partnerName] = await memberNames(entry, "q");
  const partner = nodes.find(({ name }) => name === partnerName);
  const bystanderWorks = await bystanderOn(entry, "quorum");
  await partner.stop();
  const expectAllInOrder = await floodUntilHeld(entry, "soft_limit", bystanderWorks);
  await partner.start();
  await expectAllInOrder();
});

test("a message that a channel's shared prefetch keeps out goes to an idle consumer, unflagged", async () => {
  const [leader, other] = (await startCluster()).nodes;
  const [publisher, idle, busy] = [await leader.channel(), await leader.channel(), await other.channel()];
  for (const queue of ["a", "b"]) await declare(publisher, queue, "quorum");
  await busy.prefetch(1, true);
  const taken = [await consume(busy, "a"), await consume(busy, "b")];
  // After this round trip both leaders know that the channel has room for one.
  await busy.checkQueue("b");
  await publish(publisher, "a", [1]);
  await taken[0].atLeast(1);
  await publish(publisher, "b", [2]);
  await eventually(async () => expect(await readyCount(publisher, "b")).toBe(0));

  const handedOn = await consume(idle, "b");
  await eventually(() => expect(handedOn.items.map(numberOf)).toEqual([2]));
  expect(handedOn.items[0].fields.redelivered).toBe(false);
  idle.nack(handedOn.items[0]);
  expect((await handedOn.atLeast(2))[1].fields.redelivered).toBe(true);
  await idle.cancel(handedOn.consumerTag);
  busy.ackAll();
  await publish(publisher, "b", [3]);
  expect((await taken[1].atLeast(1)).map(numberOf)).toEqual([3]);
});

test("stalled consumers on another node take little out of their queues, and get all when they read again", async () => {
  const [leader, other] = (await startCluster()).nodes;
  const channel = await leader.channel();
  const queues = range(1, 40).map((number) => `q${number}`);
  const client = await other.raw();
  for (const queue of queues) {
    await declare(channel, queue);
    await publish(channel, queue, range(1, 50), { bodyBytes: 20_000, persistent: false });
  }
  client.socket.pause();
  // All in one turn, so that each is allowed its window before the outbox is full.
  client.write(...queues.map((_, i) => methodFrame(i + 2, "channel.open", {})));
  client.write(...queues.map((queue, i) => methodFrame(i + 2, "basic.consume", { queue })));
  await leader.untilMetric("rabbitmq_consumers", queues.length);
  const waitingAtNode = async () =>
    (await leader.metric("rabbitmq_queue_messages_unacked")) -
    (await other.metric("rabbitmq_global_messages_delivered_total", {
      protocol: "amqp091",
      queue_type: "rabbit_classic_queue",
    }));
  const otherWork = await bystanderOn(other, "quorum");
  expect((await standstill(waitingAtNode, otherWork)) * 20_000).toBeLessThan(queues.length * 400_000);

  client.socket.resume();
  await client.inbox.until(() => client.received("basic.deliver").length === queues.length * 50);
});

const ALARMS = {
  memory: (node, isRaised) => (node.memory.usedBytes = isRaised ? 900_000_000 : 0),
  disk: (node, isRaised) => (node.disk.freeBytes = isRaised ? 1000 : 2 ** 40),
};

test.each(Object.keys(ALARMS))(
  "one node's %s alarm blocks publishers everywhere, and no consumer",
  async (resource) => {
    const [first, second, short] = (await startCluster()).nodes;
    const connection = await first.connect();
    const channel = await openChannel(connection);
    await declare(channel, "q", "quorum");
    await publish(channel, "q", [1]);

    ALARMS[resource](short, true);
    await first.logged({ level: "warn", resource, peer: "n3" });
    expect((await first.api("GET", "/cluster")).body.nodes.map(({ alarms }) => alarms)).toEqual([[], [], [resource]]);
    const confirmed = publish(channel, "q", [2]);
    expect(await once(connection, "blocked")).toEqual([`low on ${resource}`]);
    const deliveries = await consume(await second.channel(), "q");
    expect((await deliveries.atLeast(1)).map(numberOf)).toEqual([1]);

    ALARMS[resource](short, false);
    await Promise.all([once(connection, "unblocked"), confirmed, deliveries.atLeast(2)]);
  },
);

test("a peer's alarm ends with its link", async () => {
  const [first, , short] = (await startCluster()).nodes;
  const connection = await first.connect();
  const channel = await openChannel(connection);
  await declare(channel, "q");
  ALARMS.memory(short, true);
  await first.logged({ level: "warn", resource: "memory", peer: "n3" });
  const confirmed = publish(channel, "q", [1]);
  await once(connection, "blocked");
  short.network.pull();
  await confirmed;
  expect(await drainNumbers(channel, "q")).toEqual([1]);
});
