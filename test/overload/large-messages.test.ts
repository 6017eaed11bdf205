import { expect, test } from "vitest";
import { spawnBroker, startBroker } from "../support/broker.ts";
import { declare, drain, drainNumbers, numbered, numberOf, publish, range, readyCount } from "../support/clients.ts";
import { Arrivals, eventually } from "../support/waiting.ts";
import { framesOf, MiB } from "./support.ts";

const RESERVED = "weir_reserved_bytes";
/** Each pool for large messages then has 1 MiB. */
const SMALL_BUDGET = { "flow.budget": 64 * 1024 };

test("a client that stops in mid-message stalls nobody, and is closed only when others need its room", async () => {
  const broker = await startBroker(SMALL_BUDGET, { clockRate: 5 });
  const channel = await broker.channel();
  await declare(channel, "q");
  const client = await broker.raw();
  client.write(...framesOf(numbered(0, MiB)).slice(0, 10));
  await broker.untilMetric(RESERVED, MiB);

  await publish(channel, "q", range(1, 50), { bodyBytes: 10_000 });
  await publish(channel, "q", [51], { bodyBytes: 3 * MiB });
  expect(client.received("connection.close")).toEqual([]);
  await publish(channel, "q", [52], { bodyBytes: MiB });
  expect((await client.next("connection.close")).replyText).toContain("a large message came too slowly");
  expect(await drainNumbers(channel, "q")).toEqual(range(1, 52));
  const metrics = await broker.metrics();
  expect(metrics.value(RESERVED)).toBe(0);
  expect(metrics.gatesThatHeld).toEqual(["budget"]);
});

test("large messages that are interleaved on two channels all arrive, though only one fits the pool", async () => {
  const broker = await startBroker(SMALL_BUDGET);
  const channel = await broker.channel();
  await declare(channel, "q");
  const clients = [await broker.raw(), await broker.raw()];
  for (const client of clients) await client.call("channel.open", { channel: 2 });
  for (const [i, client] of clients.entries()) {
    const [first, second] = [1, 2].map((id) => framesOf(numbered(2 * i + id, MiB), id));
    client.write(...first.flatMap((frame, at) => [frame, second[at]]));
  }
  await eventually(async () => expect(await readyCount(channel, "q")).toBe(4));
  const messages = await drain(channel, "q");
  expect(messages.map(numberOf).sort()).toEqual(range(1, 4));
  for (const message of messages) expect(message.content.equals(numbered(numberOf(message), MiB))).toBe(true);
  expect(await broker.metric(RESERVED)).toBe(0);
});

test("a large message to a wide fan-out is copied only as the budget allows, and keeps its place", async () => {
  const broker = await startBroker(SMALL_BUDGET);
  const channel = await broker.channel();
  const queues = range(1, 20).map((number) => `q${number}`);
  for (const [i, queue] of queues.entries()) {
    await declare(channel, queue, i % 2 ? "quorum" : "classic");
    await channel.bindQueue(queue, "amq.fanout", "");
  }
  broker.disk.hold();
  for (const [number, bytes] of [MiB / 2, 10, MiB / 2, 10].entries())
    channel.publish("amq.fanout", "", numbered(number, bytes), { persistent: true });
  // The pool for stuck bytes takes two copies, and with the third the budget is spent for good.
  await eventually(async () => expect(await broker.metric("weir_budget_stuck_bytes")).toBeGreaterThan(1.5 * MiB));
  const metrics = await broker.metrics();
  expect(metrics.value("weir_budget_used_bytes") + metrics.value("weir_budget_stuck_bytes")).toBeLessThan(2 * MiB);

  broker.disk.release();
  await channel.waitForConfirms();
  for (const queue of queues) expect(await drainNumbers(channel, queue)).toEqual(range(0, 3));
});

test("200 clients that each send 16 MiB at once stall no bystander and raise no alarm", async () => {
  const broker = await spawnBroker({ "vm_memory_high_watermark.absolute": "400MiB" });
  const bystander = await broker.channel();
  await declare(bystander, "q", "classic", { "x-max-length": 1 });
  await declare(bystander, "aside");
  const clients = await Promise.all(range(1, 200).map(() => broker.raw()));
  await Promise.all(clients.map((client) => client.call("confirm.select")));
  const bytes = Buffer.concat(framesOf(Buffer.alloc(16 * MiB)));
  const confirms = new Arrivals();
  for (const client of clients) {
    client.socket.write(bytes);
    client.next("basic.ack").then(confirms.add, (error) => confirms.end(error.message));
  }

  // Progress is counted in the others' confirms, so the speed of the machine does not matter.
  let rounds = 0;
  let longestWait = 0;
  for (let before = 0; before < clients.length; before = confirms.items.length) {
    await publish(bystander, "aside", [++rounds], { persistent: false });
    expect(numberOf(await bystander.get("aside", { noAck: true }))).toBe(rounds);
    longestWait = Math.max(longestWait, confirms.items.length - before);
    await confirms.atLeast(before + 1);
  }
  expect(longestWait).toBeLessThan(clients.length / 4);
  expect(broker.process.stdout).not.toContain('"resource":"memory"');
  expect((await broker.metrics()).gatesThatHeld).toEqual(["budget"]);
}, 180_000);
