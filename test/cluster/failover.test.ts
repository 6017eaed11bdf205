import { once } from "node:events";
import { expect, test } from "vitest";
import { consume, declare, drain, drainNumbers, numberOf, publish, range, readyCount } from "../support/clients.ts";
import { Cluster, CUT_OFF, leaderOf, startCluster, untilLinked } from "../support/cluster.ts";
import { eventually } from "../support/waiting.ts";

const LOSSES = { "loses its links": (node) => node.network.pull(), stops: (node) => node.stop() };

test.each(Object.keys(LOSSES))("a leader that %s is only a pause for clients elsewhere", async (loss) => {
  const [leader, second, third] = (await startCluster()).nodes;
  await declare(await leader.channel(), "q", "quorum");
  const [publisher, holder, consumer] = [await second.channel(), await third.channel(), await second.channel()];
  await publish(publisher, "q", range(1, 5));
  await holder.prefetch(5);
  const held = await consume(holder, "q");
  await held.atLeast(5);
  const taken = await consume(consumer, "q");
  await publish(publisher, "q", range(6, 100));

  // The followers have these and the leader never hears so, which leaves them to be sent twice.
  for (const node of [second, third]) node.disk.hold();
  const inFlight = publish(publisher, "q", range(101, 200));
  await Promise.all([second.disk.holding(), third.disk.holding()]);
  const lost = LOSSES[loss](leader);
  for (const node of [second, third]) node.disk.release();
  await Promise.all([lost, inFlight, publish(publisher, "q", range(201, 300))]);

  expect((await taken.atLeast(295)).map(numberOf)).toEqual(range(6, 300));
  expect(await leaderOf(second, "q")).not.toBe("n1");
  holder.ackAll();
  consumer.ackAll();
  await Promise.all([holder.close(), consumer.close()]);
  expect(held.items.map(numberOf)).toEqual(range(1, 5));
  expect(taken.items).toHaveLength(295);
  expect(await readyCount(publisher, "q")).toBe(0);
});

test("a node that stays cut off sends its clients away, and what they held is redelivered", async () => {
  const [first, second, lonely] = (await startCluster(3, {}, { clockRate: 4 })).nodes;
  const channel = await first.channel();
  await declare(channel, "q", "quorum");
  await publish(channel, "q", range(1, 3));
  const connection = await lonely.connect();
  await (await consume(await connection.createChannel(), "q")).atLeast(3);
  const closed = once(connection, "close");

  lonely.network.pull();
  expect((await closed)[0].message).toContain("CONNECTION_FORCED - this node is cut off");
  await lonely.logged({ msg: CUT_OFF });
  expect((await lonely.api("GET", "/health/checks/ready-to-serve-clients")).status).toBe(503);
  expect((await lonely.api("GET", "/cluster")).body).toMatchObject({ node: "n3", has_majority: false });
  const again = await (await consume(await second.channel(), "q")).atLeast(3);
  expect(again.map((message) => [numberOf(message), message.fields.redelivered])).toEqual(
    range(1, 3).map((n) => [n, true]),
  );

  lonely.network.plugIn();
  await publish(await eventually(() => lonely.channel()), "q", [4]);
});

test("a node that slept while its exclusive queues were deleted closes their connections, and no others", async () => {
  const names = ["n1", "n2", "n3"];
  const cluster = new Cluster();
  // Its own clock is slow, so like a frozen node it never finds that it was cut off for long.
  const nodes = names.map((name) => cluster.node(name, names, {}, { clockRate: name === "n3" ? 1 : 4 }));
  await Promise.all(nodes.map((node) => node.start()));
  await untilLinked(nodes);
  const [first, , sleeper] = nodes;
  const [owner, bystander] = [await sleeper.raw(), await sleeper.raw()];
  await owner.call("queue.declare", { queue: "mine", exclusive: true });
  await bystander.call("queue.declare", { queue: "brief", exclusive: true });
  await bystander.call("queue.delete", { queue: "brief" });

  sleeper.network.pull();
  await eventually(async () => expect((await first.api("GET", "/queues/%2F/mine")).status).toBe(404));
  sleeper.network.plugIn();
  await eventually(() => expect(owner.received("connection.close")).not.toEqual([]));
  expect(await owner.closedByBroker()).toMatchObject({
    replyCode: 320,
    replyText: expect.stringContaining("exclusive queue 'mine'"),
  });
  await bystander.call("queue.declare", { queue: "mine", exclusive: true });
});

test("a whole cluster restarts with its queues and messages, once a majority is back", async () => {
  const { nodes } = await startCluster(3, {}, { clockRate: 4 });
  const channel = await nodes[0].channel();
  await declare(channel, "q", "quorum");
  await publish(channel, "q", range(1, 10));
  await Promise.all(nodes.map((node) => node.stop()));

  await nodes[2].open();
  expect(await nodes[2].logged({ msg: "waiting for a majority of the cluster" })).toMatchObject({
    waitingFor: ["n1", "n2"],
  });
  expect((await nodes[2].api("GET", "/cluster")).body.nodes.map(({ state }) => state)).toEqual(["down", "down", "up"]);
  await Promise.all([nodes[1].start(), nodes[2].serving()]);
  expect(await drainNumbers(await nodes[2].channel(), "q")).toEqual(range(1, 10));
});

test("a clean stop leaves undelivered messages unflagged", async () => {
  const [leader, other] = (await startCluster()).nodes;
  await declare(await leader.channel(), "q", "quorum");
  const channel = await other.channel();
  await publish(channel, "q", range(1, 10));
  await channel.get("q", { noAck: true });
  await leader.stop();
  expect((await drain(channel, "q")).map(({ fields }) => fields.redelivered)).toEqual(Array(9).fill(false));
});
