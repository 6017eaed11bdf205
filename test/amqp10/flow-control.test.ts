import { expect, test, vi } from "vitest";
import { mapValue } from "../../src/amqp10/types/value.ts";
import { ConnectionQuota } from "../../src/broker/access/connection-quota.ts";
import { KiB, MiB, usedBytes } from "../overload/support.ts";
import { queueAt, rawSession, SETTLED } from "../support/amqp10.ts";
import { message } from "../support/amqp10-frames.ts";
import { startBroker } from "../support/broker.ts";
import { declare, publish, QUEUE_TYPES, range, readyCount } from "../support/clients.ts";
import { memberNames, startCluster } from "../support/cluster.ts";
import { eventually, standstill } from "../support/waiting.ts";

const BUDGET_BYTES = 256 * KiB;

/** Sends whenever the link has credit, until `stop` is called. */
function flood(link, payload) {
  const state = { sent: 0, isStopped: false, stop: () => Object.assign(state, { isStopped: true }) };
  void link.session.until(() => {
    for (; !state.isStopped && link.credit > 0 && link.session.window > 0; state.sent++) link.transfer(payload);
    return state.isStopped;
  });
  return state;
}

/** Returns a function that passes messages through a queue that needs no disk, on two more links of the session. */
async function siblingsOn(session) {
  const sender = await session.sender("aside");
  const receiver = await session.receiver("aside");
  return async () => {
    const count = receiver.deliveries.items.length + 50;
    await sender.publish(Array(50).fill(Buffer.alloc(KiB)), { header: { durable: false } });
    receiver.flow({ linkCredit: 50 });
    for (const { id } of (await receiver.deliveries.atLeast(count)).slice(-50)) receiver.settle(id);
  };
}

/** A node in an alarm, and a link to its empty queue `q`, with the credit of one whose messages are small. */
async function startAlarmed(settings = {}) {
  const broker = await startBroker(settings);
  const [channel, session] = [await broker.channel(), await rawSession(broker)];
  await declare(channel, "q");
  const sender = await session.sender(queueAt("q"));
  await sender.publish(["1", "2"]);
  await channel.purgeQueue("q");
  await raiseAlarm(broker, session);
  return { broker, channel, session, sender };
}

async function raiseAlarm(broker, session) {
  broker.memory.usedBytes = 1e9;
  await session.until(() => session.window <= 0);
}

test.each(QUEUE_TYPES)("a slow %s queue stops its own link, and the session's others go on", async (type) => {
  const broker = await startBroker({ "credit_flow.log.initial": 40, "credit_flow.log.more_after": 20 });
  const channel = await broker.channel();
  await declare(channel, "q", type);
  const session = await rawSession(broker);
  const siblingsWork = await siblingsOn(session);
  const sender = await session.sender(queueAt("q"));
  broker.disk.hold();
  const traffic = flood(sender, message(Buffer.alloc(KiB)));
  const sent = await standstill(() => traffic.sent, siblingsWork);
  expect([sender.credit, sent * KiB < 4 * MiB]).toEqual([0, true]);
  const holds = (await broker.metrics()).holds("channel");
  expect(holds.map(({ account }) => account)).toContain("queue 'q' in vhost '/'");

  broker.disk.release();
  await session.until(() => traffic.sent > sent);
  traffic.stop();
  await sender.leave();
  expect(await readyCount(channel, "q")).toBe(traffic.sent);
});

test("a queue without a leader stops its own links, which go on when it has one again", async () => {
  const { nodes } = await startCluster();
  const [entry] = nodes;
  const channel = await entry.channel();
  await declare(channel, "q", "quorum", { "x-quorum-initial-group-size": 2 });
  const [, partnerName] = await memberNames(entry, "q");
  const partner = nodes.find(({ name }) => name === partnerName);
  const session = await rawSession(entry);
  const siblingsWork = await siblingsOn(session);
  await partner.stop();

  const senders = [await session.sender(queueAt("q")), await session.sender(undefined)];
  const payload = message(Buffer.alloc(10 * KiB), { properties: { to: queueAt("q") } });
  const floods = senders.map((sender) => flood(sender, payload));
  const sent = await standstill(() => floods[0].sent + floods[1].sent, siblingsWork);
  for (const traffic of floods) traffic.stop();
  expect(senders.map(({ credit }) => credit)).toEqual([0, 0]);

  await partner.start();
  await session.until(() => senders.every(({ credit }) => credit > 0));
  await Promise.all(senders.map((sender) => sender.leave()));
  expect(await readyCount(channel, "q")).toBe(sent);
});

