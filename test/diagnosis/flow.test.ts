import { expect, test } from "vitest";
import { grant, startGuarded, user } from "../access/support.ts";
import { run } from "../cli/processes.ts";
import { startBroker } from "../support/broker.ts";
import { consume, declare, publish, range } from "../support/clients.ts";
import { startCluster } from "../support/cluster.ts";
import { eventually } from "../support/waiting.ts";
import { flood, namedChannel, TROUBLES, untilFlow } from "./troubles.ts";

const weirFlow = (node) => run(["flow", "--url", node.managementUrl]);

test.each(Object.keys(TROUBLES))("weir flow names %s", async (trouble) => {
  const { node, cause, sentence, marked } = await TROUBLES[trouble]();
  await untilFlow(node, ({ findings }) =>
    expect(findings[0]).toMatchObject({ cause, sentence: expect.stringMatching(sentence) }),
  );
  await eventually(async () => {
    const { stdout, status } = await weirFlow(node);
    expect(stdout).toMatch(sentence);
    expect(stdout).toMatch(new RegExp(`^${marked} .*<- bottleneck$`, "m"));
    expect(status).toBe(0);
  });
});

test("the disk that is blamed is the one that a majority waits for, and a straggler holds nobody", async () => {
  const [leader, slow, stuck] = (await startCluster(3, { "quorum_queue.commands_soft_limit": 4 })).nodes;
  const channel = await leader.channel();
  await declare(channel, "orders", "quorum");
  stuck.disk.hold();
  await publish(channel, "orders", [1]);
  const calm = await untilFlow(leader, ({ summary }) => expect(summary).toMatch(/^The disk of n3 is slow/));
  expect(calm.totals.held).toBe(0);
  expect(calm.queues[0].members.filter(({ lag }) => lag > 0).map(({ node }) => node)).toEqual(["n3"]);

  slow.disk.syncDelayMs = 150;
  await flood(leader.url, "orders-api", "orders");
  await untilFlow(stuck, ({ findings }) =>
    expect(findings[0]).toMatchObject({ cause: "slow_disk", held: 1, bottleneck: { stage: "log", id: "n2" } }),
  );
});

test("a backlog is put down to consumers at their prefetch, or to one that does not read", async () => {
  const [leader, other] = (await startCluster(2, {}, { clockRate: 3 })).nodes;
  const channel = await leader.channel();
  for (const queue of ["jobs", "feed", "parked"]) await declare(channel, queue);
  await publish(channel, "parked", range(1, 200));
  await publish(channel, "jobs", range(1, 10));
  for (const _ of range(1, 2)) {
    const worker = await other.channel();
    await worker.prefetch(2);
    await (await consume(worker, "jobs")).atLeast(2);
  }
  await publish(channel, "feed", range(1, 300), { bodyBytes: 100_000, persistent: false });
  const deaf = await other.raw();
  deaf.socket.pause();
  deaf.send("basic.consume", { queue: "feed", noAck: true });
  await untilFlow(leader, ({ findings }) =>
    expect(findings.map(({ sentence }) => sentence)).toEqual([
      expect.stringMatching(/^queue feed has \d+ messages waiting: its consumer does not read its socket$/),
      "queue jobs has 6 messages waiting: 2 of its 2 consumers are at their prefetch",
    ]),
  );
  const metrics = await other.metrics();
  expect(["prefetch", "socket"].map((reason) => metrics.value("weir_consumers_stalled", { reason }))).toEqual([2, 1]);
});

test("a frozen node does not hang the answer, and a node without a lease gives one", async () => {
  const { nodes } = await startCluster();
  const [node] = nodes;
  for (const frozen of nodes.slice(1)) frozen.network.freeze();
  const { status, body } = await node.api("GET", "/flow");
  expect(status).toBe(200);
  expect(body.nodes.map(({ figures }) => figures !== null)).toEqual([true, false, false]);
  for (const frozen of nodes.slice(1)) frozen.network.pull();
  await untilFlow(node, ({ summary }) =>
    expect(summary).toBe("n1 serves nobody: it cannot reach a majority of its cluster"),
  );
});

