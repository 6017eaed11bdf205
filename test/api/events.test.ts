import amqp from "amqplib";
import { expect, onTestFinished, test } from "vitest";
import { startBroker } from "../support/broker.ts";
import { consume, declare, openChannel, publish, range } from "../support/clients.ts";
import { leaderOf, startCluster, untilLinked } from "../support/cluster.ts";
import { eventually } from "../support/waiting.ts";
import { clientOf, EVERYTHING } from "./support.ts";

const LOOPBACK = expect.stringMatching(/^127\.0\.0\.1:\d+$/);
const OVER_HTTP = { user: "guest", protocol: "HTTP", address: LOOPBACK };

async function connectAs(broker, name, login = "guest:guest") {
  const url = `amqp://${login}@127.0.0.1:${broker.port}`;
  const connection = await amqp.connect(url, { clientProperties: { connection_name: name } });
  connection.on("error", () => {});
  onTestFinished(() => connection.close().catch(() => {}));
  return connection;
}

/** Oldest first, and without the node's start. */
async function eventsOf(api, query = "") {
  return (await api.get(`/events?count=1000&${query}`)).filter(({ type }) => type !== "node.started").reverse();
}

const brief = (events) => events.map(({ type, subject }) => `${type} ${subject}`);

test("each change by an operator is one event and one log line, which say who and from where", async () => {
  const broker = await startBroker();
  const api = clientOf(broker);
  const policy = { pattern: "^q", definition: { "max-length": 5 } };
  const changes = [
    ["/users/ann", { password: "first", tags: "" }, "user.created", "ann", { password_changed: true }],
    ["/users/ann", { tags: "management" }, "user.changed", "ann", { tags: ["management"], password_changed: false }],
    ["/users/ann", { password: "second" }, "user.changed", "ann", { password_changed: true }],
    ["/permissions/%2F/ann", EVERYTHING, "permission.set", "ann", EVERYTHING],
    ["/topic-permissions/%2F/ann/amq.topic", { write: "a", read: "b" }, "topic_permission.set", "ann", { write: "a" }],
    ["/user-limits/ann/max-channels", { value: 3 }, "user_limit.set", "ann", { limit: "max-channels", value: 3 }],
    ["/vhost-limits/%2F/max-queues", { value: 9 }, "vhost_limit.set", "/", { limit: "max-queues", value: 9 }],
    ["/vhosts/%2F", { description: "main" }, "vhost.changed", "/", { description: "main" }],
    ["/policies/%2F/p", policy, "policy.set", "p", policy],
    ["/operator-policies/%2F/o", policy, "operator_policy.set", "o", policy],
    ["/global-parameters/g", { value: 1 }, "parameter.set", "g", {}],
    ["/node-limits", { "disk_free_limit.absolute": 1e8 }, "node.limits_set", null, { disk_free_limit: 1e8 }],
    ["/global-parameters/g", undefined, "parameter.cleared", "g", {}],
    ["/operator-policies/%2F/o", undefined, "operator_policy.cleared", "o", {}],
    ["/policies/%2F/p", undefined, "policy.cleared", "p", {}],
    ["/vhost-limits/%2F/max-queues", undefined, "vhost_limit.cleared", "/", {}],
    ["/user-limits/ann/max-channels", undefined, "user_limit.cleared", "ann", {}],
    ["/topic-permissions/%2F/ann", undefined, "topic_permission.cleared", "ann", {}],
    ["/permissions/%2F/ann", undefined, "permission.cleared", "ann", {}],
    ["/users/ann", undefined, "user.deleted", "ann", {}],
    ["/vhosts/%2F", undefined, "vhost.deleted", "/", { queues: 0 }],
  ];
  for (const [path, body] of changes) await (body ? api.put(path, body) : api.delete(path));
  expect(await eventsOf(api)).toMatchObject(
    changes.map(([, , type, subject, details]) => ({ type, subject, details, by: OVER_HTTP, count: 1 })),
  );
  expect(broker.log.items.filter(({ by }) => by)).toMatchObject(
    changes.map(([, , event]) => ({ event, by: OVER_HTTP })),
  );
  expect(await broker.logged({ msg: "policy set" })).toMatchObject({ vhost: "/", policy: "p", pattern: "^q" });
});

test("a request that is refused or changes nothing leaves no event", async () => {
  const broker = await startBroker();
  const api = clientOf(broker);
  await api.put("/users/guest", { password: "guest", tags: "administrator" });
  await api.put("/permissions/%2F/guest", EVERYTHING);
  expect(await api.status("PUT", "/policies/%2F/p", { pattern: "(", definition: { "max-length": 1 } })).toBe(400);
  const channel = await broker.channel();
  await channel.deleteQueue("absent");
  await channel.deleteExchange("absent");
  await declare(channel, "q");
  await publish(channel, "q", [1]);
  await expect(channel.deleteQueue("q", { ifEmpty: true })).rejects.toThrow("not empty");
  expect(await eventsOf(api)).toEqual([]);
});

