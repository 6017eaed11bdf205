import { once } from "node:events";
import rhea from "rhea";
import { expect, test } from "vitest";
import { mapValue } from "../../src/amqp10/types/value.ts";
import { grant, startGuarded, user } from "../access/support.ts";
import { startWithIssuer } from "../oauth/support.ts";
import { openRhea, queueAt, rawSession, SETTLED } from "../support/amqp10.ts";
import { message } from "../support/amqp10-frames.ts";
import { startBroker } from "../support/broker.ts";
import { declare, publish, range } from "../support/clients.ts";
import { startCluster } from "../support/cluster.ts";
import { payloadOf } from "./arbitraries.ts";

const PAIR = { name: "pair", source: "/management", target: "/management", properties: { paired: true } };
const RAW_PAIR = {
  name: "pair",
  ...SETTLED,
  properties: mapValue("symbol", { paired: { type: "boolean", value: true } }),
};

/** Resolves to a function that makes a request, and resolves to its status and body. */
async function managementOf(node, options) {
  const connection = await openRhea(node, options);
  const requests = connection.open_sender({ ...PAIR, snd_settle_mode: 1 });
  // rhea keeps its links by name, so it must have the answer for one before it opens the other.
  await once(requests, "sender_open");
  const responses = connection.open_receiver({ ...PAIR, snd_settle_mode: 1 });
  await once(responses, "receiver_open");
  const ended = once(requests.session, "session_error").then(() => requests.session.error);
  const exchange = async (message) => {
    requests.send({ message_id: "id", reply_to: "$me", ...message });
    return (await once(responses, "message"))[0].message;
  };
  const request = async (subject, to, body) => {
    const response = await exchange({ subject, to, body });
    return [Number(response.subject), response.body];
  };
  return Object.assign(request, { connection, exchange, ended });
}

test("a queue is declared, described, purged and deleted, and is the one that AMQP 0-9-1 sees", async () => {
  const node = await startBroker();
  const [request, channel] = [await managementOf(node), await node.channel()];
  const [name, path] = ["a/b ü+", queueAt("a/b ü+")];
  const body = { arguments: { "x-queue-type": "quorum", "x-max-length": 10 } };
  const queue = { name, vhost: "/", type: "quorum", durable: true, exclusive: false, auto_delete: false, ...body };
  const described = (count) => ({
    ...queue,
    leader: "weir",
    replicas: ["weir"],
    message_count: count,
    consumer_count: 0,
  });
  expect(await request("PUT", path, body)).toEqual([201, described(0)]);
  await declare(channel, name, "quorum", { "x-max-length": 10 });
  await publish(channel, name, range(1, 3));
  expect(await request("PUT", path, body)).toEqual([200, described(3)]);
  expect(await request("GET", path)).toEqual([200, described(3)]);
  expect(await request("DELETE", `${path}/messages`)).toEqual([200, { message_count: 3 }]);
  await publish(channel, name, range(1, 2));
  expect(await request("DELETE", path)).toEqual([200, { message_count: 2 }]);
  expect(await request("DELETE", path)).toEqual([200, { message_count: 0 }]);
  expect(await node.logged({ event: "queue.deleted" })).toMatchObject({ by: { user: "guest", protocol: "AMQP 1-0" } });
});

test("a count has what the session has just published, also if another node leads the queue", async () => {
  const [leader, other] = (await startCluster(2)).nodes;
  await declare(await leader.channel(), "q", "quorum");
  const request = await managementOf(other);
  const sender = request.connection.open_sender(queueAt("q"));
  await once(sender, "sendable");
  for (const body of range(1, 5)) sender.send({ body });
  const [, queue] = await request("GET", queueAt("q"));
  expect(queue).toMatchObject({ message_count: 5, leader: "n1", replicas: ["n1", "n2"] });
});

test("a response has the request's id in its own type", async () => {
  const { exchange } = await managementOf(await startBroker());
  const uuid = Buffer.alloc(16, 7);
  for (const id of [7, "seven", uuid]) {
    expect(await exchange({ message_id: id, subject: "GET", to: "/queues/none" })).toMatchObject({
      correlation_id: id,
      application_properties: { "http:response": "1.1" },
    });
  }
});

test("an exclusive queue may be looked at by others, and goes with its connection", async () => {
  const node = await startBroker();
  const [owner, other] = [await managementOf(node), await managementOf(node)];
  await owner("PUT", "/queues/mine", { exclusive: true });
  expect(await other("GET", "/queues/mine")).toMatchObject([200, { exclusive: true }]);
  for (const [method, path] of [
    ["PUT", "/queues/mine"],
    ["DELETE", "/queues/mine"],
    ["DELETE", "/queues/mine/messages"],
  ]) {
    expect(await other(method, path, {})).toEqual([400, expect.stringContaining("exclusive access")]);
  }
  owner.connection.close();
  await once(owner.connection, "connection_close");
  await expect.poll(async () => (await other("GET", "/queues/mine"))[0]).toBe(404);
});

