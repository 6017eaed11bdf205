// Each test ends by checking that no gate but its own has held anyone.
import { expect, onTestFinished, test, vi } from "vitest";
import { Budget } from "../../src/flow/budget.ts";
import { TURN_BYTES } from "../../src/flow/share.ts";
import { startBroker } from "../support/broker.ts";
import { declare, drainNumbers, numberOf, publish, QUEUE_TYPES, range, readyCount } from "../support/clients.ts";
import { Flood } from "../support/flood.ts";
import { eventually, standstill } from "../support/waiting.ts";

const RECEIVED = "rabbitmq_global_messages_received_total";
const QUEUE_LABEL = "queue 'q' in vhost '/'";

/** A broker with the queue `q`, and a bystander whose round of work needs no disk. */
async function setUp(type, settings) {
  // A held disk makes a queue stuck, and it is then good for only a small part of the budget.
  const broker = await startBroker({ "flow.budget": "1GiB", ...settings });
  const channel = await broker.channel();
  await declare(channel, "q", type);
  await channel.assertQueue("aside", { durable: false });
  let rounds = 0;
  const bystanderWorks = async () => {
    await publish(channel, "aside", [++rounds], { persistent: false });
    expect(numberOf(await channel.get("aside", { noAck: true }))).toBe(rounds);
  };
  const admitted = async () => (await broker.metric(RECEIVED)) - rounds;
  return { broker, channel, bystanderWorks, admitted };
}

/** Floods until the client is held and TCP pushes back, and returns how many messages it has sent. */
async function floodUntilHeld({ broker, bystanderWorks }, client, options, routingKey = "q") {
  const flood = new Flood(client, routingKey, options);
  await eventually(async () => expect((await broker.metrics()).holds("connection").map(nameOf)).toContain(client.name));
  return flood.stopWhenPushedBack(bystanderWorks);
}

function nameOf({ name }) {
  return name;
}

async function expectAllInOrder({ channel }, client, sent) {
  await client.call("queue.declare", { queue: "q", passive: true });
  expect(await drainNumbers(channel, "q")).toEqual(range(1, sent));
}

test("credit: a log that falls behind holds a classic queue, the queue its channel, and the channel its socket", async () => {
  const scene = await setUp("classic");
  const { broker } = scene;
  const client = await broker.raw();
  broker.disk.hold();
  const sent = await floodUntilHeld(scene, client);

  // The queue's 4000, the channel's 400 and the reader's 400, and the first two can be overdrawn by a batch.
  const admitted = await scene.admitted();
  expect(admitted).toBeGreaterThanOrEqual(4000);
  expect(admitted).toBeLessThanOrEqual(4000 + 400 + 400 + 2 * 200);
  const metrics = await broker.metrics();
  expect(metrics.holds("queue")).toEqual([{ name: QUEUE_LABEL, gate: "credit", account: "the log" }]);
  expect(metrics.holds("channel")).toEqual([{ name: `${client.name} (1)`, gate: "credit", account: QUEUE_LABEL }]);
  expect(metrics.holds("connection")).toEqual([{ name: client.name, gate: "credit", account: QUEUE_LABEL }]);
  expect(metrics.value("weir_connections", { state: "flow" })).toBe(1);
  expect(metrics.value("weir_connections", { state: "running" })).toBe(1);

  broker.disk.release();
  await expectAllInOrder(scene, client, sent);
  expect((await broker.metrics()).gatesThatHeld).toEqual(["credit"]);
  await broker.untilMetric("weir_connections", 2, { state: "running" });
});

test("credit: a channel that waits for a declare takes exactly its initial credit", async () => {
  const scene = await setUp("classic", { "credit_flow.initial": 10, "credit_flow.more_after": 5 });
  const { broker } = scene;
  const client = await broker.raw();
  broker.disk.hold();
  client.send("queue.declare", { queue: "new", durable: true });
  for (const number of range(1, 10)) client.publish("q", String(number));
  await client.call("channel.open", { channel: 2 });
  expect((await broker.metrics()).gatesThatHeld).toEqual([]);

  client.publish("q", "11");
  const hold = { name: client.name, gate: "credit", account: "channel 1" };
  await eventually(async () => expect((await broker.metrics()).holds("connection")).toEqual([hold]));
  broker.disk.release();
  await client.next("queue.declare-ok");
  await expectAllInOrder(scene, client, 11);
  expect((await broker.metrics()).gatesThatHeld).toEqual(["credit"]);
});

test.each([
  [32, {}],
  [4, { "quorum_queue.commands_soft_limit": 4 }],
])("soft_limit: more than %i pending commands pause the socket, and all resumes in order", async (limit, settings) => {
  const scene = await setUp("quorum", settings);
  const { broker } = scene;
  const client = await broker.raw();
  broker.disk.hold();
  const sent = await floodUntilHeld(scene, client);

  const metrics = await broker.metrics();
  expect(metrics.value("weir_pending_commands", { queue_type: "quorum" })).toBeGreaterThan(limit);
  // A command holds 64 KiB at most, and the reader may still use up its credit.
  expect(await scene.admitted()).toBeLessThanOrEqual((limit + 1) * 66 + 400);
  expect(metrics.holds("connection")).toEqual([{ name: client.name, gate: "soft_limit", account: QUEUE_LABEL }]);
  expect(metrics.value("weir_connections", { state: "flow" })).toBe(1);
  expect(metrics.value("weir_connections", { state: "running" })).toBe(1);

  broker.disk.release();
  await expectAllInOrder(scene, client, sent);
  expect((await broker.metrics()).gatesThatHeld).toEqual(["soft_limit"]);
  await broker.untilMetric("weir_pending_commands", 0);
});

