import { expect, test } from "vitest";
import { consume, publish, readyCount } from "../support/clients.ts";
import { grant, outcomeOf, publishing, startGuarded, user } from "./support.ts";

const ANN = { response: "\0ann\0secret" };
const refused = (access, resource) =>
  `ACCESS_REFUSED - ${access} access to ${resource} in vhost '/' refused for user 'ann'`;

async function startWithAnn(...commands) {
  const broker = await startGuarded();
  await broker.change(user("ann"), grant("ann"), ...commands);
  const admin = await broker.channel();
  await admin.assertQueue("q");
  await admin.assertExchange("x", "topic");
  return { broker, admin, attempt: async (work) => outcomeOf(await broker.channelAs("ann"), work) };
}

test.each([
  ["queue.declare", (c) => c.assertQueue("q"), ["configure queue q"]],
  ["queue.delete", (c) => c.deleteQueue("q"), ["configure queue q"]],
  ["queue.purge", (c) => c.purgeQueue("q"), ["read queue q"]],
  ["queue.bind", (c) => c.bindQueue("q", "x", ""), ["write queue q", "read exchange x"]],
  ["queue.unbind", (c) => c.unbindQueue("q", "x", ""), ["write queue q", "read exchange x"]],
  ["exchange.declare", (c) => c.assertExchange("x", "topic"), ["configure exchange x"]],
  ["exchange.delete", (c) => c.deleteExchange("x"), ["configure exchange x"]],
  ["exchange.bind", (c) => c.bindExchange("x", "amq.topic", ""), ["write exchange x", "read exchange amq.topic"]],
  ["basic.get", (c) => c.get("q"), ["read queue q"]],
  ["basic.consume", (c) => c.consume("q", () => {}), ["read queue q"]],
  ["basic.publish", publishing("", "q"), ["write exchange amq.default"]],
  ["a passive declare", (c) => c.checkQueue("q").then(() => c.checkExchange("x")), []],
  [
    "a dead-letter exchange",
    (c) => c.assertQueue("new", { deadLetterExchange: "x" }),
    ["configure queue new", "read queue new", "write exchange x"],
  ],
  [
    "an alternate exchange",
    (c) => c.assertExchange("new", "direct", { alternateExchange: "x" }),
    ["configure exchange new", "read exchange new", "write exchange x"],
  ],
])("%s needs its permissions and no others", async (_, work, needs) => {
  const patterns = { configure: "", write: "", read: "" };
  const { broker, attempt } = await startWithAnn(grant("ann", patterns));
  for (const [access, kind, name] of needs.map((need) => need.split(" "))) {
    expect(await attempt(work)).toBe(refused(access, `${kind} '${name}'`));
    patterns[access] = `^${name}$`;
    await broker.change(grant("ann", patterns));
  }
  expect(await attempt(work)).toBe("ok");
});

test("topic permissions cover publishing, CC and binding, and know the user's name", async () => {
  const topics = { vhost: "/", user: "ann", exchange: "x", write: "^{username}\\.", read: "^{vhost}$" };
  const { attempt } = await startWithAnn({ kind: "put-topic-permission", ...topics });
  const bob = "topic 'bob.a' in exchange 'x'";
  expect(await attempt(publishing("x", "ann.a"))).toBe("ok");
  expect(await attempt(publishing("x", "bob.a"))).toBe(refused("write", bob));
  expect(await attempt(publishing("x", "ann.a", { BCC: ["bob.a"] }))).toBe(refused("write", bob));
  expect(await attempt(publishing("amq.topic", "bob.a"))).toBe("ok");
  expect(await attempt((c) => c.bindQueue("q", "x", "/"))).toBe("ok");
  expect(await attempt((c) => c.bindQueue("q", "x", "bob.a"))).toBe(refused("read", bob));
});

test("each publish of a channel is checked, however like the one before", async () => {
  const topics = { vhost: "/", user: "ann", exchange: "x", write: "^ok$", read: "" };
  const { admin, attempt } = await startWithAnn({ kind: "put-topic-permission", ...topics });
  await admin.assertExchange("xo", "topic", { internal: true });
  const afterOk = (next) => attempt((channel) => publishing("x", "ok")(channel).then(() => next(channel)));
  expect(await afterOk(publishing("x", "ok!"))).toBe(refused("write", "topic 'ok!' in exchange 'x'"));
  expect(await afterOk(publishing("xo", "k"))).toContain("internal exchange 'xo'");
});

