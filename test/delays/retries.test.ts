import { describe, expect, test } from "vitest";
import { retryWaitMs } from "../../src/queue/delays/retry.ts";
import { startBroker } from "../support/broker.ts";
import { declare, numberOf, publish, QUEUE_TYPES } from "../support/clients.ts";
import { browse, HOUR_MS, runJob, untilCounts, watch } from "./support.ts";

const retrying = (given) =>
  Object.fromEntries(Object.entries(given).map(([name, value]) => [`x-delayed-retry-${name}`, value]));

async function setUp(type, queueArguments) {
  const broker = await startBroker();
  const channel = await broker.channel();
  await declare(channel, "q", type, queueArguments);
  return { broker, channel };
}

test("the wait grows by the minimum, or by the multiplier, up to the maximum", () => {
  const waits = (rule) => [1, 2, 3, 4, 5000].map((count) => retryWaitMs(rule, count));
  expect(waits({ minMs: 100, maxMs: 350 })).toEqual([100, 200, 300, 350, 350]);
  expect(waits({ minMs: 100, maxMs: 1000, multiplier: 2.5 })).toEqual([100, 250, 625, 1000, 1000]);
});

describe.each(QUEUE_TYPES)("a delayed retry in a %s queue", (type) => {
  test("waits longer each time, and holds up nothing", async () => {
    const { channel } = await setUp(type, retrying({ type: "all", min: 100, multiplier: 2 }));
    await publish(channel, "q", [1, 2]);
    await channel.prefetch(1);
    const until = await watch(channel, "q");
    const seen = await until(1);
    const firstAtMs = Date.now();
    channel.nack(seen[0]);
    channel.ack((await until(2))[1]);
    await until(3);
    const secondAtMs = Date.now();
    channel.reject(seen[2], true);
    await until(4);
    expect(seen.map(numberOf)).toEqual([1, 2, 1, 1]);
    expect(seen[2].atMs - firstAtMs).toBeGreaterThanOrEqual(100);
    expect(seen[3].atMs - secondAtMs).toBeGreaterThanOrEqual(200);
    expect(seen[3]).toMatchObject({
      fields: { redelivered: true },
      properties: { headers: { "x-delivery-count": 2 } },
    });
  });

  test.each([
    ["all", ["1", "2", "3"]],
    ["failed", ["2", "3"]],
    ["returned", ["1"]],
    ["disabled", []],
  ])("of type %s delays %j of a nack, a reject and a lost channel, through a restart", async (kind, delayed) => {
    const { broker, channel } = await setUp(type, retrying({ type: kind, min: HOUR_MS }));
    await publish(channel, "q", [1, 2, 3]);
    const [first, second] = [await channel.get("q"), await channel.get("q"), await channel.get("q")];
    channel.nack(first);
    channel.reject(second, true);
    await channel.close();
    await broker.restart();
    await untilCounts(broker, "q", { messages: 3, messages_ready: 3 - delayed.length });
    expect((await browse(broker, "q", "state=delayed")).map(({ payload }) => payload)).toEqual(delayed);
  });

  test("comes from a policy too", async () => {
    const { broker, channel } = await setUp(type);
    const definition = { "delayed-retry-min": HOUR_MS, "delayed-retry-multiplier": 1.5 };
    expect((await broker.api("PUT", "/policies/%2F/retry", { pattern: "", definition })).status).toBe(201);
    await publish(channel, "q", [1]);
    for (const waitMs of [HOUR_MS, 1.5 * HOUR_MS]) {
      const sinceMs = Date.now();
      channel.nack(await channel.get("q"));
      await untilCounts(broker, "q", { messages_delayed: 1 });
      const [{ due_at }] = await browse(broker, "q");
      expect(Math.floor((Date.parse(due_at) - sinceMs) / 60_000)).toBe(waitMs / 60_000);
      await runJob(broker, "q", "release");
    }
  });
});

test("the delivery limit is tested before the delay", async () => {
  const outlet = { "x-delivery-limit": 0, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead" };
  const { broker, channel } = await setUp("quorum", { ...retrying({ min: HOUR_MS }), ...outlet });
  await declare(channel, "dead");
  await publish(channel, "q", [1]);
  channel.nack(await channel.get("q"));
  await untilCounts(broker, "dead", { messages_ready: 1 });
});

test("wrong arguments get 406 with their names", async () => {
  const broker = await startBroker();
  for (const [given, text] of [
    [{ type: "often", min: 1 }, /'x-delayed-retry-type'.*one of/],
    [{ min: 0 }, /'x-delayed-retry-min'/],
    [{ min: "1s" }, /'x-delayed-retry-min'/],
    [{ min: 10, max: 5 }, /'x-delayed-retry-max'.*'x-delayed-retry-min'/],
    [{ type: "all" }, /'x-delayed-retry-type'.*'x-delayed-retry-min'/],
    [{ min: 10, multiplier: 0.5 }, /'x-delayed-retry-multiplier'/],
  ]) {
    const refusal = await declare(await broker.channel(), "q", "quorum", retrying(given)).catch((error) => error);
    expect(refusal).toMatchObject({ code: 406, message: expect.stringMatching(text) });
  }
  const definition = { "delayed-retry-min": 10, "delayed-retry-max": 5 };
  expect((await broker.api("PUT", "/policies/%2F/retry", { pattern: "", definition })).status).toBe(400);
});