test("bindings keep the types of their arguments, and each is deleted at its own location", async () => {
  const node = await startBroker();
  const request = await managementOf(node);
  const key = "a;b=c&d/ +";
  expect(await request("PUT", "/exchanges/x%3B", { type: "headers" })).toEqual([204, null]);
  await request("PUT", "/queues/q", {});
  for (const table of [{}, { n: rhea.types.wrap_int(1) }, { n: rhea.types.wrap_long(1) }]) {
    const body = { source: "x;", destination_queue: "q", binding_key: key, arguments: table };
    expect(await request("POST", "/bindings", body)).toEqual([204, null]);
  }
  await request("POST", "/bindings", { source: "x;", destination_exchange: "amq.fanout", binding_key: key });
  const list = async (end) => (await request("GET", `/bindings?${new URLSearchParams({ src: "x;", ...end, key })}`))[1];
  const [plain, int, long] = await list({ dstq: "q" });
  expect(plain).toEqual({
    source: "x;",
    destination_queue: "q",
    binding_key: key,
    arguments: {},
    location: `/bindings/src=x%3B;dstq=q;key=${encodeURIComponent(key)};args=`,
  });
  for (const _ of range(1, 2)) expect(await request("DELETE", int.location)).toEqual([204, null]);
  expect(await list({ dstq: "q" })).toEqual([plain, long]);
  await request("DELETE", plain.location);
  expect(await list({ dstq: "q" })).toEqual([long]);
  const [toExchange] = await list({ dste: "amq.fanout" });
  await request("DELETE", toExchange.location);
  expect(await list({ dste: "amq.fanout" })).toEqual([]);
  expect(await request("DELETE", "/exchanges/x%3B")).toEqual([204, null]);
  expect(await list({ dstq: "q" })).toEqual([]);
});

test("a request that cannot be met gets a status and its reason, and the pair goes on", async () => {
  const node = await startBroker();
  const request = await managementOf(node);
  await request("PUT", "/queues/q", {});
  const toQueue = { source: "amq.direct", destination_queue: "q" };
  const cases = [
    [404, "no queue 'none'", "GET", "/queues/none"],
    [404, "no queue 'none'", "DELETE", "/queues/none/messages"],
    [404, "no such path", "GET", "/users"],
    [405, "takes PUT, DELETE", "GET", "/exchanges/x"],
    [405, "'constructor'", "constructor", "/queues/q"],
    [400, "'to'", "GET", undefined],
    [400, "percent-encoded", "GET", "/queues/%ff"],
    [400, "empty", "PUT", "/queues/", {}],
    [400, "line break", "PUT", "/queues/a%0Ab", {}],
    [400, "longer than 255", "PUT", queueAt("x".repeat(256)), {}],
    [400, "with a map", "PUT", "/queues/new", "text"],
    [400, "unknown key 'durabel'", "PUT", "/queues/new", { durabel: true }],
    [400, "must be a boolean", "PUT", "/queues/new", { durable: "yes" }],
    [400, "255 bytes", "PUT", "/queues/new", { arguments: { ["k".repeat(256)]: 1 } }],
    [403, "reserved prefix", "PUT", "/queues/amq.new", {}],
    [409, "inequivalent arg 'durable'", "PUT", "/queues/q", { durable: false }],
    [409, "x-max-length", "PUT", "/queues/new", { arguments: { "x-max-length": "ten" } }],
    [413, "131072", "PUT", "/queues/new", { arguments: { large: "x".repeat(140_000) } }],
    [400, "not 'odd'", "PUT", "/exchanges/x", { type: "odd" }],
    [403, "default exchange", "PUT", "/exchanges/", {}],
    [403, "reserved prefix", "PUT", "/exchanges/amq.new", {}],
    [403, "reserved prefix", "DELETE", "/exchanges/amq.direct"],
    [409, "inequivalent arg 'type'", "PUT", "/exchanges/amq.direct", { type: "fanout" }],
    [400, "no queue 'none'", "POST", "/bindings", { ...toQueue, destination_queue: "none" }],
    [400, "either", "POST", "/bindings", { ...toQueue, destination_exchange: "amq.topic" }],
    [403, "default exchange", "POST", "/bindings", { ...toQueue, source: "" }],
    [400, "'dstq' or 'dste'", "GET", "/bindings?src=x&key=k"],
    [400, "not of the form", "DELETE", "/bindings/src=x"],
    [400, "binary", "PUT", "/auth/tokens", "text"],
  ];
  for (const [status, reason, ...args] of cases) {
    expect(await request(...args), `${args[0]} ${args[1]}`).toEqual([status, expect.stringContaining(reason)]);
  }
  await node.api("PUT", "/vhost-limits/%2F/max-queues", { value: 1 });
  expect(await request("PUT", "/queues/new", {})).toEqual([403, expect.stringContaining("queue limit")]);
  expect((await request("PUT", "/queues/q", { durable: false }))[0]).toBe(409);
  expect(await request("PUT", "/exchanges/amq.direct", {})).toEqual([204, null]);
});