test("an import is recorded with what it changes, and no secret appears", async () => {
  const broker = await startBroker();
  const api = clientOf(broker);
  const definitions = {
    users: [{ name: "ann", password: "hunter2", tags: ["administrator"] }],
    vhosts: [{ name: "v" }],
    permissions: [{ user: "ann", vhost: "v", ...EVERYTHING }],
    global_parameters: [{ name: "g", value: { token: "hunter2" } }],
    queues: [{ name: "q", vhost: "v", durable: true }],
  };
  await api.post("/dry-run/definitions", definitions);
  await api.post("/definitions", definitions);
  await api.post("/definitions", definitions);
  const events = await eventsOf(api);
  expect(brief(events).sort()).toEqual([
    "definitions.imported null",
    "definitions.imported null",
    "parameter.set g",
    "permission.set ann",
    "permission.set guest",
    "user.created ann",
    "vhost.created v",
  ]);
  expect(events.at(-1)).toMatchObject({ by: OVER_HTTP, details: { rows: { users: 1, queues: 1 } } });
  const { password_hash: hash } = await api.get("/users/ann");
  for (const secret of ["hunter2", hash]) expect(JSON.stringify([events, broker.log.items])).not.toContain(secret);
});

test("purges and deletions are recorded alike over AMQP and HTTP", async () => {
  const broker = await startBroker();
  const api = clientOf(broker);
  const channel = await openChannel(await connectAs(broker, "cleanup"));
  const overAmqp = { user: "guest", protocol: "AMQP 0-9-1", address: LOOPBACK, connection_name: "cleanup" };
  const ways = [
    [overAmqp, () => channel.purgeQueue("q"), () => channel.deleteQueue("q"), () => channel.deleteExchange("x")],
    [
      OVER_HTTP,
      ...["/queues/%2F/q/contents", "/queues/%2F/q", "/exchanges/%2F/x"].map((path) => () => api.delete(path)),
    ],
  ];
  for (const [by, purge, deleteQueue, deleteExchange] of ways) {
    await declare(channel, "q", "quorum");
    await channel.assertExchange("x", "direct");
    await publish(channel, "q", range(1, 3));
    await purge();
    await publish(channel, "q", range(1, 2));
    await deleteQueue();
    await deleteExchange();
    expect((await eventsOf(api)).slice(-3)).toMatchObject([
      { type: "queue.purged", vhost: "/", subject: "q", by, details: { messages: 3 } },
      { type: "queue.deleted", vhost: "/", subject: "q", by, details: { messages: 2 } },
      { type: "exchange.deleted", vhost: "/", subject: "x", by },
    ]);
  }
  await declare(channel, "q");
  await api.delete("/queues/%2F/q?force=true");
  expect(await eventsOf(api, "type=queue.force_deleted")).toMatchObject([
    { subject: "q", level: "warning", by: OVER_HTTP },
  ]);
  expect(await eventsOf(api)).toHaveLength(7);
});

test("a queue that goes by its own rules says by which", async () => {
  const broker = await startBroker();
  const connection = await connectAs(broker, "rpc");
  const channel = await openChannel(connection);
  await channel.assertQueue("expiring", { expires: 1 });
  await channel.assertQueue("exclusive", { exclusive: true });
  await channel.assertQueue("auto", { autoDelete: true });
  await consume(channel, "auto");
  await connection.close();
  await broker.logged({ msg: "queue deleted", queue: "expiring" });
  const events = await eventsOf(clientOf(broker));
  expect(events.map(({ subject, details, by }) => [subject, details.reason, by?.connection_name]).sort()).toEqual([
    ["auto", "auto-delete", undefined],
    ["exclusive", "its connection closed", "rpc"],
    ["expiring", "x-expires", undefined],
  ]);
});

test("an auto-delete exchange is recorded when it goes, and what is not durable when its node starts again", async () => {
  const broker = await startBroker();
  const channel = await broker.channel();
  const ended = async () =>
    (await eventsOf(clientOf(broker))).map((of) => `${of.type} ${of.subject} ${of.details.reason}`);
  await declare(channel, "q");
  for (const exchange of ["unbound", "orphaned"]) {
    await channel.assertExchange(exchange, "fanout", { autoDelete: true });
    await channel.bindQueue("q", exchange, "");
  }
  await channel.unbindQueue("q", "unbound", "");
  await channel.deleteQueue("q");
  expect((await ended()).sort()).toEqual([
    "exchange.deleted orphaned auto-delete",
    "exchange.deleted unbound auto-delete",
    "queue.deleted q undefined",
  ]);
  await channel.assertQueue("transient", { durable: false });
  await channel.assertExchange("transient", "fanout", { durable: false });
  await broker.restart();
  expect(await ended()).toEqual(["queue.deleted transient not durable", "exchange.deleted transient not durable"]);
});

