// What an operator sees of the sessions and links of AMQP 1.0.
import { expect, test } from "vitest";
import { grant, startGuarded, user } from "../access/support.ts";
import { clientOf } from "../api/support.ts";
import { operatorOf } from "../cli/processes.ts";
import { queueAt, rawSession, SETTLED } from "../support/amqp10.ts";
import { message } from "../support/amqp10-frames.ts";
import { startBroker } from "../support/broker.ts";
import { consume, declare, publish, range } from "../support/clients.ts";
import { startCluster } from "../support/cluster.ts";
import { eventually } from "../support/waiting.ts";
import { untilFlow } from "./troubles.ts";

const NAMED = { containerId: "orders-api" };
const DURABLE = { header: { durable: true } };

async function pathOfConnection(api) {
  const { name } = (await api.get("/connections")).find(({ protocol }) => protocol === "AMQP 1-0");
  return `/connections/${encodeURIComponent(name)}`;
}

/** Sends for as long as the link gets credit. */
async function keepSending(link) {
  for (;;) await link.post(message("x", DURABLE));
}

test("any node lists the sessions and links of a connection, with their credit", async () => {
  const [node, other] = (await startCluster(2)).nodes;
  await declare(await node.channel(), "orders");
  const session = await rawSession(node, NAMED);
  const sender = await session.sender(queueAt("orders"), { name: "out" });
  await session.sender(undefined, { name: "anywhere", ...SETTLED });
  await sender.publish(["1", "2"]);
  await (await session.receiver(queueAt("orders"), { name: "in", credit: 5, maxMessageSize: 9000 })).texts(2);
  await session.roundTrip();

  const api = clientOf(other);
  const path = await pathOfConnection(api);
  expect(await api.get(path)).toMatchObject({ container_id: "orders-api", state: "running", held_by: null });
  const sent = { target_address: "/queues/orders", delivery_count: 2, credit: sender.credit, unconfirmed_messages: 0 };
  expect(await api.get(`${path}/sessions`)).toMatchObject([
    {
      channel_number: 0,
      next_incoming_id: 2,
      incoming_window: session.window,
      next_outgoing_id: 2,
      outgoing_unsettled_deliveries: 2,
      link_count: 3,
      incoming_links: [
        { handle: 0, link_name: "out", snd_settle_mode: "unsettled", max_message_size: 16 * 2 ** 20, ...sent },
        { link_name: "anywhere", snd_settle_mode: "settled", target_address: null },
      ],
      outgoing_links: [
        {
          link_name: "in",
          source_address: "/queues/orders",
          queue_name: "orders",
          send_settled: false,
          max_message_size: 9000,
          credit: 3,
        },
      ],
    },
  ]);
  expect((await api.get(`${path}/sessions?links=false`))[0]).not.toHaveProperty("incoming_links");
  expect(await api.get("/consumers")).toMatchObject([{ consumer_tag: "in", link_credit: 3 }]);
  const { weir } = operatorOf(other);
  expect(await weir("link list")).toMatch(/ in +outgoing +\/queues\/orders +running +3 /);
  expect(await weir("session list")).toMatch(/\(0\) +guest +\/ +running +3 /);

  const metrics = await node.metrics();
  expect(metrics.value("weir_sessions")).toBe(1);
  expect(metrics.all("weir_links").map(({ value }) => value)).toEqual([2, 1]);
  expect(metrics.value("weir_link_credit", { direction: "outgoing" })).toBe(3);

  const { name } = (await api.get("/connections")).find(({ protocol }) => protocol === "AMQP 0-9-1");
  expect((await other.api("GET", `/connections/${encodeURIComponent(name)}/sessions`)).status).toBe(400);
  expect((await other.api("GET", "/connections/none/sessions")).status).toBe(404);
  expect((await other.api("GET", "/health/checks/protocol-listener/amqp10,AMQP1.0")).status).toBe(200);
});

