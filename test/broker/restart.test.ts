import { once } from "node:events";
import { AmqpConnectionManagerClass } from "amqp-connection-manager";
import { describe, expect, onTestFinished, test } from "vitest";
import { spawnBroker, startBroker } from "../support/broker.ts";
import {
  consume,
  declare,
  drain,
  drainNumbers,
  numbered,
  numberOf,
  publish,
  QUEUE_TYPES,
  range,
} from "../support/clients.ts";
import { Arrivals } from "../support/waiting.ts";

function flagsOf(messages) {
  return messages.map((message) => [numberOf(message), message.fields.redelivered]);
}

describe.each([
  ["a clean stop", startBroker, (broker) => broker.restart()],
  ["SIGKILL", spawnBroker, (broker) => broker.killAndRestart()],
])("after %s", (_, start, restart) => {
  test("what is durable is there, and what is transient or was deleted is not", async () => {
    const broker = await start();
    const before = await broker.channel();
    await before.assertExchange("kept", "topic", { durable: true });
    await before.assertExchange("transient", "topic", { durable: false });
    await before.bindExchange("kept", "amq.fanout", "");
    await before.assertQueue("transient", { durable: false });
    await before.assertQueue("exclusive", { durable: true, exclusive: true });
    await declare(before, "deleted");
    await publish(before, "deleted", [1]);
    await before.deleteQueue("deleted");
    const properties = { persistent: true, messageId: "m", headers: { nested: { list: [1, "two"] } } };
    for (const type of QUEUE_TYPES) {
      await declare(before, type, type, { "x-max-length": 100 });
      await before.bindQueue(type, "kept", "a.*");
      await before.bindQueue(type, "kept", "b.*");
      await before.unbindQueue(type, "kept", "b.*");
      await publish(before, type, [0]);
      await before.purgeQueue(type);
      before.sendToQueue(type, numbered(1, 300_000), properties);
      await publish(before, type, [2], { persistent: false });
      await publish(before, type, [3]);
    }

    await restart(broker);
    const after = await broker.channel();
    after.publish("amq.fanout", "a.1", numbered(4));
    after.publish("amq.fanout", "b.1", numbered(5));
    await after.waitForConfirms();
    // A quorum queue keeps every message, whatever its delivery mode.
    for (const [type, numbers] of Object.entries({ classic: [1, 3, 4], quorum: [1, 2, 3, 4] })) {
      const messages = await drain(after, type);
      expect(flagsOf(messages)).toEqual(numbers.map((number) => [number, false]));
      expect(messages[0].content.equals(numbered(1, 300_000))).toBe(true);
      expect(messages[0].properties).toMatchObject({ messageId: "m", headers: properties.headers });
      await expect(declare(await broker.channel(), type, type)).rejects.toThrow("inequivalent arg 'x-max-length'");
    }
    await expect(after.checkExchange("transient")).rejects.toMatchObject({ code: 404 });
    for (const queue of ["transient", "exclusive", "deleted"]) {
      await expect((await broker.channel()).checkQueue(queue), queue).rejects.toMatchObject({ code: 404 });
    }
  });

  test("what was held is flagged as redelivered, and what was acked before a close is gone", async () => {
    const broker = await start();
    for (const type of QUEUE_TYPES) {
      const acker = await broker.channel();
      await declare(acker, type, type);
      await publish(acker, type, range(1, 500));
      await acker.get(type);
      acker.ack(await acker.get(type));
      await acker.close();
      const holder = await broker.channel();
      await holder.prefetch(4);
      await (await consume(holder, type)).atLeast(4);
    }

    await restart(broker);
    for (const type of QUEUE_TYPES) {
      const messages = await drain(await broker.channel(), type);
      expect(messages.map(numberOf)).toEqual([1, ...range(3, 500)]);
      const flagged = messages.filter(({ fields }) => fields.redelivered).map(numberOf);
      expect(flagged.slice(0, 4)).toEqual([1, 3, 4, 5]);
      // A crash may flag a few that were only about to be delivered.
      expect(flagged.length).toBeLessThanOrEqual(start === spawnBroker ? 200 : 4);
    }
  });
});

test("a clean stop tells its clients why, and deletes no auto-delete queue", async () => {
  const broker = await startBroker();
  const client = await broker.raw();
  await client.call("queue.declare", { queue: "q", durable: true, autoDelete: true });
  await client.call("basic.consume", { queue: "q" });
  const [close] = await Promise.all([client.closedByBroker(), broker.restart()]);
  expect(close).toMatchObject({ replyCode: 320, replyText: expect.stringContaining("shutdown") });
  expect(await (await broker.channel()).checkQueue("q")).toMatchObject({ consumerCount: 0 });
});