test("every log line about a client has its name as a field, and a forced closing has who asked", async () => {
  const broker = await startBroker();
  const api = clientOf(broker);
  const name = 'worker\n{"msg":"forged"}\u001b[2J<b>';
  await expect(connectAs(broker, name, "guest:wrong")).rejects.toThrow("ACCESS");
  const connection = await connectAs(broker, name);
  await expect((await openChannel(connection)).checkQueue("absent")).rejects.toThrow("NOT_FOUND");
  await api.delete("/connections/username/guest?reason=deploy");
  await broker.logged({ msg: "connection closed" });
  expect(broker.log.items.filter((line) => line.connection).map((line) => [line.msg, line.connection_name])).toEqual([
    ["connection closed by the broker", name],
    ["connection opened", name],
    ["channel closed by an error", name],
    ["connection closed by the broker", name],
    ["connection closed", name],
  ]);
  const details = { connection_name: name, user: "guest", error: "CONNECTION_FORCED - deploy" };
  expect(await eventsOf(api)).toMatchObject([{ type: "connection.closed", vhost: "/", by: OVER_HTTP, details }]);
});

test("a proxy's word on the client is kept beside the address, and long texts are cut", async () => {
  const broker = await startBroker();
  const api = clientOf(broker);
  await api.put("/users/ann", { password: "ann", tags: "administrator" });
  const headers = { authorization: `Basic ${btoa("ann:ann")}`, "x-forwarded-for": "192.0.2.7" };
  await broker.api("PUT", "/vhosts/%2F", { description: "d".repeat(1001) }, headers);
  expect(await eventsOf(api, "user=ann")).toMatchObject([
    { by: { address: LOOPBACK, forwarded_for: "192.0.2.7" }, details: { description: `${"d".repeat(1000)}...` } },
  ]);
});

test("a user reads the events of what it may see, and none of an earlier vhost of the same name", async () => {
  const broker = await startBroker();
  const api = clientOf(broker);
  const changeIn = async (vhost, name) => {
    await api.put(`/vhosts/${vhost}`, {});
    await api.put(`/policies/${vhost}/${name}`, { pattern: "^x", definition: { "max-length": 1 } });
    await api.put(`/queues/${vhost}/${name}`, { durable: true });
    await api.delete(`/queues/${vhost}/${name}`);
  };
  await changeIn("v", "earlier");
  await api.delete("/vhosts/v");
  await changeIn("v", "own");
  await changeIn("w", "foreign");
  await api.put("/global-parameters/g", { value: 1 });
  for (const tag of ["management", "policymaker", "monitoring"]) {
    await api.put(`/users/${tag}`, { password: tag, tags: tag });
    await api.put(`/permissions/v/${tag}`, EVERYTHING);
  }
  for (const user of ["management", "policymaker"]) {
    const connection = await amqp.connect(`amqp://${user}:${user}@127.0.0.1:${broker.port}/v`);
    connection.on("error", () => {});
    await api.delete(`/connections/username/${user}`);
  }
  const as = (tag) => clientOf(broker, `${tag}:${tag}`);
  const seenBy = async (tag) => brief(await eventsOf(as(tag), "type=queue,policy,parameter,user,permission"));
  expect(await seenBy("management")).toEqual(["policy.set own", "queue.deleted own"]);
  expect(await seenBy("policymaker")).toEqual(["policy.set own", "queue.deleted own", "parameter.set g"]);
  expect(await seenBy("monitoring")).toEqual([
    "queue.deleted earlier",
    "policy.set own",
    "queue.deleted own",
    "queue.deleted foreign",
  ]);
  const closings = await eventsOf(as("management"), "type=connection");
  expect(closings.map(({ by, details }) => [details.user, by])).toEqual([
    ["management", { user: "guest", protocol: "HTTP" }],
  ]);
  expect(await eventsOf(as("monitoring"), "type=connection")).toMatchObject([{ by: OVER_HTTP }, { by: OVER_HTTP }]);
  expect(await as("management").get("/events?type=node")).toEqual([]);
  expect(await as("monitoring").get("/events?type=node")).toMatchObject([{ type: "node.started" }]);
  expect(await as("management").status("GET", "/events/w")).toBe(401);

  expect(brief(await api.get("/events/w?subject=foreign&count=1"))).toEqual(["queue.deleted foreign"]);
  expect(await api.get(`/events?since=${Date.now() + 60_000}`)).toEqual([]);
  for (const query of ["count=0", "count=1001", "type=queues", "since=today"]) {
    expect(await api.status("GET", `/events?${query}`), query).toBe(400);
  }
});

