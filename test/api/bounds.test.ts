import { once } from "node:events";
import net from "node:net";
import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { Catalog } from "../../src/catalog/catalog.ts";
import { assert } from "../../src/platform/assert.ts";
import { sortInSlices } from "../../src/primitives/slices.ts";
import { startBroker } from "../support/broker.ts";
import { declare, publish, range } from "../support/clients.ts";
import { eventually } from "../support/waiting.ts";
import { clientOf } from "./support.ts";

const PROBE = "/api/health/checks/ready-to-serve-clients";
const LOGIN = `authorization: Basic ${btoa("guest:guest")}`;

async function dial(url) {
  const socket = net.connect(new URL(url).port, "127.0.0.1").on("error", () => {});
  onTestFinished(() => socket.destroy());
  await once(socket, "connect");
  return socket;
}

/** Resolves to the start of the reply, and reads no more of it. */
async function ask(socket, line, headers = [], body = "") {
  socket.write([`${line} HTTP/1.1`, "host: localhost", ...headers, "", body].join("\r\n"));
  await once(socket, "readable");
  return String(socket.read());
}

test("idle and silent clients give way to a probe and to a scrape", async () => {
  const broker = await startBroker();
  for (const [url, path] of [
    [broker.managementUrl, PROBE],
    [broker.metricsUrl, "/nothing"],
  ]) {
    const sockets = [];
    for (const number of range(1, 200)) {
      sockets.push(await dial(url));
      if (number % 2 === 0) expect(await ask(sockets.at(-1), `GET ${path}`)).toMatch(/^HTTP\/1.1 (200|404)/);
      sockets.at(-1).resume();
    }
    await eventually(() => expect(sockets.filter(({ destroyed }) => !destroyed)).toEqual(sockets.slice(-128)));
  }
  expect((await fetch(broker.managementUrl + PROBE)).status).toBe(200);
  expect(await broker.metric("rabbitmq_connections")).toBe(0);
});

test("requests that are under way keep their connections, and leave room for a probe", async () => {
  const broker = await startBroker();
  const slow = [];
  for (const _ of range(1, 112)) {
    slow.push(await dial(broker.managementUrl));
    await ask(slow.at(-1), "PUT /api/vhosts/v", [LOGIN, "content-length: 2", "expect: 100-continue"]);
  }
  for (const _ of range(1, 30)) await dial(broker.managementUrl);
  expect((await fetch(broker.managementUrl + PROBE)).status).toBe(200);
  expect(await broker.api("GET", "/whoami")).toMatchObject({ status: 503 });

  slow[0].write("{}");
  expect(String((await once(slow[0], "data"))[0])).toContain("201 Created");
  expect(await broker.api("GET", "/whoami")).toMatchObject({ status: 200 });
});

test("two gets are in memory at once, and a client that does not read gives way to a third", async () => {
  const broker = await startBroker({}, { clockRate: 10 });
  const channel = await broker.channel();
  await declare(channel, "q");
  await publish(channel, "q", range(1, 3), { bodyBytes: 12 * 1024 * 1024 });
  const order = { ackmode: "ack_requeue_false" };
  const body = JSON.stringify(order);
  const stalled = [await dial(broker.managementUrl), await dial(broker.managementUrl)];
  for (const socket of stalled)
    await ask(socket, "POST /api/queues/%2F/q/get", [LOGIN, `content-length: ${body.length}`], body);

  expect(await clientOf(broker).post("/queues/%2F/q/get", { ...order, truncate: 1 })).toHaveLength(1);
  await Promise.any(stalled.map((socket) => once(socket.resume(), "close")));
  expect(Math.min(...stalled.map(({ bytesRead }) => bytesRead))).toBeLessThan(12 * 1024 * 1024);
});

test("more long lists than are sent at once all arrive, whole and in order", async () => {
  const api = clientOf(await startBroker());
  const names = range(1000, 2100).map((number) => `x${number}`);
  await api.post("/definitions/%2F", { exchanges: names.toReversed().map((name) => ({ name, type: "direct" })) });
  const lists = await Promise.all(range(1, 6).map(() => api.get("/exchanges?columns=name&name=x&sort=type")));
  for (const list of lists) expect(list.map(({ name }) => name)).toEqual(names);
});

test("a sort in slices agrees with a plain one, and lets the event loop turn", async () => {
  const byKey = (a, b) => a.key - b.key;
  await fc.assert(
    fc.asyncProperty(fc.array(fc.nat(50), { maxLength: 1200, size: "max" }), async (keys) => {
      const items = keys.map((key, at) => ({ key, at }));
      expect(await sortInSlices(items, byKey)).toEqual(items.toSorted(byKey));
    }),
    { numRuns: 20 },
  );
  let [hasTurned, comparedAfterwards] = [false, 0];
  const keys = range(1, 200_000).map((number) => (number * 7919) % 200_003);
  await sortInSlices(keys, (a, b) => {
    if (a === keys[1] && !hasTurned) setImmediate(() => (hasTurned = true));
    comparedAfterwards += Number(hasTurned);
    return a - b;
  });
  expect(comparedAfterwards).toBeGreaterThan(keys.length);
});

test.each(["/exchanges", "/exchanges/%2F/amq.topic"])("a broken invariant under %s ends the node", async (path) => {
  const broker = await startBroker();
  broker.expectedErrors.push("an HTTP request failed");
  const spy = vi
    .spyOn(Catalog.prototype, "policiesOf")
    .mockImplementation(() => assert(false, "a test", { count: -1 }));
  onTestFinished(() => spy.mockRestore());
  const [fault] = await Promise.all([broker.fault(), broker.api("GET", path).catch(() => {})]);
  expect(fault.message).toBe("broken invariant: a test { count: -1 }");
});
