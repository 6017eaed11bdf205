import { expect, test } from "vitest";
import { namedChannel } from "../diagnosis/troubles.ts";
import { startBroker } from "../support/broker.ts";
import { startCluster } from "../support/cluster.ts";
import { eventually } from "../support/waiting.ts";

const bearer = (token) => ({ authorization: `Bearer ${token}` });
const attempt = (node, username, password = username, headers = {}) =>
  node.api("POST", "/session", { username, password }, { authorization: "", ...headers });
const logIn = async (...login) => (await attempt(...login)).body.token;
const statusOf = async (node, token, headers) =>
  (await node.api("GET", "/whoami", undefined, { ...bearer(token), ...headers })).status;

test("a session works on every node, and a logout on any ends it on all", async () => {
  const { nodes } = await startCluster();
  const [token, other] = [await logIn(nodes[0], "guest"), await logIn(nodes[0], "guest")];
  const statuses = (of) => Promise.all(nodes.map((node) => statusOf(node, of)));
  expect(await statuses(token)).toEqual([200, 200, 200]);
  expect((await nodes[1].api("GET", "/session", undefined, bearer(token))).body).toMatchObject({
    user: "guest",
    node: "n2",
    access: ["management", "policymaker", "monitoring", "administrator"],
    in_service: true,
  });
  expect((await nodes[2].api("DELETE", "/session", undefined, bearer(token))).status).toBe(204);
  expect(await statuses(token)).toEqual([401, 401, 401]);
  expect(await statuses(other)).toEqual([200, 200, 200]);
});

test("a session ends with the user or its password, and has the tags that the user has now", async () => {
  const node = await startBroker();
  const put = (fields) => node.api("PUT", "/users/ada", fields);
  await put({ password: "ada", tags: "management" });
  const first = await logIn(node, "ada");
  await put({ tags: "" });
  expect([await statusOf(node, first), (await attempt(node, "ada")).status]).toEqual([401, 401]);
  await put({ tags: "monitoring" });
  expect(await statusOf(node, first)).toBe(200);
  await put({ password: "new" });
  expect(await statusOf(node, first)).toBe(401);

  const second = await logIn(node, "ada", "new");
  const { body: exported } = await node.api("GET", "/users/ada");
  await node.api("DELETE", "/users/ada");
  await put(exported);
  expect([await statusOf(node, second), (await attempt(node, "ada", "new")).status]).toEqual([401, 201]);
});

test("a session expires, however much it is used", async () => {
  const node = await startBroker({ "management.login_session_timeout": 1 }, { clockRate: 40 });
  const token = await logIn(node, "guest");
  expect(await statusOf(node, token)).toBe(200);
  await eventually(async () => expect(await statusOf(node, token)).toBe(401));
});

test("a user's 33rd session ends its first, and nobody else's", async () => {
  const node = await startBroker();
  await node.api("PUT", "/users/ada", { password: "ada", tags: "management" });
  const tokens = [await logIn(node, "ada")];
  for (let count = 0; count < 33; count++) tokens.push(await logIn(node, "guest"));
  expect(await Promise.all(tokens.slice(0, 3).map((token) => statusOf(node, token)))).toEqual([200, 401, 200]);
});

test("a session is refused wherever a password would be, and a refusal opens no dialog of the browser's", async () => {
  const node = await startBroker();
  const token = await logIn(node, "guest");
  for (const [headers, status] of [
    [{ "sec-fetch-site": "same-site" }, 403],
    [{ origin: "http://127.0.0.1:1" }, 403],
    [{ "x-forwarded-for": "192.0.2.1" }, 401],
  ]) {
    expect([await statusOf(node, token, headers), (await attempt(node, "guest", "guest", headers)).status]).toEqual([
      status,
      status,
    ]);
  }
  for (const wrong of [".", "x", `${token}x`]) expect(await statusOf(node, wrong)).toBe(401);
  expect((await node.api("POST", "/session", {}, bearer(token))).status).toBe(400);

  const challengeOf = async (path, options) =>
    (await fetch(`${node.managementUrl}/api/${path}`, options)).headers.get("www-authenticate");
  expect(await challengeOf("session", { method: "POST", body: '{"username":"a","password":"b"}' })).toMatch(/^Bearer/);
  expect(await challengeOf("queues", { headers: bearer("x") })).toMatch(/^Bearer/);
  expect(await challengeOf("queues")).toMatch(/^Basic/);
});

test("a user is told its rights, in a vhost and on one name", async () => {
  const node = await startBroker();
  await node.api("PUT", "/vhosts/other");
  const permissions = { "/": { configure: "", write: "^$", read: "^own-" } };
  await node.api("PUT", "/users/ada", { password: "ada", tags: "monitoring", permissions });
  const headers = bearer(await logIn(node, "ada"));
  const get = async (path) => (await node.api("GET", `/session/vhosts${path}`, undefined, headers)).body;
  const none = { configure: false, write: false, read: false };
  expect(await get("")).toEqual([
    { ...none, name: "/", is_member: true, read: true },
    { ...none, name: "other", is_member: false },
  ]);
  expect([await get("/%2F/own-tray"), await get("/%2F/tray")]).toEqual([{ ...none, read: true }, none]);
});

test("a list is filtered by the fields that are asked for", async () => {
  const node = await startBroker();
  for (const queue of ["a", "b"]) await node.api("PUT", `/queues/%2F/${queue}`, { durable: true });
  await node.api("POST", "/bindings/%2F/e/amq.topic/q/b", { routing_key: "EU.#" });
  const { body } = await node.api("GET", "/bindings?name=eu&name_fields=source,routing_key&page=1&columns=destination");
  expect(body).toMatchObject({ total_count: 3, filtered_count: 1, items: [{ destination: "b" }] });
});

test("consumers are listed by queue, and have their client's name only for a user who may see the connection", async () => {
  const node = await startBroker();
  const permissions = { "/": { configure: "", write: "", read: "" } };
  await node.api("PUT", "/users/ada", { password: "ada", tags: "management", permissions });
  const channel = await namedChannel(node.url, "billing");
  for (const queue of ["a", "b"]) await channel.consume((await channel.assertQueue(queue)).queue, () => {});
  const namesFor = async (headers) =>
    (await node.api("GET", "/consumers?queue=b", undefined, headers)).body.map((row) => [
      row.queue.name,
      row.channel_details.user_provided_name,
    ]);
  expect(await namesFor()).toEqual([["b", "billing"]]);
  expect(await namesFor(bearer(await logIn(node, "ada")))).toEqual([["b", undefined]]);
});