test("RabbitMQ's global metrics count each protocol by itself", async () => {
  const node = await startBroker();
  const channel = await node.channel();
  await declare(channel, "q");
  await publish(channel, "q", [1]);
  const session = await rawSession(node);
  await (await session.sender(queueAt("q"))).publish(["2", "3"]);
  await (await session.sender("/exchanges/amq.direct")).publish(["nowhere"]);
  const receiver = await session.receiver(queueAt("q"), { credit: 1 });
  receiver.settle((await receiver.deliveries.atLeast(1))[0].id);
  await session.roundTrip();
  await (await consume(channel, "q")).atLeast(2);
  const metrics = await node.metrics();
  const both = (name) => ["amqp091", "amqp10"].map((protocol) => metrics.value(`rabbitmq_${name}`, { protocol }));
  const expected = {
    global_publishers: [1, 2],
    global_consumers: [1, 1],
    global_messages_received_total: [1, 3],
    global_messages_received_confirm_total: [1, 3],
    global_messages_routed_total: [1, 2],
    global_messages_confirmed_total: [1, 2],
    global_messages_unroutable_returned_total: [0, 1],
    global_messages_delivered_total: [2, 1],
    global_messages_acknowledged_total: [0, 1],
    message_size_bytes_count: [1, 3],
  };
  expect(Object.fromEntries(Object.keys(expected).map((name) => [name, both(name)]))).toEqual(expected);
  expect((await clientOf(node).get("/overview")).message_stats).toMatchObject({ publish: 4, deliver: 3, ack: 1 });
});

test("each queue that holds links is named, though their connection is still read", async () => {
  const node = await startBroker();
  const channel = await node.channel();
  for (const queue of ["orders", "bills"]) await declare(channel, queue);
  await channel.assertQueue("light", { durable: false });
  const session = await rawSession(node, NAMED);
  const hostile = `\u001b[2J"\n${"x".repeat(150)}`;
  const links = [
    await session.sender(queueAt("orders"), { name: hostile }),
    ...(await Promise.all(range(1, 2).map(() => session.sender(queueAt("bills"))))),
  ];
  await session.sender(queueAt("light"));
  node.disk.hold();
  for (const link of links) void keepSending(link);
  const flow = await untilFlow(node, ({ findings }) =>
    expect(
      findings
        .filter(({ held }) => held > 0)
        .map(({ sentence }) => sentence.split(":")[0])
        .sort(),
    ).toEqual(["2 links of orders-api are held by queue bills", "A link of orders-api is held by queue orders"]),
  );
  expect(flow.totals.held).toBe(1);
  expect(flow.connections).toMatchObject([{ state: "flow", channel: { is_held: true, credit_limit: null } }]);

  const api = clientOf(node);
  const path = await pathOfConnection(api);
  expect(await api.get(path)).toMatchObject({ state: "flow", held_by: { account: expect.stringMatching(/^queue /) } });
  expect((await api.get(`${path}/links`)).map(({ state, held_by }) => [state, held_by?.account])).toEqual([
    ...["orders", "bills", "bills"].map((queue) => ["flow", `queue '${queue}' in vhost '/'`]),
    ["running", undefined],
  ]);
  const metrics = await node.metrics();
  expect(metrics.value("weir_links_held")).toBe(3);
  expect(metrics.value("weir_connections", { state: "flow" })).toBe(1);
  expect(metrics.value("weir_gate_held_seconds_total", { party: "link" })).toBeGreaterThan(0);
  expect(metrics.holds("link").map(({ name }) => name.split("(0) ")[1])).toContain(`0 ${hostile.slice(0, 100)}`);
  const { weir } = operatorOf(node);
  expect(await weir("flow")).toMatch(/ account +link +window\n/);
  expect(await weir("link list")).toContain('\\u001b[2J"');
});