test.each(QUEUE_TYPES)("budget: publishers to a %s queue share one bound, and a light one gets by", async (type) => {
  const budgetBytes = 256 * 1024;
  // Without reviews no queue counts as stuck, however long this machine takes.
  const review = vi.spyOn(Budget.prototype, "review").mockImplementation(() => {});
  onTestFinished(() => review.mockRestore());
  const scene = await setUp(type, { "flow.budget": budgetBytes });
  const { broker, channel } = scene;
  await declare(channel, "second", type);
  // Only a leader answers this, and a queue without one is stuck at once.
  for (const queue of ["q", "second"]) await readyCount(channel, queue);
  const [first, second] = [await broker.raw(), await broker.raw()];
  broker.disk.hold();
  const sentFirst = await floodUntilHeld(scene, first, { bodyBytes: 10_000 });
  const admittedFirst = await scene.admitted();
  const sentSecond = await floodUntilHeld(scene, second, { bodyBytes: 10_000 }, "second");

  const metrics = await broker.metrics();
  expect(metrics.value("weir_budget_used_bytes")).toBeGreaterThanOrEqual(budgetBytes);
  // The first overdraws by the turn that it has begun, and the second gets the 16 KiB that every connection is sure of.
  expect(admittedFirst).toBeLessThanOrEqual(Math.ceil((budgetBytes + TURN_BYTES) / 10_000));
  expect((await scene.admitted()) - admittedFirst).toBe(2);
  expect(metrics.value("weir_budget_stuck_bytes")).toBe(0);
  expect(metrics.holds("connection").map(({ gate }) => gate)).toEqual(["budget", "budget"]);

  broker.disk.release();
  await expectAllInOrder(scene, first, sentFirst);
  await second.call("queue.declare", { queue: "second", passive: true });
  expect(await drainNumbers(channel, "second")).toEqual(range(1, sentSecond));
  expect((await broker.metrics()).gatesThatHeld).toEqual(["budget"]);
  expect(await broker.metric("weir_budget_used_bytes")).toBe(0);
});

test("mailbox: what gathers behind a waiting declare is bounded in bytes", async () => {
  const scene = await setUp("classic");
  const { broker } = scene;
  const client = await broker.raw();
  broker.disk.hold();
  client.send("queue.declare", { queue: "new", durable: true });
  // Just over 1 MiB, in far fewer messages than its credit allows.
  for (const _ of range(1, 22)) client.publish("nowhere", Buffer.alloc(50_000));
  const hold = { name: client.name, gate: "mailbox", account: "its own channels" };
  await eventually(async () => expect((await broker.metrics()).holds("connection")).toEqual([hold]));
  const sent = await floodUntilHeld(scene, client, { bodyBytes: 50_000, persistent: false });
  expect(await scene.admitted()).toBe(0);

  broker.disk.release();
  await client.next("queue.declare-ok");
  await expectAllInOrder(scene, client, sent);
  expect((await broker.metrics()).gatesThatHeld).toEqual(["mailbox"]);
});

test("outbox: a client that reads none of its returns is no longer read", async () => {
  const scene = await setUp("classic", { max_message_size: 65_536 });
  const { broker } = scene;
  const client = await broker.raw();
  client.socket.pause();
  const sent = await floodUntilHeld(scene, client, { bodyBytes: 50_000, mandatory: true }, "nowhere");

  expect((await broker.metrics()).holds("connection")).toMatchObject([{ name: client.name, gate: "outbox" }]);
  expect(await scene.admitted()).toBeLessThan(sent);

  client.socket.resume();
  await client.roundTrip();
  expect(client.received("basic.return").map(numberOf)).toEqual(range(1, sent));
  expect((await broker.metrics()).gatesThatHeld).toEqual(["outbox"]);
});

test.each(QUEUE_TYPES.flatMap((type) => [true, false].map((noAck) => ({ type, noAck }))))(
  "outbox: a consumer that stops reading leaves messages in a $type queue (noAck: $noAck)",
  async ({ type, noAck }) => {
    const count = 600;
    const { broker, channel } = await setUp(type);
    // In steps, so that no gate holds the publisher.
    for (let last = 20; last <= count; last += 20)
      await publish(channel, "q", range(last - 19, last), { bodyBytes: 50_000 });
    const client = await broker.raw();
    client.socket.pause();
    client.send("basic.consume", { queue: "q", noAck });
    await broker.untilMetric("rabbitmq_consumers", 1);

    // Dispatch may wait for a sync, so the other work includes one.
    await declare(channel, "synced");
    const ready = await standstill(
      () => readyCount(channel, "q"),
      () => publish(channel, "synced", [0]),
    );
    expect(ready).toBeLessThan(count);
    expect(ready).toBeGreaterThan(count / 2);

    client.socket.resume();
    await client.inbox.until(() => client.received("basic.deliver").length === count);
    expect(client.received("basic.deliver").map(numberOf)).toEqual(range(1, count));
    expect((await broker.metrics()).gatesThatHeld.filter((gate) => gate !== "outbox")).toEqual([]);
  },
);
