import { once } from "node:events";
import { expect, test } from "vitest";
import { openRhea, queueAt } from "../support/amqp10.ts";
import { declare, range } from "../support/clients.ts";
import { leaderOf, startCluster } from "../support/cluster.ts";
import { Arrivals } from "../support/waiting.ts";

const COUNT = 4000;

test("a publisher and a consumer go through the loss of their queue's leader, and all arrives once and in order", async () => {
  const { nodes } = await startCluster();
  await declare(await nodes[0].channel(), "q", "quorum");
  const leader = nodes.find(({ name }) => name === "n1");
  expect(await leaderOf(nodes[1], "q")).toBe(leader.name);
  const [accepted, received] = [new Arrivals(), new Arrivals()];
  const receiver = (await openRhea(nodes[1])).open_receiver({ source: queueAt("q"), credit_window: 50 });
  receiver.on("message", ({ message }) => {
    received.add(message.body);
    if (message.body === COUNT / 4) leader.network.pull();
  });
  await once(receiver, "receiver_open");

  const sender = (await openRhea(nodes[2])).open_sender(queueAt("q"));
  let sent = 0;
  const send = () => {
    // It stays close behind the consumer, so that both have messages under way at the failure.
    while (sent < Math.min(COUNT, received.items.length + 500) && sender.sendable()) {
      sender.send({ durable: true, body: ++sent });
    }
  };
  sender.on("sendable", send).on("accepted", accepted.add);
  receiver.on("message", send);
  await Promise.all([accepted.atLeast(COUNT), received.atLeast(COUNT)]);
  expect(received.items).toEqual(range(1, COUNT));
  expect(await leaderOf(nodes[1], "q")).not.toBe(leader.name);
});