test.each(QUEUE_TYPES)("a %s queue loses nothing confirmed when it is killed in mid-stream", async (type) => {
  const broker = await spawnBroker({ "storage.segment_size": 65_536 });
  const channel = await broker.channel();
  await declare(channel, "q", type);
  const confirmed = new Arrivals();
  let sent = 0;
  const publishNext = () => {
    const number = ++sent;
    channel.sendToQueue("q", numbered(number, 200), { persistent: true }, (error) => {
      if (error) return;
      confirmed.add(number);
      publishNext();
    });
  };
  for (const _ of range(1, 200)) publishNext();
  await confirmed.atLeast(3000);
  await broker.killAndRestart();

  const numbers = await drainNumbers(await broker.channel(), "q");
  expect(numbers.length).toBeGreaterThanOrEqual(Math.max(...confirmed.items));
  expect(numbers).toEqual(range(1, numbers.length));
});

function managedConnection(url) {
  const manager = new AmqpConnectionManagerClass([url], { reconnectTimeInSeconds: 0.05 });
  onTestFinished(() => manager.close());
  void manager.connect();
  return manager;
}

test.each(QUEUE_TYPES)("amqp-connection-manager's clients of a %s queue ride out a SIGKILL", async (type) => {
  const count = 3000;
  const broker = await spawnBroker();
  const setup = (channel) => declare(channel, "q", type);
  const managers = [managedConnection(broker.url), managedConnection(broker.url)];
  const [publisher, consumer] = managers.map((manager) => manager.createChannel({ setup }));
  const deliveries = new Arrivals();
  const seen = new Set();
  const take = (message) => {
    seen.add(numberOf(message));
    deliveries.add(message);
    consumer.ack(message);
  };
  await consumer.consume("q", take, { prefetch: 20 });

  let sent = 0;
  // The manager fails what was in flight when the connection dropped, and leaves it to the program to send it again.
  const send = (body) =>
    publisher.sendToQueue("q", body, { persistent: true }).catch((error) => {
      if (error.message !== "channel closed") throw error;
      return send(body);
    });
  const keepOneInFlight = async () => {
    while (sent < count) await send(numbered(++sent));
  };
  const allConfirmed = Promise.all(range(1, 50).map(keepOneInFlight));
  await deliveries.atLeast(count / 6);
  expect(sent).toBeLessThan(count);
  await Promise.all([broker.killAndRestart(), ...managers.map((manager) => once(manager, "connect"))]);

  await allConfirmed;
  await deliveries.until(() => seen.size === count);
  await broker.untilMetric("rabbitmq_queue_messages", 0);
  expect([...seen].sort((a, b) => a - b)).toEqual(range(1, count));
  // Only a publish whose confirm was lost comes twice without the flag.
  expect(deliveries.items.filter(({ fields }) => !fields.redelivered).length).toBeLessThanOrEqual(count + 50);
});

test.each(QUEUE_TYPES)("a %s queue with a long history of small batches comes back as it was", async (type) => {
  const broker = await startBroker();
  const before = await broker.channel();
  await declare(before, "q", type);
  // Neighbours with different expirations share no batch, so the log notes several commits on the way.
  for (const number of range(1, 1500)) {
    before.sendToQueue("q", numbered(number), { persistent: true, expiration: 600_000 + (number % 2) });
  }
  await before.waitForConfirms();
  await before.prefetch(400);
  const deliveries = await consume(before, "q");
  await deliveries.atLeast(400);
  await before.cancel(deliveries.consumerTag);
  for (const message of deliveries.items) if (numberOf(message) % 2 === 0) before.ack(message);
  await publish(before, "q", [1501]);
  await before.close();

  await broker.restart();
  const expected = range(1, 1501).filter((number) => number > 400 || number % 2 === 1);
  expect(await drainNumbers(await broker.channel(), "q")).toEqual(expected);
});

test("each of many queues that are declared in a row works at once, can be deleted, and survives a restart", async () => {
  // On a slow clock they count as one run, and all but the first few wait to be started together.
  const broker = await startBroker({}, { clockRate: 0.05 });
  const before = await broker.channel();
  for (const number of range(1, 40)) await declare(before, `q${number}`, QUEUE_TYPES[number % 2]);
  await publish(before, "q40", [40]);
  await before.deleteQueue("q39");

  await broker.restart();
  const after = await broker.channel();
  expect(await drainNumbers(after, "q40")).toEqual([40]);
  await publish(after, "q38", [38]);
  expect(await drainNumbers(after, "q38")).toEqual([38]);
  await expect(after.checkQueue("q39")).rejects.toThrow(/NOT_FOUND/);
});
