import { expect, test } from "vitest";
import { startBroker } from "../support/broker.ts";
import { declare, publish, publishOne, range } from "../support/clients.ts";
import { startCluster } from "../support/cluster.ts";
import { eventually } from "../support/waiting.ts";
import { clientOf } from "./support.ts";

test("an exchange counts what comes in and each copy that goes out, and a vhost outlasts its channels", async () => {
  const broker = await startBroker();
  const api = clientOf(broker);
  const channel = await broker.channel();
  for (const queue of ["a", "b"]) {
    await declare(channel, queue);
    await channel.bindQueue(queue, "amq.direct", "both");
  }
  const send = (exchange, key, options = {}) => channel.publish(exchange, key, Buffer.alloc(1), options);
  for (const key of ["both", "nowhere", "both", "both"]) send("amq.direct", key);
  // Its route is not kept, so it comes between two messages that have the same.
  send("", "a", { CC: ["b"] });
  send("amq.direct", "both");
  await channel.waitForConfirms();
  await channel.get("a", { noAck: true });

  const { message_stats: stats } = await api.get("/exchanges/%2F/amq.direct");
  expect(stats).toMatchObject({ publish_in: 5, publish_out: 8 });
  expect(stats.publish_in_details.rate).toBeGreaterThan(0);
  const busy = (await api.get("/exchanges")).filter((row) => row.message_stats);
  expect(busy).toMatchObject([{ name: "", message_stats: { publish_in: 1, publish_out: 2 } }, { name: "amq.direct" }]);

  const totals = { publish: 6, confirm: 6, drop_unroutable: 1, get_no_ack: 1, deliver_get: 1 };
  expect((await api.get("/vhosts/%2F")).message_stats).toMatchObject(totals);
  await publish(channel, "a", [1]);
  await channel.close();
  await api.put("/vhosts/idle");
  const [used, idle] = await api.get("/vhosts");
  expect(used.message_stats).toMatchObject({ ...totals, publish: 7, confirm: 7 });
  expect(idle).not.toHaveProperty("message_stats");
});

test("traffic is added up over the nodes, and does not fall when one stops", async () => {
  const cluster = await startCluster(3);
  const [first, second] = cluster.nodes;
  const api = clientOf(first);
  await declare(await first.channel(), "q", "quorum");
  for (const node of [first, second]) await publish(await node.channel(), "q", range(1, 3));
  const totals = async () => [
    (await api.get("/exchanges/%2F/amq.default")).message_stats.publish_in,
    (await api.get("/vhosts/%2F")).message_stats.publish,
  ];
  expect(await totals()).toEqual([6, 6]);
  await second.stop();
  expect(await totals()).toEqual([6, 6]);
});

test.each(["classic", "quorum"])("a %s queue gives the timestamp of its oldest message", async (type) => {
  const broker = await startBroker();
  const head = async () => (await clientOf(broker).get("/queues/%2F/q")).head_message_timestamp;
  const becomes = (timestamp) => eventually(async () => expect(await head()).toBe(timestamp));
  let channel = await broker.channel();
  await declare(channel, "q", type);
  expect(await head()).toBeNull();
  for (const timestamp of [1000, 2000, undefined]) {
    await publishOne(channel, "q", Buffer.alloc(1), { persistent: true, timestamp });
  }
  expect(await head()).toBe(1000);

  // Now the bodies are only on the disk.
  await broker.restart();
  await becomes(1000);
  channel = await broker.channel();
  const held = await channel.get("q");
  expect(await head()).toBe(1000);
  channel.ack(held);
  await becomes(2000);
  await channel.get("q", { noAck: true });
  await becomes(null);
});
