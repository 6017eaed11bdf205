import { describe, expect, onTestFinished, test, vi } from "vitest";
import { consume, declare, drain, drainNumbers, numberOf, publish, QUEUE_TYPES } from "../support/clients.ts";
import { eventually } from "../support/waiting.ts";
import { DROPPED, deadLettersTo, deathsOf, send, setUp, untilReady } from "./support.ts";

describe.each(QUEUE_TYPES)("in a %s queue", (type) => {
  test("the shorter of the two TTLs counts, and an expired message says why it died", async () => {
    const { channel } = await setUp(type, { "x-message-ttl": 3_600_000, ...deadLettersTo("dead") });
    await send(channel, "q", 1, { expiration: "20" });
    await send(channel, "q", 2);
    await untilReady(channel, "dead", 1);
    const [letter] = await drain(channel, "dead");
    expect(deathsOf(letter)).toEqual([["q", "expired", 1]]);
    expect(letter.properties.expiration).toBeUndefined();
    expect(letter.properties.headers["x-death"][0]["original-expiration"]).toBe("20");
    expect(await drainNumbers(channel, "q")).toEqual([2]);
  });

  test("a TTL beyond 32 bits is kept exactly, and runs on while the node is down", async () => {
    const ttlMs = 2 ** 32 + 1;
    const { broker, channel } = await setUp(type, { "x-message-ttl": 2 * ttlMs, "x-expires": ttlMs });
    await send(channel, "q", 1, { expiration: String(ttlMs) });
    await send(channel, "q", 2);
    // A TTL that had wrapped around would have ended before this one.
    await send(channel, "dead", 0, { expiration: "20" });
    await broker.untilMetric(DROPPED, 1, { reason: "expired" });
    await untilReady(channel, "q", 2);

    const realNow = Date.now;
    const now = vi.spyOn(Date, "now");
    onTestFinished(() => now.mockRestore());
    for (const [laterMs, left] of [
      [ttlMs - 600_000, 2],
      [ttlMs, 1],
      [2 * ttlMs, 0],
    ]) {
      await broker.stop();
      now.mockImplementation(() => realNow() + laterMs);
      await broker.start();
      await untilReady(await broker.channel(), "q", left);
    }
  });

  test("a message whose TTL has run out while it was held gets no grace when it is requeued", async () => {
    const { broker, channel } = await setUp(type, { "x-message-ttl": 60_000 });
    const deliveries = await consume(channel, "q");
    const now = vi.spyOn(Date, "now").mockReturnValue(Date.now());
    onTestFinished(() => now.mockRestore());
    await send(channel, "q", 1);
    now.mockReturnValue(Date.now() + 60_100);
    channel.nack((await deliveries.atLeast(1))[0]);
    await broker.untilMetric(DROPPED, 1, { reason: "expired" });
    expect(deliveries.items).toHaveLength(1);
  });

  test("a message that was stamped a day ahead keeps no other from expiring", async () => {
    const { broker, channel } = await setUp(type, { "x-message-ttl": 200 });
    const now = vi.spyOn(Date, "now").mockReturnValue(Date.now() + 86_400_000);
    await send(channel, "q", 1).finally(() => now.mockRestore());
    await send(channel, "q", 2);
    await broker.untilMetric(DROPPED, 2, { reason: "expired" });
  });

  test("x-expires deletes it only once it is unused, and counts what it held", async () => {
    const { broker, channel } = await setUp(type, {});
    const expiring = { "x-expires": 1500 };
    await declare(channel, "used", type, expiring);
    await channel.prefetch(1);
    const deliveries = await consume(channel, "used");
    await declare(channel, "unused", type, expiring);
    await publish(channel, "unused", [1, 2, 3]);
    await broker.untilMetric(DROPPED, 3, { reason: "queue_expired" });
    await eventually(async () => expect((await broker.channel()).checkQueue("unused")).rejects.toThrow("404"));
    await publish(channel, "used", [1]);
    expect((await deliveries.atLeast(1)).map(numberOf)).toEqual([1]);
  });
});