test("an alarm blocks the connection that has a sender, and not the one that only receives", async () => {
  const node = await startBroker();
  await declare(await node.channel(), "orders");
  await (await rawSession(node, { containerId: "worker" })).receiver(queueAt("orders"), { credit: 1 });
  await (await rawSession(node, NAMED)).sender(queueAt("orders"));
  node.memory.usedBytes = 700 * 1024 * 1024;
  const flow = await untilFlow(node, ({ summary }) =>
    expect(summary).toMatch(/^A link of orders-api is blocked by the memory alarm on weir/),
  );
  expect(flow.connections).toMatchObject([{ state: "blocked", channel: { session: { incoming_window: 0 } } }]);
  const states = (await clientOf(node).get("/connections")).map((row) => [row.container_id, row.state]);
  expect(Object.fromEntries(states)).toMatchObject({ worker: "blocking", "orders-api": "blocked" });
  node.memory.usedBytes = 0;
  await untilFlow(node, ({ totals }) => expect(totals.held).toBe(0));
});

test("advice about a receiver speaks of link credit, and one that bounds its credit does not hoard", async () => {
  const node = await startBroker({}, { clockRate: 20 });
  const channel = await node.channel();
  const session = await rawSession(node, { containerId: "worker" });
  for (const [queue, count, credit] of [
    ["starved", 10, 0],
    ["bounded", 150, 150],
    ["hoarded", 150, 100_000],
  ]) {
    await declare(channel, queue);
    await publish(channel, queue, range(1, count));
    const receiver = await session.receiver(queueAt(queue), { credit });
    if (credit > 0) await receiver.texts(count);
  }
  const about = ({ findings }, queue) => findings.find((finding) => finding.queue?.name === queue);
  const flow = await untilFlow(node, (body) => expect(about(body, "hoarded")?.cause).toBe("consumer_hoards"));
  expect(about(flow, "hoarded").sentence).toMatch(/^worker keeps giving link credit and holds 150 messages/);
  expect(about(flow, "bounded")?.cause).not.toBe("consumer_hoards");
  const later = await untilFlow(node, (body) => expect(about(body, "starved")?.cause).toBe("consumer_credit"));
  expect(about(later, "starved").sentence).toMatch(/10 messages waiting: its consumer has no link credit left$/);
  expect(JSON.stringify([flow.findings, later.findings].flat().map(({ advice }) => advice))).not.toMatch(/prefetch/);
  expect(await node.metric("weir_consumers_stalled", { reason: "credit" })).toBe(2);
});

test("a connection's many links are each listed once, and only to those who may see it", async () => {
  const node = await startGuarded();
  await node.change(user("clerk", { tags: ["management"] }), grant("clerk"));
  const { peer } = await rawSession(node);
  for (const _ of range(1, 4)) {
    const session = await peer.begin();
    await Promise.all(range(1, 200).map(() => session.sender("/exchanges/amq.direct")));
  }
  const api = clientOf(node);
  const path = await pathOfConnection(api);
  const links = await api.get("/links");
  expect([links.length, new Set(links.map((link) => `${link.channel_number} ${link.handle}`)).size]).toEqual([
    800, 800,
  ]);
  expect((await api.get(`${path}/sessions`)).map((of) => of.incoming_links.length)).toEqual([0, 200, 200, 200, 200]);
  node.memory.usedBytes = 700 * 1024 * 1024;
  await eventually(async () => expect(await node.metric("weir_links_held", { gate: "memory_alarm" })).toBe(800));
  expect((await node.metrics()).holds("link")).toHaveLength(20);

  const asClerk = (route) => node.api("GET", route, undefined, { authorization: `Basic ${btoa("clerk:secret")}` });
  for (const route of ["/links", "/sessions", "/vhosts/%2F/links"]) expect((await asClerk(route)).body).toEqual([]);
  for (const part of ["links", "sessions"]) expect((await asClerk(`${path}/${part}`)).status).toBe(404);
});