test("1000 idle links that all wake at once stay within the node's bounds, and lose nothing", async () => {
  const broker = await startBroker({ "flow.budget": BUDGET_BYTES });
  const channel = await broker.channel();
  await declare(channel, "q", "quorum");
  const sessions = await Promise.all(range(1, 4).map(() => rawSession(broker)));
  const links = await Promise.all(range(0, 999).map((i) => sessions[i % 4].sender(queueAt("q"))));
  await Promise.all(sessions.map((session) => session.roundTrip()));
  const bystanderWorks = await siblingsOn(await rawSession(broker));
  broker.disk.hold();
  // 32 MiB, which is 128 budgets.
  const payload = message(Buffer.alloc(8 * KiB));
  for (const _ of range(1, 4)) for (const link of links) link.transfer(payload);
  await eventually(async () => expect(await usedBytes(broker, "stuck")).toBeGreaterThan(0));
  await standstill(() => usedBytes(broker, "stuck"), bystanderWorks);
  const metrics = await broker.metrics();
  expect(metrics.value("weir_budget_stuck_bytes")).toBeLessThan(16 * BUDGET_BYTES);
  expect(metrics.value("weir_budget_used_bytes")).toBeLessThan(2 * BUDGET_BYTES);

  broker.disk.release();
  await Promise.all(sessions.map((session) => session.until(() => session.outcomes.size === 1000)));
  expect(await readyCount(channel, "q")).toBe(4000);
});

test("an alarm closes the window, takes what was under way, and lets the session consume", async () => {
  const { broker, channel, session, sender } = await startAlarmed();
  const ids = range(1, 32).map((number) => sender.transfer(message(`${number}`)));
  expect((await sender.outcome(ids.at(-1))).kind).toBe("accepted");
  const receiver = await session.receiver(queueAt("q"), { credit: 32 });
  await receiver.texts(32);
  receiver.settle(0, { kind: "accepted" }, { last: 31 });
  await receiver.leave();
  expect([sender.credit, await readyCount(channel, "q")]).toEqual([0, 0]);

  broker.memory.usedBytes = 0;
  expect(await sender.publish(["after"])).toEqual(["accepted"]);
});

test("a session that is still being counted when an alarm ends gets no frame before its begin", async () => {
  const broker = await startBroker();
  const [bystander, { peer }] = [await rawSession(broker), await rawSession(broker)];
  await raiseAlarm(broker, bystander);
  let counted = () => {};
  const counting = new Promise((resolve) => (counted = resolve));
  const check = vi.spyOn(ConnectionQuota.prototype, "checkChannels").mockReturnValueOnce(counting);
  const beginning = peer.begin();
  await eventually(() => expect(check).toHaveBeenCalled());
  broker.memory.usedBytes = 0;
  await bystander.until(() => bystander.window > 0);
  counted();
  const session = await beginning;
  expect([session.frames.items, session.window > 0]).toEqual([[], true]);
});

test("a client that ignores an alarm is held once the node has taken a few budgets more", async () => {
  const { broker, channel, sender } = await startAlarmed({ "flow.budget": BUDGET_BYTES });
  const ids = range(1, 32).map(() => sender.transfer(message(Buffer.alloc(100 * KiB))));
  await eventually(async () =>
    expect((await broker.metrics()).holds("connection")).toMatchObject([{ gate: "memory_alarm" }]),
  );
  expect(await readyCount(channel, "q")).toBeLessThan(12);
  broker.memory.usedBytes = 0;
  await sender.outcome(ids.at(-1));
  expect(await readyCount(channel, "q")).toBe(32);
});

test("a client that sends beyond its credit loses its link, and beyond its window its session", async () => {
  const { broker, channel, session, sender } = await startAlarmed();
  for (const _ of range(0, sender.credit)) sender.transfer(message("m"));
  expect(await sender.refusal()).toBe("amqp:link:transfer-limit-exceeded");

  const closed = await session.peer.begin();
  (await closed.sender(queueAt("q"))).transfer(message("m"));
  expect(await closed.refusal()).toBe("amqp:session:window-violation");
  broker.memory.usedBytes = 0;
  await publish(channel, "q", [1]);
  expect(await readyCount(channel, "q")).toBe(33);
  expect(await (await session.sender(queueAt("q"))).publish(["m"])).toEqual(["accepted"]);
});

test("a new link that sends large messages to a slow queue does not hold its connection", async () => {
  const broker = await startBroker({ "flow.budget": MiB });
  await declare(await broker.channel(), "q", "quorum");
  const session = await rawSession(broker);
  const siblingsWork = await siblingsOn(session);
  const sender = await session.sender(queueAt("q"));
  await session.until(() => sender.credit > 0);
  broker.disk.hold();
  while (sender.credit > 0) await sender.post(message(Buffer.alloc(MiB)));
  await eventually(async () => expect(await usedBytes(broker, "stuck")).toBeGreaterThan(sender.count * MiB));
  await siblingsWork();
  broker.disk.release();
});

test("an alarm counts a session that has only a link for management among those that it holds", async () => {
  const broker = await startBroker();
  const session = await rawSession(broker);
  const properties = mapValue("symbol", { paired: { type: "boolean", value: true } });
  await session.sender("/management", { ...SETTLED, properties });
  await raiseAlarm(broker, session);
  expect((await broker.metrics()).holds("channel")).toMatchObject([{ gate: "memory_alarm" }]);
});
