// Brings about each kind of trouble, for `weir flow` to name. Each lasts until its test ends.
import { once } from "node:events";
import { connect } from "amqplib";
import { onTestFinished } from "vitest";
import { spawnBroker, startBroker } from "../support/broker.ts";
import { declare, range } from "../support/clients.ts";
import { memberNames, startCluster } from "../support/cluster.ts";
import { messageFrames } from "../support/frames.ts";
import { eventually } from "../support/waiting.ts";

export async function namedChannel(url, name) {
  const connection = await connect(url, { clientProperties: { connection_name: name } });
  connection.on("error", () => {});
  onTestFinished(() => void connection.connection.stream.destroy(new Error("the test is over")));
  return (await connection.createChannel()).on("error", () => {});
}

/** Publishes as fast as the broker reads. */
export async function flood(url, name, queue, { bodyBytes = 1000, persistent = true } = {}) {
  const channel = await namedChannel(url, name);
  const body = Buffer.alloc(bodyBytes);
  const pump = async () => {
    for (;;) if (!channel.sendToQueue(queue, body, { persistent })) await once(channel, "drain");
  };
  // It ends by throwing, when its connection does.
  pump().catch(() => {});
}

/** A queue that is flooded must not fill the disk. */
export const BOUNDED = { "x-max-length": 1000 };

export const TROUBLES = {
  async "a slow disk"() {
    const node = await startBroker({ "quorum_queue.commands_soft_limit": 4 });
    await declare(await node.channel(), "orders", "quorum", BOUNDED);
    node.disk.syncDelayMs = 80;
    await flood(node.url, "orders-api", "orders");
    const sentence = /^orders-api is held by queue orders: \d+ commands? pending, syncs take \d+ ms/;
    return { node, cause: "slow_disk", sentence, marked: "weir" };
  },

  async "a queue without a majority"() {
    const { nodes } = await startCluster();
    const [entry] = nodes;
    await declare(await entry.channel(), "orders", "quorum", { "x-quorum-initial-group-size": 2 });
    const [, partner] = await memberNames(entry, "orders");
    nodes.find(({ name }) => name === partner).network.pull();
    await flood(entry.url, "orders-api", "orders");
    const sentence = new RegExp(
      `^orders-api is held by queue orders: \\d+ commands pending, no majority of its 2 members, since ${partner} is down`,
    );
    const node = nodes.find(({ name }) => name !== entry.name && name !== partner);
    return { node, cause: "no_majority", sentence, marked: "orders" };
  },

  /** In a process of its own, and with ten queues for each message, so that the clients can outrun it. */
  async "a storm"() {
    const node = await spawnBroker();
    const channel = await node.channel();
    for (const number of range(1, 10)) {
      await channel.assertQueue(`copy-${number}`, { durable: false, arguments: { "x-max-length": 10 } });
      await channel.bindQueue(`copy-${number}`, "amq.fanout", "");
    }
    const clients = await Promise.all(range(1, 24).map(() => node.raw()));
    const burst = Buffer.concat(Array(20_000).fill(messageFrames("", "x".repeat(200), { exchange: "amq.fanout" })));
    for (const client of clients) {
      client.socket.on("drain", () => setImmediate(() => client.write(burst)));
      client.write(burst);
    }
    const sentence =
      /^127.0.0.1:\d+ and \d+ others are held by the budget of node weir: publishers send more than the node can take/;
    return { node, cause: "storm", sentence, marked: "weir" };
  },

  async "an alarm"() {
    const [entry, full, node] = (await startCluster()).nodes;
    await declare(await entry.channel(), "orders", "quorum", BOUNDED);
    full.disk.freeBytes = 1024 * 1024;
    await entry.logged({ msg: "alarm raised: publishers are blocked until it clears" });
    await flood(entry.url, "orders-api", "orders");
    const sentence = /^orders-api is blocked by the disk alarm on n2: 1 MiB free, with a limit of 64 MiB/;
    return { node, cause: "disk_alarm", sentence, marked: "n2" };
  },
};

/** Asks until `check` is content with the answer, and resolves to that. */
export function untilFlow(node, check, headers) {
  return eventually(async () => {
    const { body } = await node.api("GET", "/flow", undefined, headers);
    check(body);
    return body;
  });
}
