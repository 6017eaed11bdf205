import { once } from "node:events";
import { request } from "node:http";
import { json } from "node:stream/consumers";
import { expect, test } from "vitest";
import { startGuarded, user } from "../access/support.ts";
import { startBroker } from "../support/broker.ts";
import { declare } from "../support/clients.ts";
import { Cluster, leaderOf } from "../support/cluster.ts";

const basic = (pair) => ({ authorization: `Basic ${Buffer.from(pair).toString("base64")}` });

/** Unlike `fetch`, this sends any header and any body as they are. */
async function send(broker, method, path, headers, body) {
  const outgoing = request(broker.managementUrl, { method, path, headers: { ...basic("guest:guest"), ...headers } });
  const [response] = await once(outgoing.end(body), "response");
  return { status: response.statusCode, headers: response.headers, body: await json(response) };
}

test("only the right password gets in, and the log has no password", async () => {
  const broker = await startBroker({ default_user: "sjö", default_pass: "hunter:2é" });
  expect((await send(broker, "GET", "/api/cluster", basic("sjö:hunter:2é"))).body).toMatchObject({ node: "weir" });
  for (const headers of [basic("sjö:hunter"), basic("guest:guest"), basic("sjö"), { authorization: "Digest x" }]) {
    expect(await send(broker, "GET", "/api/cluster", headers)).toMatchObject({
      status: 401,
      headers: { "www-authenticate": expect.stringMatching(/^Basic /) },
      body: { error: "not_authorized", reason: "Login failed" },
    });
  }
  expect(await send(broker, "GET", "/api/cluster", { authorization: "Bearer x" })).toMatchObject({
    status: 401,
    headers: { "www-authenticate": expect.stringMatching(/^Bearer /) },
    body: { error: "not_authorized", reason: "the session has ended" },
  });
  expect((await fetch(`${broker.managementUrl}/api/rebalance/queues`, { method: "POST" })).status).toBe(401);
  await broker.logged({ msg: "HTTP login refused" });
  expect(JSON.stringify(broker.log.items)).not.toContain("hunter");
});

test("a user needs the administrator tag", async () => {
  const broker = await startGuarded();
  await broker.change(user("watcher", { tags: ["monitoring"] }), user("boss", { tags: ["administrator"] }));
  expect((await send(broker, "GET", "/api/cluster", basic("boss:secret"))).status).toBe(200);
  expect(await send(broker, "GET", "/api/cluster", basic("watcher:secret"))).toMatchObject({
    status: 401,
    body: { reason: "Not administrator user" },
  });
});

test("another site's page is refused, whatever credentials its browser adds", async () => {
  const broker = await startBroker();
  const statusWith = async (headers) => (await send(broker, "POST", "/api/rebalance/queues", headers)).status;
  expect(await statusWith({ "sec-fetch-site": "cross-site" })).toBe(403);
  expect(await statusWith({ "sec-fetch-site": "same-site" })).toBe(403);
  expect(await statusWith({ origin: "http://elsewhere.example" })).toBe(403);
  expect(await statusWith({ origin: "null" })).toBe(403);
  expect(await statusWith({ origin: broker.managementUrl })).toBe(200);
  expect(await statusWith({ "sec-fetch-site": "same-origin", origin: "https://proxy.example" })).toBe(200);

  expect(await statusWith({ "sec-fetch-site": "same-origin", host: "rebound.example:15672" })).toBe(401);
  expect(await statusWith({ host: "localhost:15672" })).toBe(200);
  expect(await statusWith({ host: "[::1]:15672" })).toBe(200);
});

test("guest does not get in through a proxy on the same host", async () => {
  const broker = await startGuarded();
  await broker.change(user("boss", { tags: ["administrator"] }));
  for (const name of ["Forwarded", "X-Forwarded-For", "X-Real-IP"]) {
    const statusOf = async (login) =>
      (await send(broker, "GET", "/api/whoami", { ...basic(login), [name]: "127.0.0.1" })).status;
    expect([await statusOf("guest:guest"), await statusOf("boss:secret")], name).toEqual([401, 200]);
  }
});

test("a bad request gets RabbitMQ's status, and its cause", async () => {
  const broker = await startBroker();
  await declare(await broker.channel(), "q", "quorum");
  const [add, grow] = ["/api/queues/quorum/%2F/q/replicas/add", "/api/queues/quorum/replicas/on/weir/grow"];
  for (const [method, path, body, status, reason] of [
    ["GET", "/api/nothing", undefined, 404, "Not Found"],
    ["GET", "/api/queues/quorum/other/q/status", undefined, 404, "no vhost 'other'"],
    ["GET", "/api/queues/quorum/%2F/%ff/status", undefined, 400, "not a valid url"],
    ["POST", add, "{", 400, "the body is not JSON"],
    ["POST", add, "", 400, "node: "],
    ["POST", add, "[]", 400, "the body: "],
    ["POST", grow, '{"queue_pattern":"("}', 400, "invalid pattern '('"],
    ["DELETE", "/api/cluster/nodes/weir?delete_queues=maybe", undefined, 400, "delete_queues: "],
  ]) {
    const error = status === 404 ? "Object Not Found" : "bad_request";
    expect(await send(broker, method, path, {}, body)).toMatchObject({
      status,
      body: { error, reason: expect.stringContaining(reason) },
    });
  }
  for (const type of ["application/json", "application/x-www-form-urlencoded"]) {
    for (const body of ["", "\ufeff{}"])
      expect((await send(broker, "POST", grow, { "content-type": type }, body)).status).toBe(200);
  }
});

test("any queue's name fits in a path", async () => {
  const broker = await startBroker();
  const name = `a/b?c#%${"é".repeat(124)}`;
  await declare(await broker.channel(), name, "quorum");
  expect(await leaderOf(broker, name)).toBe("weir");
});

test("a blank node tells its status only to its own default user", async () => {
  const blank = new Cluster().node("n1", ["n1", "n2"], { default_user: "shop" });
  await blank.open();
  expect((await blank.api("GET", "/cluster")).body.reason).toContain("knows no user but its own default_user");
  expect((await blank.api("GET", "/cluster", undefined, basic("shop:guest"))).body).toMatchObject({
    id: null,
    node: "n1",
  });
});

test("every health check of a node out of service says that it failed", async () => {
  const blank = new Cluster().node("n1", ["n1", "n2"]);
  await blank.open();
  for (const check of ["is-in-service", "virtual-hosts", "alarms", "protocol-listener/http"]) {
    expect(await blank.api("GET", `/health/checks/${check}`), check).toEqual({
      status: 503,
      body: { status: "failed", reason: "the node is starting, stopping or cut off" },
    });
  }
});