test("a missing permission ends the session, and a GET needs none", async () => {
  const node = await startGuarded();
  await node.change(user("app"), grant("app", { configure: "^own$", write: "^own$", read: "^own$" }));
  await declare(await node.channel(), "q");
  for (const args of [
    ["PUT", "/queues/new", {}],
    ["PUT", "/queues/own", { arguments: { "x-dead-letter-exchange": "amq.direct" } }],
    ["DELETE", "/queues/q"],
    ["DELETE", "/queues/q/messages"],
    ["PUT", "/exchanges/x", {}],
    ["DELETE", "/exchanges/x"],
    ["POST", "/bindings", { source: "amq.direct", destination_queue: "q" }],
    ["DELETE", "/bindings/src=amq.direct;dstq=q;key=;args="],
  ]) {
    const request = await managementOf(node, { username: "app", password: "secret" });
    expect((await request("GET", "/queues/q"))[0]).toBe(200);
    void request(...args);
    expect((await request.ended).condition, args.join(" ")).toBe("amqp:unauthorized-access");
  }
  expect((await node.api("GET", "/queues")).body.map(({ name }) => name)).toEqual(["q"]);
});

test("a new token changes what the connection may do, and one that is refused changes nothing", async () => {
  const { issuer, broker } = await startWithIssuer();
  const request = await managementOf(broker, { password: issuer.token() });
  expect(await request("PUT", "/auth/tokens", Buffer.from("no token"))).toEqual([401, expect.any(String)]);
  expect(await broker.logged({ msg: "new token refused" })).toMatchObject({
    user: "ada",
    cause: expect.stringContaining("no JWT"),
  });
  expect((await request("PUT", "/queues/q", {}))[0]).toBe(201);
  const reading = issuer.token({ scope: "weir.read:*/*" });
  expect(await request("PUT", "/auth/tokens", Buffer.from(reading))).toEqual([204, null]);
  expect((await request("DELETE", "/queues/q/messages"))[0]).toBe(200);
  void request("DELETE", "/queues/q");
  expect((await request.ended).condition).toBe("amqp:unauthorized-access");
});

test("a request that cannot be decoded ends only its link", async () => {
  const session = await rawSession(await startBroker());
  const requests = await session.sender("/management", RAW_PAIR);
  await session.receiver("/management", { ...RAW_PAIR, credit: 1 });
  // An amqp-value whose list holds a value of no type.
  await requests.post(Buffer.from("005377c00201ff", "hex"));
  expect(await requests.refusal()).toBe("amqp:decode-error");
  expect(await (await session.sender("/exchanges/amq.direct")).publish(["1"])).toEqual(["released"]);
});

test("requests that pile up without credit for their responses end their link, and the connection is still read", async () => {
  const session = await rawSession(await startBroker());
  const requests = await session.sender("/management", RAW_PAIR);
  await session.receiver("/management", RAW_PAIR);
  const properties = { messageId: "id", subject: "GET", to: "/queues/q", replyTo: "$me" };
  await requests.post(message("", { properties }));
  await session.roundTrip();
  await requests.post(message(Buffer.alloc(1200 * 1024), { properties }));
  expect(await requests.refusal()).toBe("amqp:resource-limit-exceeded");
  expect(await (await session.sender("/exchanges/amq.direct")).publish(["1"])).toEqual(["released"]);
});

test("an exclusive queue reads back as it was declared, and one that cannot be replicated is no clash of names", async () => {
  const request = await managementOf(await startBroker());
  const shown = { exclusive: true, durable: true };
  expect(await request("PUT", "/queues/own", shown)).toMatchObject([201, shown]);
  expect(await request("GET", "/queues/own")).toMatchObject([200, shown]);
  for (const flags of [{ exclusive: true }, { auto_delete: true }, { durable: false }]) {
    expect((await request("PUT", "/queues/q", { ...flags, arguments: { "x-queue-type": "quorum" } }))[0]).toBe(400);
  }
});

test("an attach finds what was declared just before it, and a close waits for the requests before it", async () => {
  const node = await startBroker();
  const session = await rawSession(node);
  const requests = await session.sender("/management", RAW_PAIR);
  await session.receiver("/management", { ...RAW_PAIR, credit: 1 });
  const declaring = (name) => payloadOf({ message_id: name, subject: "PUT", to: queueAt(name), body: {} });
  await session.until(() => requests.credit > 0);
  requests.transfer(declaring("a"));
  const links = await Promise.all([queueAt("a"), "bare", queueAt("bare")].map((address) => session.sender(address)));
  expect(links.map(({ remote }) => remote.target?.address)).toEqual(["/queues/a", "bare", "/queues/bare"]);

  // Their responses have no credit.
  for (const name of ["b", "c"]) requests.transfer(declaring(name));
  await session.peer.leave();
  expect((await (await node.channel()).checkQueue("c")).queue).toBe("c");
});
