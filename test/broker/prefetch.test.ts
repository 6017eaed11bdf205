import { describe, expect, test } from "vitest";
import { startBroker } from "../support/broker.ts";
import { consume, declare, numberOf, publish, QUEUE_TYPES, range, readyCount } from "../support/clients.ts";

describe.each(QUEUE_TYPES)("a %s queue", (type) => {
  async function setUp(queues = ["q"]) {
    const broker = await startBroker();
    const channel = await broker.channel();
    for (const queue of queues) {
      await declare(channel, queue, type);
      await publish(channel, queue, range(1, 20));
    }
    return { broker, channel };
  }

  /** The count comes after any delivery too many, on the same channel. */
  async function expectHeld(channel, deliveries, numbers, ready) {
    await deliveries.atLeast(numbers.length);
    expect(await readyCount(channel, "q")).toBe(ready);
    expect(deliveries.items.map(numberOf)).toEqual(numbers);
  }

  test("delivers one more for each that is acked, rejected or requeued", async () => {
    const { channel } = await setUp();
    await channel.prefetch(3);
    const deliveries = await consume(channel, "q");
    await expectHeld(channel, deliveries, [1, 2, 3], 17);
    channel.ack(deliveries.items[1]);
    await expectHeld(channel, deliveries, range(1, 4), 16);
    channel.ack(deliveries.items[2], true);
    await expectHeld(channel, deliveries, range(1, 6), 14);
    channel.reject(deliveries.items[3], false);
    await expectHeld(channel, deliveries, range(1, 7), 13);
    channel.nack(deliveries.items[4], false, true);
    await expectHeld(channel, deliveries, [...range(1, 7), 5], 13);
  });

  test("gives each consumer the prefetch that was set when it began", async () => {
    const { channel } = await setUp();
    await channel.prefetch(2);
    const first = await consume(channel, "q");
    await channel.prefetch(5);
    await expectHeld(channel, first, [1, 2], 18);
    const second = await consume(channel, "q");
    await expectHeld(channel, second, range(3, 7), 13);
    channel.ack(first.items[0]);
    await expectHeld(channel, first, [1, 2, 8], 12);
  });

  test("shares a channel's prefetch among its consumers, across queues", async () => {
    const { channel } = await setUp(["q", "other"]);
    await channel.prefetch(3);
    await channel.prefetch(4, true);
    const other = await consume(channel, "other");
    await other.atLeast(3);
    const deliveries = await consume(channel, "q");
    await expectHeld(channel, deliveries, [1], 19);

    await channel.cancel(other.consumerTag);
    channel.ack(other.items[0]);
    await expectHeld(channel, deliveries, [1, 2], 18);
    // The consumer's own 3 are now the tighter bound.
    await channel.prefetch(10, true);
    await expectHeld(channel, deliveries, [1, 2, 3], 17);
    expect(other.items).toHaveLength(3);
  });

  test("applies no prefetch to a get or to auto-ack", async () => {
    const { channel } = await setUp();
    await channel.prefetch(1);
    await channel.prefetch(1, true);
    expect([await channel.get("q"), await channel.get("q")].map(numberOf)).toEqual([1, 2]);
    await expectHeld(channel, await consume(channel, "q", { noAck: true }), range(3, 20), 0);
  });

  test("frees prefetch at the ack, without waiting for its sync", async () => {
    const { broker, channel } = await setUp();
    await channel.prefetch(1);
    const deliveries = await consume(channel, "q");
    await deliveries.atLeast(1);
    broker.disk.hold();
    for (const count of range(1, 5)) channel.ack((await deliveries.atLeast(count))[count - 1]);
    expect((await deliveries.atLeast(6)).map(numberOf)).toEqual(range(1, 6));
  });

  test("passes a full consumer by", async () => {
    const { broker, channel } = await setUp();
    await channel.prefetch(1);
    await (await consume(channel, "q")).atLeast(1);
    const other = await broker.channel();
    await expectHeld(other, await consume(other, "q"), range(2, 20), 0);
  });
});
