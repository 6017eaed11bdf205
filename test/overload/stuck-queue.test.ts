import { expect, test } from "vitest";
import { startBroker } from "../support/broker.ts";
import { declare, drainNumbers, numbered, publish, range } from "../support/clients.ts";
import { memberNames, startCluster } from "../support/cluster.ts";
import { Flood } from "../support/flood.ts";
import { eventually, standstill } from "../support/waiting.ts";

const BUDGET_BYTES = 256 * 1024;
const STUCK = "weir_budget_stuck_bytes";

/** Passes four budgets through a queue that needs no disk. */
async function heavyBystanderOn(node) {
  const channel = await node.channel();
  await channel.assertQueue("aside", { durable: false });
  return async () => {
    await publish(channel, "aside", range(1, 100), { bodyBytes: 10_000, persistent: false });
    expect(await drainNumbers(channel, "aside")).toEqual(range(1, 100));
  };
}

test("a queue without a majority stalls no bystander, light or heavy, and raises no alarm", async () => {
  const { nodes } = await startCluster(3, { "flow.budget": BUDGET_BYTES });
  const [entry] = nodes;
  const light = await entry.channel();
  await declare(light, "q", "quorum", { "x-quorum-initial-group-size": 2 });
  await declare(light, "quiet");
  const [, partnerName] = await memberNames(entry, "q");
  const heavyWorks = await heavyBystanderOn(entry);
  await nodes.find(({ name }) => name === partnerName).stop();

  const clients = await Promise.all(range(1, 3).map(() => entry.raw()));
  const floods = clients.map((client) => new Flood(client, "q", { bodyBytes: 10_000 }));
  const holds = clients.map(({ name }) => ({ name, gate: "budget", account: "queue 'q' in vhost '/'" }));
  await eventually(async () =>
    expect((await entry.metrics()).holds("connection")).toEqual(expect.arrayContaining(holds)),
  );
  await standstill(() => floods.reduce((sum, { sent }) => sum + sent, 0), heavyWorks);
  await publish(light, "quiet", [1]);

  const metrics = await entry.metrics();
  expect(metrics.value(STUCK)).toBeGreaterThan(0);
  expect(metrics.value(STUCK)).toBeLessThan(2 * BUDGET_BYTES);
  expect(metrics.value("weir_budget_used_bytes")).toBe(0);
  expect(metrics.gatesThatHeld.filter((gate) => gate.endsWith("_alarm"))).toEqual([]);
});

test("a large commit to a stuck queue waits for it, and leaves the budget to others", async () => {
  const broker = await startBroker({ "flow.budget": BUDGET_BYTES });
  const channel = await broker.channel();
  await declare(channel, "q", "quorum");
  const heavyWorks = await heavyBystanderOn(broker);
  const client = await broker.raw();
  await client.call("tx.select");
  // More than the pool for stuck bytes holds.
  for (const number of range(1, 100)) client.publish("q", numbered(number, 50_000));
  await client.roundTrip();
  broker.disk.hold();
  client.send("tx.commit");
  await eventually(async () => expect(await broker.metric(STUCK)).toBeGreaterThan(0));
  await heavyWorks();
  expect(await broker.metric(STUCK)).toBeLessThan(2 * BUDGET_BYTES);

  broker.disk.release();
  await client.next("tx.commit-ok");
  expect(await drainNumbers(channel, "q")).toEqual(range(1, 100));
});
