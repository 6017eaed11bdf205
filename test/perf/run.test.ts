import { expect, test } from "vitest";
import { AmqpEndpoint } from "../../src/amqp/client/endpoint.ts";
import { DEFAULT_PLAN } from "../../src/cli/perf/plan.ts";
import { runLoad } from "../../src/cli/perf/run.ts";
import { startBroker } from "../support/broker.ts";
import { declare, drain, publish, readyCount } from "../support/clients.ts";
import { startMeddler } from "./meddler.ts";

function load(targets, changes, hooks) {
  const endpoints = [targets].flat().map(({ url }) => new AmqpEndpoint(url));
  return runLoad(endpoints, { ...DEFAULT_PLAN, seconds: 0, messages: 100, ...changes }, hooks);
}

const CLEAN = { lost: 0, pending: 0, repeated: 0, foreign: 0, failures: [] };

test.each([
  { confirmStrategy: "none", ackEvery: 0, sizeBytes: 16 },
  { confirmStrategy: "single", prefetch: 1 },
  { confirmStrategy: "window", inFlight: 7, ackEvery: 8, prefetch: 8 },
  { queueType: "quorum", persistent: true, producers: 5, consumers: 2, queues: 3 },
  { producers: 2, consumers: 5, queues: 2, rate: 2000 },
  { sizeBytes: 300_000, messages: 5 },
])("every message arrives once with %j", async (changes) => {
  const summary = await load(await startBroker(), changes);
  const total = summary.plan.producers * summary.plan.messages;
  const confirmed = changes.confirmStrategy === "none" ? 0 : total;
  expect(summary).toMatchObject({ ...CLEAN, published: total, confirmed, consumed: total, fairness: 1 });
});

test("with deduplication, each message has a key of its own", async () => {
  const broker = await startBroker();
  const summary = await load(broker, { queues: ["q"], producers: 2, deduplicationTtlMs: 60_000 });
  expect(summary).toMatchObject({ ...CLEAN, consumed: 200 });
  expect((await broker.api("GET", "/queues/%2F/q")).body.deduplication).toEqual({ keys: 200, duplicates: 0 });
});

test.each([
  ["single", 1],
  ["window", 10],
  ["pipelined", 10],
])("%s keeps at most %i unconfirmed", async (confirmStrategy, limit) => {
  const meddler = await startMeddler(await startBroker());
  await load(meddler, { confirmStrategy, inFlight: 10, consumers: 0 });
  let published = 0;
  let confirmed = 0;
  for (const { name, deliveryTag } of meddler.methods) {
    if (name === "basic.ack") confirmed = deliveryTag;
    if (name !== "basic.publish") continue;
    const floor = confirmStrategy === "window" ? confirmed - (confirmed % limit) : confirmed;
    expect(++published - floor).toBeLessThanOrEqual(limit);
  }
  expect(published).toBe(100);
});

test("acks come at the interval, and one for the rest", async () => {
  const meddler = await startMeddler(await startBroker());
  await load(meddler, { ackEvery: 40 });
  expect(meddler.sent("basic.ack")).toMatchObject(
    [40, 80, 100].map((deliveryTag) => ({ deliveryTag, multiple: true })),
  );
});

test.each(["pipelined", "none"])(
  "drops and repeats do not cancel out over several consumers (%s)",
  async (confirmStrategy) => {
    const copies = (sequence) => ({ 0: 0, 50: 0, 99: 0, 7: 2, 60: 3 })[sequence] ?? 1;
    const meddler = await startMeddler(await startBroker(), { copies });
    const summary = await load(meddler, {
      confirmStrategy,
      producers: 2,
      consumers: 3,
      ackEvery: 0,
      lossTimeoutSeconds: 1,
    });
    expect(summary).toMatchObject({ published: 200, consumed: 200, lost: 6, repeated: 6, pending: 0 });
  },
);

test("what is still in a queue is pending, not lost", async () => {
  // The first delivery never arrives, so it is never acknowledged, and the others stay in the queue behind it.
  const meddler = await startMeddler(await startBroker(), { copies: () => 0 });
  expect(await load(meddler, { prefetch: 1, lossTimeoutSeconds: 1 })).toMatchObject({ lost: 1, pending: 99 });
});

