import { expect, test } from "vitest";
import { startBroker } from "../support/broker.ts";
import { eventually } from "../support/waiting.ts";
import { A_TO_B, collect, fill, LOCAL, numbers, putShovel, untilDepth, untilStatus } from "./support.ts";

async function brokerWith(queues, settings = {}) {
  const broker = await startBroker(settings);
  const channel = await broker.channel();
  for (const [name, table] of Object.entries(queues)) await channel.assertQueue(name, { arguments: table });
  return { broker, channel };
}

const untilNoShovel = (broker) =>
  eventually(async () => expect((await broker.api("GET", "/shovels")).body).toEqual([]));

test.each(["on-confirm", "on-publish", "no-ack"])(
  "with %s it moves all in order, to a queue that it declares",
  async (mode) => {
    const { broker, channel } = await brokerWith({ a: {} });
    await fill(channel, "a", numbers(3000));
    await putShovel(broker, { ...A_TO_B, "ack-mode": mode, "dest-queue-args": { "x-queue-type": "quorum" } });
    await untilStatus(broker, {
      state: "running",
      forwarded: 3000,
      pending: 0,
      remaining: "unlimited",
      src_queue: "a",
    });
    await untilDepth(broker, "a", 0);
    expect((await broker.api("GET", "/queues/%2F/b")).body).toMatchObject({ type: "quorum", messages: 3000 });
    expect(await collect(channel, "b", 3000)).toEqual(numbers(3000));
  },
);

test("it pulls from another broker and pushes back to it, by the first URI that works", async () => {
  const [far, near] = [await brokerWith({ a: {} }), await brokerWith({})];
  const uris = [`${far.broker.url}/missing`, far.broker.url];
  await putShovel(near.broker, { ...A_TO_B, "src-uri": uris }, "pull");
  await putShovel(near.broker, { ...A_TO_B, "src-queue": "b", "dest-queue": "c", "dest-uri": uris }, "push");
  const body = Buffer.alloc(3_000_000, "0123456");
  far.channel.sendToQueue("a", body);
  far.channel.sendToQueue("a", Buffer.alloc(0));
  await untilDepth(far.broker, "c", 2);
  expect((await far.channel.get("c")).content.equals(body)).toBe(true);
  await untilStatus(near.broker, { src_uri: far.broker.url }, "pull");
});

test("properties keep their types, and user_id and CC do not go along to a queue", async () => {
  const { broker, channel } = await brokerWith({ a: {}, b: {} });
  const headers = { at: { "!": "timestamp", value: 5 }, CC: ["other"] };
  channel.sendToQueue("a", Buffer.from("x"), { headers, userId: "guest", messageId: "m", priority: 3 });
  await channel.waitForConfirms();
  await channel.assertQueue("other");
  await putShovel(broker, A_TO_B);
  await untilDepth(broker, "b", 1);
  const { properties } = await channel.get("b");
  expect(properties).toMatchObject({ messageId: "m", priority: 3, userId: undefined });
  expect(properties.headers).toEqual({ at: headers.at });
  await untilDepth(broker, "other", 0);
});

test("it adds the headers and sets the properties that it is asked to", async () => {
  const { broker, channel } = await brokerWith({ a: {}, b: {} });
  channel.sendToQueue("a", Buffer.from("x"), { headers: { "x-shovelled": [{ "shovel-name": "earlier" }] } });
  await putShovel(broker, {
    ...A_TO_B,
    "src-uri": "amqp://guest:guest@/%2F",
    "add-forward-headers": true,
    "dest-add-timestamp-header": true,
    "dest-publish-properties": { delivery_mode: 2, app_id: "app", timestamp: 7 },
  });
  await untilDepth(broker, "b", 1);
  const { properties } = await channel.get("b");
  expect(properties).toMatchObject({ deliveryMode: 2, appId: "app", timestamp: 7 });
  expect(properties.headers).toMatchObject({
    "x-shovelled": [{ "shovel-name": "s", "src-uri": "amqp:///%2F", "dest-queue": "b" }, { "shovel-name": "earlier" }],
    "x-shovelled-timestamp": expect.closeTo(Date.now() / 1000, -2),
  });
});

test("without a destination of its own a message keeps its exchange and key, in another vhost", async () => {
  const { broker, channel } = await brokerWith({ a: {} });
  await channel.bindQueue("a", "amq.topic", "#");
  await broker.api("PUT", "/vhosts/v");
  await broker.api("PUT", "/queues/v/b", { durable: true });
  await broker.api("POST", "/bindings/v/e/amq.topic/q/b", { routing_key: "eu.*" });
  await putShovel(broker, { ...LOCAL, "src-queue": "a", "dest-uri": "amqp:///v" });
  channel.publish("amq.topic", "eu.order", Buffer.from("x"));
  await untilStatus(broker, { forwarded: 1 });
  const { body } = await broker.api("POST", "/queues/v/b/get", { ackmode: "ack_requeue_false" });
  expect(body).toMatchObject([{ exchange: "amq.topic", routing_key: "eu.order" }]);
});

test("from an exchange, it misses nothing while it is away, and leaves no queue when it is deleted", async () => {
  const [far, near] = [await brokerWith({}), await brokerWith({ b: {} })];
  await near.channel.bindQueue("b", "amq.direct", "new");
  const from = { "src-uri": far.broker.url, "src-exchange": "amq.topic", "src-exchange-key": "eu.#" };
  await putShovel(near.broker, { ...LOCAL, ...from, "dest-exchange": "amq.direct", "dest-exchange-key": "new" });
  await untilStatus(near.broker, { state: "running" });
  await near.broker.stop();
  for (const key of ["eu.1", "us.1", "eu.2"]) far.channel.publish("amq.topic", key, Buffer.from(key));
  await far.channel.waitForConfirms();
  await near.broker.start();
  await untilDepth(near.broker, "b", 2);

  await near.broker.api("DELETE", "/parameters/shovel/%2F/s");
  await eventually(async () => expect((await far.broker.api("GET", "/queues")).body).toEqual([]));
});