test("a lost write permission stops a channel that has been publishing", async () => {
  const { broker } = await startWithAnn();
  const channel = await broker.channelAs("ann");
  expect(await outcomeOf(channel, publishing("x", "k"))).toBe("ok");
  await broker.change(grant("ann", { write: "" }));
  expect(await outcomeOf(channel, publishing("x", "k"))).toBe(refused("write", "exchange 'x'"));
});

test("a lost read permission cancels the consumers of that queue alone", async () => {
  const { broker, admin } = await startWithAnn();
  await admin.assertQueue("kept");
  const channel = await broker.channelAs("ann");
  const [lost, kept] = [await consume(channel, "q"), await consume(channel, "kept")];
  await broker.change(grant("ann", { read: "^kept$" }));
  await publish(admin, "q", [1]);
  await publish(admin, "kept", [2]);
  await kept.atLeast(1);
  expect(lost.items).toEqual([null]);
  expect(await admin.checkQueue("q")).toMatchObject({ messageCount: 1, consumerCount: 0 });
});

test.each([
  [{ kind: "delete-user", name: "ann" }, "user 'ann' is deleted"],
  [{ kind: "delete-vhost", name: "v" }, "vhost 'v' is deleted"],
  [{ kind: "delete-permission", vhost: "v", user: "ann" }, "access to vhost 'v' refused for user 'ann'"],
])("%j closes the connection, and keeps it out after a restart", async (command, reason) => {
  const { broker, admin } = await startWithAnn({ kind: "add-vhost", name: "v" }, grant("ann", { vhost: "v" }));
  const client = await broker.raw({ ...ANN, virtualHost: "v" });
  await client.call("queue.declare", { queue: "own", exclusive: true });
  await client.call("queue.declare", { queue: "kept", durable: true });
  await client.call("basic.consume", { queue: "kept" });
  client.publish("kept", Buffer.from("held"));
  await client.next("basic.deliver");
  await broker.change(command);
  expect(await client.closedByBroker()).toMatchObject({ replyText: `CONNECTION_FORCED - ${reason}` });
  expect(await readyCount(admin, "q")).toBe(0);
  await admin.connection.close();
  await broker.restart();
  await expect(broker.as("ann", "v")).rejects.toThrow();
});

test("only an impersonator may claim another's user-id", async () => {
  const { broker, attempt } = await startWithAnn();
  expect(await attempt(publishing("", "q", { userId: "ann" }))).toBe("ok");
  expect(await attempt(publishing("", "q", { userId: "bob" }))).toMatch("but authenticated user was 'ann'");
  await broker.change(user("ann", { tags: ["impersonator"] }));
  expect(await attempt(publishing("", "q", { userId: "bob" }))).toBe("ok");
});

test("update-secret is answered", async () => {
  const client = await (await startGuarded()).raw();
  const answer = await client.call("connection.update-secret", { newSecret: Buffer.from("new"), reason: "due" });
  expect(answer.channel).toBe(0);
});

test("ANONYMOUS logs in as the configured user, unless that is none", async () => {
  const open = await startGuarded();
  await open.raw({ mechanism: "ANONYMOUS", response: "" });
  expect(await open.logged({ msg: "connection opened" })).toMatchObject({ user: "guest" });
  const shut = await startGuarded({ anonymous_login_user: "none" });
  const client = await shut.dial();
  await client.logIn({ mechanism: "ANONYMOUS", response: "" });
  expect(await client.closedByBroker()).toMatchObject({ replyCode: 503 });
});

test("a vhost's default queue type beats the node's", async () => {
  const { broker, admin } = await startWithAnn({ kind: "update-vhost", name: "/", defaultQueueType: "quorum" });
  await admin.assertQueue("transient", { durable: false });
  expect([...broker.groups().catalog.queues()].map(({ type }) => type)).toEqual(["quorum", "classic"]);
});
