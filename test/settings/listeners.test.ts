import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { connect } from "amqplib";
import { expect, test } from "vitest";
import { localCluster } from "../../src/daemon/local-cluster.ts";
import { nodeRandom } from "../../src/platform/random.ts";
import { listenAddresses } from "../../src/settings/listeners.ts";
import { startBroker } from "../support/broker.ts";
import { range } from "../support/clients.ts";
import { loadLines, writeFiles } from "./support.ts";

const certificate = (name) => fileURLToPath(new URL(`../access/certificates/${name}`, import.meta.url));
const plainOf = (settings) => listenAddresses(settings, "tcp").map(({ host, port }) => `${host} ${port}`);

test.each([
  [[], ["127.0.0.1 5672"]],
  [["host=::", "listeners.tcp.other=1"], [":: 1"]],
  [
    ["listeners.tcp.a=10.0.0.1:1", "listeners.tcp.b=::1:2", "listeners.tcp.c=[::]:3", "listeners.tcp.d=:::4"],
    ["10.0.0.1 1", "::1 2", ":: 3", ":: 4"],
  ],
  [
    ["listeners.tcp.1=1", "listeners.tcp.default=2"],
    ["127.0.0.1 2", "127.0.0.1 1"],
  ],
  [["listeners.tcp.default=1", "listeners.tcp.local=127.0.0.1:1"], ["127.0.0.1 1"]],
  [["listeners.tcp=none", "listeners.tcp.a=1"], []],
])("%j listens on %j", (lines, addresses) => {
  expect(plainOf(loadLines(lines))).toEqual(addresses);
});

test("--amqp-port moves a file's first listener", () => {
  const file = writeFiles({ "a.conf": "listeners.tcp.1 = 1" })();
  expect(plainOf(loadLines(["listeners.tcp.default=2"], { file }))).toEqual(["127.0.0.1 2"]);
});

test.each(["10.0.0.1", ":5672", "10.0.0.1:65536", "a b:1", "::1"])("%s is no address to listen on", (value) => {
  expect(() => loadLines([`listeners.ssl.a=${value}`])).toThrow("here: listeners.ssl.a must be a port");
});

test("the number of listeners is limited", () => {
  expect(() => loadLines(range(1, 33).map((port) => `listeners.tcp.p${port}=${port}`))).toThrow("more than 32");
});

test("--nodes counts up from every listener", async () => {
  const [, second] = await localCluster(loadLines(["listeners.tcp.a=10", "listeners.tcp.b=::1:20"]), 2, nodeRandom);
  expect(plainOf(second)).toEqual(["127.0.0.1 11", "::1 21"]);
});

test("every listener serves, and the API tells which have TLS", async () => {
  const broker = await startBroker({
    "listeners.tcp.second": "127.0.0.1:0",
    "listeners.ssl.a": 0,
    "listeners.ssl.b": "127.0.0.1:0",
    "ssl_options.certfile": certificate("server.crt"),
    "ssl_options.keyfile": certificate("server.key"),
  });
  const urls = Object.entries(broker.listeners).flatMap(([scheme, addresses]) =>
    addresses.map(({ host, port }) => `${scheme}://${host}:${port}`),
  );
  const connections = await Promise.all(urls.map((url) => connect(url, { ca: readFileSync(certificate("ca.crt")) })));
  const { body: rows } = await broker.api("GET", "/connections");
  expect(rows.map(({ ssl, port }) => `${ssl ? "amqps" : "amqp"}://127.0.0.1:${port}`).sort()).toEqual(urls.sort());
  const { body: overview } = await broker.api("GET", "/overview");
  expect(overview.listeners.map(({ protocol }) => protocol).join()).toContain("amqp,amqp,amqp/ssl,amqp/ssl");
  await Promise.all(connections.map((connection) => connection.close()));
});

test("a node without any AMQP listener starts, and says so", async () => {
  const broker = await startBroker({ "listeners.tcp": "none", "listeners.ssl": "none", "listeners.ssl.default": 0 });
  expect(broker.listeners).toEqual({ amqp: [], amqps: [] });
  await broker.logged({ msg: "no AMQP client can connect, since the settings close every listener" });
  expect((await broker.api("GET", "/health/checks/ready-to-serve-clients")).status).toBe(200);
});

test("each port can have an address of its own", async () => {
  // No listener could be opened on this host, which is reserved for documentation.
  const broker = await startBroker({
    host: "192.0.2.1",
    "listeners.tcp.default": "127.0.0.1:0",
    "management.tcp.ip": "127.0.0.1",
    "prometheus.tcp.ip": "127.0.0.1",
  });
  await broker.raw();
  expect(await broker.metric("rabbitmq_connections")).toBe(1);
  const { body } = await broker.api("GET", "/overview");
  expect(body.listeners.filter(({ ip_address }) => ip_address !== "127.0.0.1")).toEqual([]);
});