test("the answer stays small, counts all who are held, and keeps a name as text", async () => {
  const node = await startBroker();
  const channel = await node.channel();
  for (const number of range(1, 30)) await channel.assertQueue(`q${number}`, { durable: false });
  expect((await node.api("GET", "/flow")).body).toMatchObject({ summary: "Nobody is held back", findings: [] });
  node.memory.usedBytes = 700 * 1024 * 1024;
  await node.logged({ msg: "alarm raised: publishers are blocked until it clears" });
  for (const number of range(1, 30)) {
    (await namedChannel(node.url, `\u001b[2J${"x".repeat(2000)}`)).sendToQueue(`q${number}`, Buffer.from("1"));
  }
  const body = await untilFlow(node, ({ totals }) =>
    expect(totals).toMatchObject({ held: 30, connections: 31, queues: 30 }),
  );
  expect([body.connections.length, body.queues.length]).toEqual([8, 8]);
  expect((await weirFlow(node)).stdout).toMatch(
    /^\\u001b\[2Jx{96} and 29 others are blocked by the memory alarm on weir: 700 MiB in use, with a watermark of 572 MiB\.\n/,
  );
});

test("a user without the tag monitoring sees only its vhosts and its own connections", async () => {
  const node = await startGuarded();
  await node.change(
    { kind: "add-vhost", name: "shop" },
    ...[user("clerk", { tags: ["management"] }), user("watcher", { tags: ["monitoring"] }), user("app")],
    ...["clerk", "app"].map((name) => grant(name, { vhost: "shop" })),
  );
  const urlOf = (name) => `amqp://${name}:secret@127.0.0.1:${node.port}/shop`;
  await declare(await node.channel(), "payroll");
  await declare(await node.channelAs("app", "shop"), "orders");
  node.disk.hold();
  await flood(node.url, "hidden-hr", "payroll");
  await flood(urlOf("app"), "hidden-app", "orders");
  await flood(urlOf("clerk"), "till", "orders");
  const as = (name) => ({ authorization: `Basic ${btoa(`${name}:secret`)}` });

  const all = await untilFlow(
    node,
    ({ totals }) => expect(totals).toMatchObject({ held: 3, queues: 2 }),
    as("watcher"),
  );
  expect(all.nodes[0].figures.memory).not.toBeNull();
  const own = await untilFlow(
    node,
    ({ summary }) => expect(summary).toMatch(/^till is held by queue orders in vhost shop/),
    as("clerk"),
  );
  expect(own.totals).toMatchObject({ connections: 1, held: 1, queues: 1, hidden_publishers: 1, hidden_held: 1 });
  expect([all.sees_all_connections, own.sees_all_connections]).toEqual([true, false]);
  expect(JSON.stringify(own)).not.toMatch(/payroll|hidden-hr|hidden-app/);
  expect(own.nodes[0].figures).toMatchObject({ memory: null, disk: null });
  expect((await node.api("GET", "/flow", undefined, as("app"))).status).toBe(401);
});

test("a connection whose vhost has just been deleted spoils no report", async () => {
  const broker = await startBroker();
  await broker.api("PUT", "/vhosts/doomed");
  // It does not answer the broker's close, and so stays for a while.
  await broker.raw({ virtualHost: "doomed" });
  await broker.api("DELETE", "/vhosts/doomed");
  const answers = await Promise.all(
    ["/flow", "/connections", "/channels", "/consumers", "/overview"].map((path) => broker.api("GET", path)),
  );
  expect(answers.map(({ status }) => status)).toEqual([200, 200, 200, 200, 200]);
  expect((await fetch(`${broker.metricsUrl}/per-object`)).status).toBe(200);
});
