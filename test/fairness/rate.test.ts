import { describe, expect, test } from "vitest";
import { DeliveryRate } from "../../src/queue/fairness/delivery-rate.ts";
import { untilCounts, watch } from "../delays/support.ts";
import { untilFlow } from "../diagnosis/troubles.ts";
import { declare, numbered, publish, publishOne, QUEUE_TYPES, range } from "../support/clients.ts";
import { startCluster } from "../support/cluster.ts";
import { eventually } from "../support/waiting.ts";
import { numbersOf, setPolicy, setUp } from "./support.ts";

test("a burst is at most a second's worth, however long the queue has rested", () => {
  let nowMs = 0;
  const rate = new DeliveryRate({ nowMs: () => nowMs }, 0, () => {});
  expect(rate.refill(100)).toBe(0);
  nowMs = 250;
  expect(rate.refill(100)).toBe(25);
  nowMs = 3_600_000;
  expect([100, 10, 0].map((perSecond) => rate.refill(perSecond))).toEqual([100, 10, 0]);
});

describe.each(QUEUE_TYPES)("the delivery rate of a %s queue", (type) => {
  test("is changed live by a policy, where 0 pauses it, also through a restart", async () => {
    const { broker, channel } = await setUp(type);
    await setPolicy(broker, { "delivery-rate": 0 });
    await publish(channel, "q", range(1, 20));
    await broker.restart();
    const again = await broker.channel();
    const until = await watch(again, "q", { noAck: true });
    expect(await again.get("q")).toBe(false);
    await untilCounts(broker, "q", { messages_ready: 20, delivery_rate: 0 });
    await setPolicy(broker, { "delivery-rate": 1 });
    await until(1);
    await broker.api("DELETE", "/policies/%2F/p");
    expect(numbersOf(await until(20))).toEqual(range(1, 20));
  });

  test("leaves TTLs and length limits at work beside a consumer with room", async () => {
    const { broker, channel } = await setUp(type, { "x-delivery-rate": 0, "x-max-length": 3 });
    await watch(channel, "q");
    await publish(channel, "q", range(1, 10));
    await untilCounts(broker, "q", { messages: 3 });
    await setPolicy(broker, { "message-ttl": 50 });
    await untilCounts(broker, "q", { messages: 0 });

    await declare(channel, "full", type, { "x-delivery-rate": 0, "x-max-length": 1, "x-overflow": "reject-publish" });
    await watch(channel, "full");
    await publishOne(channel, "full", numbered(1));
    await publish(channel, "full", [2]).catch(() => {});
    await untilCounts(broker, "full", { messages: 1 });
  });
});

test("the rate counts the consumers of all nodes together", async () => {
  const { nodes } = await startCluster(2);
  const channel = await nodes[0].channel();
  await declare(channel, "q", "quorum", { "x-delivery-rate": 100 });
  const timesMs = [];
  const take = () => timesMs.push(performance.now());
  for (const node of nodes) await (await node.channel()).consume("q", take, { noAck: true });
  const startMs = performance.now();
  await publish(channel, "q", range(1, 160));
  await eventually(() => expect(timesMs).toHaveLength(160));
  for (const [i, atMs] of timesMs.entries()) expect(i).toBeLessThanOrEqual(100 + (atMs - startMs) / 10);
});

test("the diagnosis names the rate, and not the consumers", async () => {
  const { broker, channel } = await setUp("classic", { "x-delivery-rate": 2 }, { clockRate: 20 });
  await publish(channel, "q", range(1, 5000));
  await channel.prefetch(1);
  await channel.consume("q", (message) => channel.ack(message));
  const expectOnly = (sentence) =>
    untilFlow(broker, ({ findings }) =>
      expect(findings.filter(({ cause }) => cause !== "slow_disk")).toMatchObject([
        { cause: "delivery_rate", sentence: expect.stringMatching(sentence) },
      ]),
    );
  await expectOnly(/^queue q has [\d,]+ messages waiting: its delivery rate is limited to 2 a second$/);
  await setPolicy(broker, { "delivery-rate": 0 });
  await expectOnly(/it is paused by a delivery rate of 0$/);
});
