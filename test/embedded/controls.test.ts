import { once } from "node:events";
import { rmSync } from "node:fs";
import { expect, test } from "vitest";
import { startBroker } from "../../src/index.ts";
import {
  consume,
  declare,
  drain,
  drainNumbers,
  openChannel,
  openConnection,
  publish,
  publishOne,
  readyCount,
} from "../support/clients.ts";
import { temporaryDirectory } from "../support/processes.ts";
import { eventually } from "../support/waiting.ts";
import { channelTo, closing, embed, getJson, isListening } from "./support.ts";

const definitions = { queues: [{ name: "jobs", vhost: "/", durable: true }] };
const MIB = 1024 * 1024;

async function clientOf(broker) {
  const connection = await openConnection(broker.url);
  return { connection, channel: await openChannel(connection), closed: closing(connection) };
}

test("reset sends the clients away, and leaves only the definitions", async () => {
  const broker = await embed({ definitions });
  const { channel, closed } = await clientOf(broker);
  await declare(channel, "other", "quorum");
  await publish(channel, "jobs", [1]);
  await broker.raiseAlarm();
  await broker.reset();
  expect(await closed).toMatchObject({ code: 320 });
  const next = await channelTo(broker);
  await publish(next, "jobs", [2]);
  expect(await drainNumbers(next, "jobs")).toEqual([2]);
  await expect(readyCount(next, "other")).rejects.toThrow("404");
});

test("restart keeps what is durable, and nothing else", async () => {
  const broker = await embed({ definitions });
  const { channel, closed } = await clientOf(broker);
  await channel.assertExchange("passing", "fanout", { durable: false });
  await publish(channel, "jobs", [1, 2]);
  await broker.restart();
  expect(await closed).toMatchObject({ code: 320 });
  const next = await channelTo(broker);
  expect(await drainNumbers(next, "jobs")).toEqual([1, 2]);
  await expect(next.checkExchange("passing")).rejects.toThrow("404");
});

test.each(["memory", "disk"])("an alarm for %s blocks publishers until it is cleared", async (resource) => {
  const broker = await embed({ definitions });
  const { connection, channel } = await clientOf(broker);
  const blocked = once(connection, "blocked");
  await broker.raiseAlarm(resource);
  const confirmed = publishOne(channel, "jobs", Buffer.from("1"));
  expect(await blocked).toEqual([`low on ${resource}`]);
  expect(await readyCount(await channelTo(broker), "jobs")).toBe(0);
  await Promise.all([once(connection, "unblocked"), broker.clearAlarm()]);
  expect(await confirmed).toBe(true);
  await expect(broker.raiseAlarm("cpu")).rejects.toThrow('an alarm is for "memory" or "disk", not "cpu"');
});

test("dropConnections cuts the sockets, and what was unacknowledged comes again", async () => {
  const broker = await embed({ definitions });
  const { channel, closed } = await clientOf(broker);
  await publish(channel, "jobs", [1]);
  await (await consume(channel, "jobs")).atLeast(1);
  await broker.dropConnections();
  expect((await closed).code).not.toBe(320);
  const [again] = await (await consume(await channelTo(broker), "jobs")).atLeast(1);
  expect(again.fields.redelivered).toBe(true);
});

test("a cluster serves without a killed node, which comes back with its data", async () => {
  const broker = await embed({ nodes: 3, http: true });
  const [n1, n2, n3] = broker.nodes;
  const { channel, closed } = await clientOf(n1);
  await declare(channel, "replicated", "quorum");
  await declare(channel, "local", "classic");
  await Promise.all([publish(channel, "replicated", [1]), publish(channel, "local", [1])]);
  expect(await getJson(n3, "/queues/%2F/replicated")).toMatchObject({ members: { length: 3 } });
  await n1.kill();
  expect((await closed).code).not.toBe(320);
  expect(await Promise.all([n1.url, n1.managementUrl].map(isListening))).toEqual([false, false]);
  await publish(await channelTo(n2), "replicated", [2]);

  await Promise.all([n2.kill(), n3.kill()]);
  for (const node of broker.nodes) await node.restart();
  const next = await channelTo(n1);
  const replicated = await (await consume(next, "replicated")).atLeast(2);
  expect(replicated.map(({ content }) => String(content))).toEqual(["1", "2"]);
  expect(await drainNumbers(next, "local")).toEqual([1]);

  await broker.reset();
  expect(await getJson(n2, "/queues")).toEqual([]);
});

test("a killed node's shovel lets go of the other broker", async () => {
  const source = await embed({ definitions });
  const value = { "src-uri": source.url, "src-queue": "jobs", "dest-uri": "amqp://", "dest-queue": "moved" };
  const broker = await embed({ definitions: { parameters: [{ component: "shovel", vhost: "/", name: "s", value }] } });
  const channel = await channelTo(source);
  const untilConsumers = (consumerCount) =>
    eventually(async () => expect(await channel.checkQueue("jobs")).toMatchObject({ consumerCount }));
  await untilConsumers(1);
  await broker.nodes[0].kill();
  await untilConsumers(0);
});

test("a full store blocks publishers, and has room again once they are consumed", async () => {
  const settings = { "storage.ephemeral_size": "64MiB" };
  const broker = await embed({ definitions, settings });
  const { connection, channel } = await clientOf(broker);
  const blocked = once(connection, "blocked");
  const confirms = [];
  do confirms.push(publishOne(channel, "jobs", Buffer.alloc(MIB)));
  while ((await Promise.race([blocked, confirms.at(-1)])) === true);
  expect(await blocked).toEqual(["low on disk"]);
  await drain(await channelTo(broker), "jobs");
  expect(await confirms.at(-1)).toBe(true);
});

test("a message that is larger than a segment comes back whole after a restart", async () => {
  const broker = await embed({ definitions, settings: { max_message_size: "20MiB" } });
  const body = Buffer.alloc(17 * MIB, "a pattern");
  await publishOne(await channelTo(broker), "jobs", body);
  await broker.restart();
  const [{ content }] = await drain(await channelTo(broker), "jobs");
  expect(content.equals(body)).toBe(true);
});

test("a later fault ends only that broker, and reaches every call", async () => {
  const dataDir = temporaryDirectory();
  const [broker, other] = [await startBroker({ dataDir }), await embed({ definitions })];
  rmSync(dataDir, { recursive: true });
  const fault = await broker.failed;
  expect(fault.message).toMatch(/^the broker has failed: ENOENT/);
  expect(await isListening(broker.url)).toBe(false);
  await expect(broker.restart()).rejects.toBe(fault);
  await expect(broker.stop()).rejects.toBe(fault);
  await publish(await channelTo(other), "jobs", [1]);
});

test("calls take effect in order, and none after the stop", async () => {
  const broker = await embed();
  await Promise.all([broker.restart(), broker.nodes[0].kill(), broker.reset()]);
  expect(await isListening(broker.url)).toBe(true);
  {
    await using _ = broker;
  }
  expect(await isListening(broker.url)).toBe(false);
  await expect(broker.reset()).rejects.toThrow("the broker has been stopped");
});
