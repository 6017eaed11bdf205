import { randomBytes } from "node:crypto";
import { cpSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { operatorOf } from "../cli/processes.ts";
import { at, declareDelayed, HOUR_MS, runJob, send, untilCounts } from "../delays/support.ts";
import { startBroker } from "../support/broker.ts";
import { declare, drain, drainNumbers, numberOf, publish, QUEUE_TYPES, range } from "../support/clients.ts";
import { bytesIn } from "../support/processes.ts";
import { eventually } from "../support/waiting.ts";
import { download, newPath, restored, SMALL_SEGMENTS, withoutProgress } from "./support.ts";

/** Publishes numbers without a pause, and acknowledges two in three, so that compaction has bodies to move. */
async function startTraffic(broker, type) {
  const channel = await broker.channel();
  const queue = `busy-${type}`;
  const traffic = { queue, confirmedCount: 0, acked: new Set(), isOver: false };
  await declare(channel, queue, type);
  await channel.consume(queue, (message) => {
    if (traffic.isOver || numberOf(message) % 3 === 0) return;
    traffic.acked.add(numberOf(message));
    channel.ack(message);
  });
  traffic.done = (async () => {
    while (!traffic.isOver) {
      await publish(channel, queue, [traffic.confirmedCount + 1], { bodyBytes: 3000 });
      traffic.confirmedCount++;
    }
  })();
  return traffic;
}

async function definitionsOf(broker) {
  const { users, vhosts, permissions, policies, queues, exchanges, bindings } = (
    await broker.api("GET", "/definitions")
  ).body;
  return { users, vhosts, permissions, policies, queues, exchanges, bindings };
}

test("a backup under traffic restores all that was confirmed and unconsumed before it began", async () => {
  const broker = await startBroker(SMALL_SEGMENTS);
  const channel = await broker.channel();
  await broker.api("PUT", "/vhosts/shop", {});
  await broker.api("PUT", "/users/anna", { password: "a password", tags: "monitoring" });
  await broker.api("PUT", "/permissions/shop/anna", { configure: "^a", write: ".*", read: "" });
  await broker.api("PUT", "/policies/shop/short", { pattern: "^s", definition: { "max-length": 5 } });
  await channel.assertExchange("all", "fanout");
  await declareDelayed(channel, "later");
  for (const type of QUEUE_TYPES) {
    for (const name of ["shared", "delayed"]) await declare(channel, `${name}-${type}`, type);
    await channel.bindQueue(`shared-${type}`, "all", "");
    await send(channel, "", `delayed-${type}`, [[1, at(Date.now() + HOUR_MS)], [2]]);
  }
  await channel.bindQueue("delayed-classic", "later", "key");
  await send(channel, "later", "key", [[3, { "x-delay": HOUR_MS }]]);
  const bodies = [randomBytes(3 * 2 ** 20), randomBytes(2000)];
  for (const body of bodies) channel.publish("all", "", body, { persistent: true, headers: { tenant: "acme" } });
  await channel.waitForConfirms();
  const traffic = await Promise.all(QUEUE_TYPES.map((type) => startTraffic(broker, type)));
  await eventually(() => expect(Math.min(...traffic.map((one) => one.confirmedCount))).toBeGreaterThan(150));

  const file = newPath("weir.backup");
  const confirmedCounts = traffic.map((one) => one.confirmedCount);
  const { status, stdout, stderr } = await operatorOf(broker).attempt(["backup", file]);
  for (const one of traffic) one.isOver = true;
  await Promise.all(traffic.map((one) => one.done));
  expect({ status, stderr: withoutProgress(stderr) }).toEqual({ status: 0, stderr: "" });
  expect(stdout).toMatch(/^The backup of weir at \S+Z is in \S+weir\.backup \([\d.]+MiB\)\.\n$/);
  expect(statSync(file).mode & 0o777).toBe(0o600);
  expect(readdirSync(dirname(file))).toEqual(["weir.backup"]);
  expect(await broker.logged({ msg: "backup sent" })).toMatchObject({ bytes: statSync(file).size });

  const copy = await restored([file]);
  expect(copy.report).toMatch(/Restored the definitions and 7 queues with [\d,]+ messages into/);
  expect(await definitionsOf(copy)).toEqual(await definitionsOf(broker));
  const reader = await copy.channel();
  let busyBytes = 0;
  for (const [i, { queue, acked }] of traffic.entries()) {
    const numbers = await drainNumbers(reader, queue);
    const owed = (number) => number <= confirmedCounts[i] && !acked.has(number);
    expect(numbers.filter(owed)).toEqual(range(1, confirmedCounts[i]).filter(owed));
    expect(numbers).toEqual([...new Set(numbers)].sort((a, b) => a - b));
    expect(numbers).not.toContain(1);
    busyBytes += 4000 * numbers.length;
  }
  expect(bytesIn(copy) - busyBytes, "the shared body is stored once").toBeLessThan(4 * 2 ** 20);
  for (const type of QUEUE_TYPES) {
    const shared = await drain(reader, `shared-${type}`);
    expect(shared.map(({ content }, i) => content.equals(bodies[i]))).toEqual([true, true]);
    expect(shared[0]).toMatchObject({
      fields: { exchange: "all", redelivered: true },
      properties: { headers: { tenant: "acme" } },
    });
    await untilCounts(copy, `delayed-${type}`, { messages_ready: 1, messages_delayed: 1 });
    expect(await drainNumbers(reader, `delayed-${type}`)).toEqual([2]);
    await runJob(copy, `delayed-${type}`, "release");
    await untilCounts(copy, `delayed-${type}`, { messages_ready: 1 });
    expect(await drainNumbers(reader, `delayed-${type}`)).toEqual([1]);
  }
  await runJob(copy, "amq.delayed.later", "release");
  await untilCounts(copy, "delayed-classic", { messages_ready: 1 });
  expect(await drainNumbers(reader, "delayed-classic")).toEqual([3]);
});

test("a backup goes through pipes, and leaves nothing but the log in the new directory", async () => {
  const broker = await startBroker(SMALL_SEGMENTS);
  const channel = await broker.channel();
  await declare(channel, "jobs", "quorum");
  await publish(channel, "jobs", range(1, 300), { bodyBytes: 1000 });
  const { status, stdout, stderr } = await operatorOf(broker).attempt("backup - --formatter json");
  expect(status).toBe(0);
  expect(stderr).toMatch(/weir: The backup of weir at \S+ was written to stdout/);

  const copy = await restored(["-"], stdout);
  expect(readdirSync(copy.dataDir).filter((name) => !/^\d+\.(log|index)$/.test(name))).toEqual(["lock"]);
  expect(await drainNumbers(await copy.channel(), "jobs")).toEqual(range(1, 300));
});

test("a backup of a migrated node restores the messages that 0.1.0 stored", async () => {
  const dataDir = newPath("data");
  cpSync(fileURLToPath(new URL("../fixtures/format-1/data", import.meta.url)), dataDir, { recursive: true });
  const broker = await startBroker({}, { dataDir });
  const file = newPath("weir.backup");
  writeFileSync(file, await download(broker));
  const copy = await restored([file]);
  const countsIn = async (node) => (await node.api("GET", "/queues?columns=vhost,name,messages")).body;
  const counts = await countsIn(broker);
  expect(counts.some(({ messages }) => messages > 0)).toBe(true);
  await eventually(async () => expect(await countsIn(copy)).toEqual(counts));
});