test.each([
  ["queue-length", 50],
  [20, 20],
  [0, 0],
])("src-delete-after %s moves %d of 50, and deletes the shovel", async (after, count) => {
  const { broker, channel } = await brokerWith({ a: {}, b: {} });
  await fill(channel, "a", numbers(50));
  await putShovel(broker, { ...A_TO_B, "src-delete-after": after, "src-prefetch-count": 7 });
  await untilNoShovel(broker);
  await untilDepth(broker, "a", 50 - count);
  await untilDepth(broker, "b", count);
});

test("a full destination holds it back, and no message is returned to the source", async () => {
  const source = { "x-queue-type": "quorum", "x-delivery-limit": 0 };
  const { broker, channel } = await brokerWith({ a: source, b: { "x-max-length": 5, "x-overflow": "reject-publish" } });
  await fill(channel, "a", numbers(40));
  await putShovel(broker, A_TO_B);
  await untilStatus(broker, { state: "flow", reason: expect.stringContaining("rejects"), forwarded: 5, pending: 35 });
  expect(await collect(channel, "b", 40)).toEqual(numbers(40));
  await untilStatus(broker, { state: "running", pending: 0 });
});

test.each(["this broker", "another"])(
  "in the destination's alarm it reads a few MiB from %s, whatever its prefetch",
  async (source) => {
    const [near, far] = [await brokerWith({ a: {} }), await brokerWith({ b: {} })];
    await fill(near.channel, "a", numbers(200), 100_000);
    far.broker.memory.usedBytes = 1e9;
    await eventually(async () => expect((await far.broker.api("GET", "/health/checks/alarms")).status).toBe(503));
    const sourceUri = source === "another" ? near.broker.url : "amqp://";
    await putShovel(near.broker, { ...A_TO_B, "src-uri": sourceUri, "dest-uri": far.broker.url });
    await eventually(async () => {
      const { pending } = await untilStatus(near.broker, { state: "flow", reason: expect.stringContaining("blocks") });
      expect(pending).toBeGreaterThan(40);
    });
    await untilDepth(near.broker, "a", 200);
    expect((await untilStatus(near.broker, { forwarded: 0 })).pending).toBeLessThan(60);
    far.broker.memory.usedBytes = 0;
    expect(await collect(far.channel, "b", 200)).toEqual(numbers(200));
  },
);

test("it keeps what it holds while the destination's queue is gone, and sends it when that is back", async () => {
  const { broker, channel } = await brokerWith({ a: { "x-queue-type": "quorum", "x-delivery-limit": 0 }, b: {} });
  await putShovel(broker, { ...A_TO_B, "dest-predeclared": true });
  await untilStatus(broker, { state: "running" });
  await channel.deleteQueue("b");
  await fill(channel, "a", numbers(10));
  await untilStatus(broker, { state: "terminated", reason: expect.stringContaining("no queue 'b'"), pending: 10 });
  await channel.assertQueue("b");
  expect(await collect(channel, "b", 10)).toEqual(numbers(10));
  await untilDepth(broker, "a", 0);
});

test("it goes on after both of its connections are closed, and after its source queue is deleted", async () => {
  const { broker, channel } = await brokerWith({ a: {}, b: {} });
  await putShovel(broker, A_TO_B);
  await untilStatus(broker, { state: "running" });
  const own = (await broker.api("GET", "/connections")).body.filter(
    ({ client_properties: about }) => about.connection_name === "Shovel s",
  );
  expect(own).toHaveLength(2);
  for (const { name } of own) await broker.api("DELETE", `/connections/${encodeURIComponent(name)}`);
  await fill(channel, "a", numbers(10));
  expect(await collect(channel, "b", 10)).toEqual(numbers(10));

  await channel.deleteQueue("a");
  await untilDepth(broker, "a", 0);
  await fill(channel, "a", [10]);
  expect(await collect(channel, "b", 1)).toEqual([10]);
});

test("a message above max_message_size stops it, and stays in the source", async () => {
  const [far, near] = [await brokerWith({ a: {} }), await brokerWith({}, { max_message_size: 10_000 })];
  await fill(far.channel, "a", [1], 20_000);
  await putShovel(near.broker, { ...A_TO_B, "src-uri": far.broker.url });
  await untilStatus(near.broker, { state: "terminated", reason: expect.stringContaining("above max_message_size") });
  await eventually(async () => expect((await far.channel.checkQueue("a")).messageCount).toBe(1));
});

test("with reconnect-delay 0 it stays terminated until it is restarted", async () => {
  const { broker, channel } = await brokerWith({});
  await putShovel(broker, { ...A_TO_B, "src-predeclared": true, "reconnect-delay": 0 });
  await untilStatus(broker, { state: "terminated", reason: expect.stringContaining("no queue 'a'") });
  await eventually(async () => expect((await broker.api("GET", "/connections")).body).toHaveLength(1));
  await channel.assertQueue("a");
  expect((await broker.api("DELETE", "/shovels/vhost/%2F/s/restart")).status).toBe(204);
  await untilStatus(broker, { state: "running" });
});