test("a nacked message is not lost", async () => {
  const broker = await startBroker();
  await declare(await broker.channel(), "full", "classic", { "x-max-length": 10, "x-overflow": "reject-publish" });
  const summary = await load(broker, { queues: ["full"], consumers: 0, confirmStrategy: "single", messages: 30 });
  expect(summary).toMatchObject({ confirmed: 10, nacked: 20, pending: 10, lost: null });
});

test("its own queues are spread over the URIs and removed, and no other is touched", async () => {
  const broker = await startBroker();
  const nodes = [await startMeddler(broker), await startMeddler(broker)];
  await load(nodes, { producers: 2, consumers: 2, queues: 2 });
  for (const node of nodes) {
    const [{ queue }, ...others] = node.sent("queue.declare");
    expect([queue, others]).toEqual([expect.stringMatching(/^weir-perf-/), []]);
    expect(node.sent("basic.consume")).toMatchObject([{ queue }]);
    expect(node.sent("basic.publish")).toHaveLength(100);
    await expect((await broker.channel()).checkQueue(queue)).rejects.toThrow("NOT_FOUND");
  }
});

test("a named queue stays, and a later run drains what an earlier one left", async () => {
  const broker = await startBroker();
  const channel = await broker.channel();
  await load(broker, { queues: ["jobs"], consumers: 0, queueType: "quorum" });
  expect(await readyCount(channel, "jobs")).toBe(100);
  const draining = { queues: ["jobs"], producers: 0, messages: 0, seconds: 0.5, sizeBytes: 16 };
  expect(await load(broker, draining)).toMatchObject({ ...CLEAN, consumed: 100, foreign: 100 });
  expect(await readyCount(channel, "jobs")).toBe(0);
});

test.each([
  [1, "is not empty", [false, false]],
  [0, "has messages that weir perf did not publish", [true, false]],
])("with %i producers, a queue with the messages of others is refused", async (producers, cause, redelivered) => {
  const broker = await startBroker();
  const channel = await broker.channel();
  await declare(channel, "jobs");
  await publish(channel, "jobs", [1, 2]);
  await expect(load(broker, { queues: ["jobs"], producers })).rejects.toThrow(cause);
  expect((await drain(channel, "jobs")).map(({ fields }) => fields.redelivered)).toEqual(redelivered);
});

test.each([1, 7])("a message of another ends the run and stays, with an ack for every %i", async (ackEvery) => {
  const broker = await startBroker();
  const channel = await broker.channel();
  const filling = { queues: ["jobs"], consumers: 0, messages: 10 };
  await load(broker, filling);
  await publish(channel, "jobs", [1], { bodyBytes: 1000 });
  await load(broker, filling);
  const summary = await load(broker, { queues: ["jobs"], producers: 0, messages: 0, ackEvery });
  expect(summary).toMatchObject({ consumed: 10, failures: [expect.stringContaining("did not publish")] });
  const left = (await drain(channel, "jobs")).map(({ properties }) => properties.appId);
  expect(left).toEqual([undefined, ...Array(10).fill("weir-perf")]);
});

test("a broker that blocks stops the producer, and nothing counts as lost", async () => {
  const broker = await startBroker({}, { clockRate: 20 });
  broker.memory.usedBytes = 1e9;
  await broker.untilMetric("rabbitmq_alarms_memory_used_watermark", 1);
  const stopping = new AbortController();
  const onSample = (sample) => sample.blockedConnections === 1 && sample.publishedPerSecond === 0 && stopping.abort();
  const summary = await load(broker, { confirmStrategy: "none", messages: 0 }, { signal: stopping.signal, onSample });
  expect(summary).toMatchObject({
    consumed: 0,
    lost: null,
    pending: summary.published,
    interrupted: true,
    failures: [],
  });
  expect(summary.blockedSeconds).toBeGreaterThan(0);
});

test("a broker that goes away ends the run with a summary", async () => {
  const broker = await startBroker();
  const { failures } = await load(broker, { messages: 0, rate: 10 }, { onReady: () => void broker.stop() });
  expect(failures).toEqual([
    expect.stringContaining(`127.0.0.1:${broker.port}`),
    expect.stringContaining("left to expire"),
  ]);
});