test("a flood of temporary queues becomes one summary, and a loss of many messages still stands out", async () => {
  const broker = await startBroker();
  const api = clientOf(broker);
  const channel = await broker.channel();
  for (const number of range(1, 60)) {
    await channel.assertQueue(`t${number}`, { exclusive: true });
    await publish(channel, `t${number}`, range(1, number === 50 ? 100 : 1));
    await channel.deleteQueue(`t${number}`);
  }
  const events = await eventsOf(api);
  expect(events.filter(({ count }) => count === 1).map(({ subject }) => subject)).toEqual(
    [...range(1, 10), 50].map((number) => `t${number}`),
  );
  const summary = { count: 49, vhost: "/", by: { user: "guest" } };
  expect(events.filter(({ count }) => count > 1)).toMatchObject([
    { ...summary, subject: null, details: { messages: 49 } },
  ]);
  await broker.stop();
  const lines = broker.log.items.filter(({ event }) => event === "queue.deleted");
  expect(lines.filter(({ level }) => level === "info").slice(11)).toMatchObject([summary]);
  expect(lines.filter(({ level }) => level === "debug")).toHaveLength(49);
});

test("thousands of changes of one kind push out only their own kind", async () => {
  const broker = await startBroker();
  const api = clientOf(broker);
  await api.put("/users/ann", { password: "ann", tags: "administrator" });
  const parameters = range(1, 900).map((number) => ({ name: `${"p".repeat(240)}${number}`, value: 0 }));
  const headers = { authorization: `Basic ${btoa("ann:ann")}`, "x-forwarded-for": "x".repeat(1000) };
  expect((await broker.api("POST", "/definitions", { global_parameters: parameters }, headers)).status).toBe(204);
  const kept = await eventsOf(api, "type=parameter");
  expect(kept.at(-1).subject).toBe(parameters.at(-1).name);
  expect(kept.length).toBeLessThan(900);
  expect(brief(await eventsOf(api, "type=user"))).toEqual(["user.created ann"]);
  expect(broker.log.items.filter(({ event }) => event === "parameter.set")).toHaveLength(900);
});

test("any node serves the cluster's events: alarms, members, peers, and the elections of a failover", async () => {
  const { nodes } = await startCluster();
  const [first, second, third] = nodes;
  const api = clientOf(third);
  const channel = await first.channel();
  const queues = range(1, 40).map((number) => `q${number}`);
  for (const queue of queues) await declare(channel, queue, "quorum");
  await declare(channel, "small", "quorum", { "x-quorum-initial-group-size": 1 });
  for (const queue of queues) expect(await leaderOf(third, queue)).toBe("n1");
  await clientOf(first).post("/queues/quorum/%2F/small/replicas/add", { node: "n2" });
  await clientOf(second).delete("/queues/quorum/%2F/small/replicas/delete", { node: "n2" });
  expect(await eventsOf(api, "type=queue")).toMatchObject([
    { node: "n1", type: "queue.member_added", subject: "small", details: { member: "n2" }, by: OVER_HTTP },
    { node: "n2", type: "queue.member_removed", subject: "small", details: { member: "n2" }, by: OVER_HTTP },
  ]);

  second.memory.usedBytes = 1e9;
  await third.logged({ resource: "memory", peer: "n2", level: "warn" });
  second.memory.usedBytes = 0;
  await third.logged({ msg: "alarm cleared" });
  expect(await eventsOf(api, "type=alarm")).toMatchObject([
    { node: "n2", type: "alarm.raised", subject: "memory", details: { bytes: 1e9 } },
    { node: "n2", type: "alarm.cleared" },
  ]);

  first.network.pull();
  const elections = await eventually(async () => {
    const events = await eventsOf(api, "type=queue.leader_elected");
    expect(events.reduce((sum, { count }) => sum + count, 0)).toBeGreaterThanOrEqual(queues.length);
    return events;
  });
  expect(elections.length).toBeLessThanOrEqual(2 * 11);
  await third.logged({ msg: "peer is down", peer: "n1" });
  first.network.plugIn();
  await untilLinked(nodes);
  await first.stop();
  await third.logged({ event: "node.left" });
  await api.delete("/cluster/nodes/n1?delete_queues=true");
  const own = (await eventsOf(api, "type=node,queue.deleted")).filter(({ node }) => node === "n3");
  expect(brief(own)).toEqual([
    "node.down n1",
    "node.up n1",
    "node.left n1",
    "node.forgotten n1",
    "queue.deleted small",
  ]);
  await eventually(async () => expect(await eventsOf(api, "type=cluster.leader_elected")).not.toEqual([]));
});
