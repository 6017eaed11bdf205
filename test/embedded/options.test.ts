import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { lastingPorts } from "../../src/embedded/thread/ports.ts";
import { startBroker } from "../../src/index.ts";
import { declare, drainNumbers, publish, readyCount } from "../support/clients.ts";
import { temporaryDirectory, Weir } from "../support/processes.ts";
import { channelTo, embed, getJson, isListening } from "./support.ts";

const DEFINITIONS = { queues: [{ name: "jobs", vhost: "/", durable: true }] };

test("brokers run side by side, without HTTP, and share nothing", async () => {
  const [one, other] = await Promise.all([embed(), embed()]);
  expect(one).toMatchObject({ managementUrl: undefined, metricsUrl: undefined, nodes: [{ url: one.url }] });
  expect(one.url).toMatch(/^amqp:\/\/guest:guest@127\.0\.0\.1:\d+$/);
  const channel = await channelTo(one);
  await declare(channel, "jobs");
  await publish(channel, "jobs", [1, 2]);
  await expect(readyCount(await channelTo(other), "jobs")).rejects.toThrow("404");
  await other.stop();
  expect(await drainNumbers(channel, "jobs")).toEqual([1, 2]);
});

test("settings apply, and the URL has their login and virtual host", async () => {
  const settings = { default_user: "a@b", default_pass: "p/$(w):%", default_vhost: "my host", channel_max: 7 };
  const channel = await channelTo(await embed({ settings: { ...settings, heartbeat: undefined } }));
  expect(channel.connection.channelMax).toBe(7);
});

test("definitions are an object or a file, and leave the default user able to log in", async () => {
  const path = join(temporaryDirectory(), "definitions.json");
  writeFileSync(path, JSON.stringify({ ...DEFINITIONS, users: [{ name: "app", password: "secret", tags: [] }] }));
  for (const definitions of [DEFINITIONS, path, pathToFileURL(path)]) {
    const broker = await embed({ definitions });
    expect(await readyCount(await channelTo(broker), "jobs")).toBe(0);
    await broker.stop();
  }
});

test("definitions need name neither the default vhost nor the default user's permissions", async () => {
  const broker = await embed({
    definitions: {
      vhosts: [{ name: "shop" }, { name: "closed" }],
      permissions: [{ user: "guest", vhost: "closed", configure: "", write: "", read: "" }],
      queues: [{ name: "jobs" }],
    },
  });
  expect(await readyCount(await channelTo(broker), "jobs")).toBe(0);
  await declare(await channelTo({ url: `${broker.url}/shop` }), "orders");
  await expect(declare(await channelTo({ url: `${broker.url}/closed` }), "orders")).rejects.toThrow("403");
});

test("a cluster does not put its nodes' folders among RabbitMQ's data", async () => {
  const dataDir = temporaryDirectory();
  writeFileSync(join(dataDir, "schema.DAT"), "");
  await expect(startBroker({ dataDir, nodes: 3 })).rejects.toThrow("holds RabbitMQ's data");
  const { stderr } = await new Weir(["serve", "--nodes", "3", "--data-dir", dataDir]).exited;
  expect(stderr).toContain("holds RabbitMQ's data");
  expect(readdirSync(dataDir)).toEqual(["schema.DAT"]);
});

test.each([
  [1, 2, "a single node"],
  [2, 1, "a cluster"],
])("the data of %i nodes does not pass for empty with %i", async (before, nodes, owner) => {
  const dataDir = temporaryDirectory();
  await (await embed({ dataDir, nodes: before })).stop();
  await expect(startBroker({ dataDir, nodes })).rejects.toThrow(`${dataDir} has the data of ${owner}`);
  await embed({ dataDir, nodes: before });
});

test("a data directory outlasts the broker, and serves one at a time", async () => {
  const dataDir = temporaryDirectory();
  const first = await embed({ dataDir, definitions: DEFINITIONS });
  await publish(await channelTo(first), "jobs", [1]);
  await expect(startBroker({ dataDir })).rejects.toThrow(`the data directory ${dataDir} is locked`);
  await expect(first.reset()).rejects.toThrow("it does not delete a dataDir");
  await first.nodes[0].kill();
  await first.nodes[0].restart();
  await publish(await channelTo(first), "jobs", [2]);
  await first.stop();
  expect(readdirSync(dataDir)).not.toEqual([]);
  expect(await drainNumbers(await channelTo(await embed({ dataDir })), "jobs")).toEqual([1, 2]);
});

test("the ports are the ones asked for, also after a reset, and are closed after the stop", async () => {
  const [port, managementPort, metricsPort] = await lastingPorts(3);
  const broker = await embed({ port, http: { managementPort, metricsPort }, definitions: DEFINITIONS });
  const urls = [broker.url, broker.managementUrl, broker.metricsUrl];
  expect(urls.map((url) => Number(new URL(url).port))).toEqual([port, managementPort, metricsPort]);
  await broker.reset();
  expect(await getJson(broker, "/queues")).toMatchObject([{ name: "jobs" }]);
  expect(await (await fetch(broker.metricsUrl)).text()).toContain("\nrabbitmq_queues 1\n");
  expect(await (await fetch(broker.managementUrl)).text()).toContain("console.js");
  await expect(startBroker({ port })).rejects.toThrow(`cannot listen on 127.0.0.1:${port}: the port is in use`);
  await broker.stop();
  expect(await Promise.all(urls.map(isListening))).toEqual([false, false, false]);
});

test("onLog gets the records at the level of the settings", async () => {
  const records = [];
  const settings = { "log.console.level": "warning", collect_statistics_interval: 1 };
  const broker = await embed({ settings, onLog: (record) => records.push(record) });
  await channelTo(broker);
  await broker.raiseAlarm();
  expect(records).toMatchObject([
    { level: "warn", node: "weir", keys: ["collect_statistics_interval"] },
    { level: "warn", msg: expect.stringContaining("alarm") },
  ]);
});

test.each([
  [5672, "startBroker takes an object of options, not 5672"],
  [null, "startBroker takes an object of options, not null"],
  [{ datadir: "x" }, "unknown option datadir; there are port, http, nodes, dataDir,"],
  [{ http: { metricPort: 1 } }, "unknown option http.metricPort; there are managementPort, metricsPort"],
  [{ http: 15672 }, "the option http must be true, false or an object with ports, not 15672"],
  [{ port: "5672" }, "the option port must be a port from 0 to 65535, not '5672'"],
  [{ nodes: 0 }, "the option nodes must be a whole number from 1 to 5, not 0"],
  [{ nodes: 3, port: 65_535 }, "3 nodes need consecutive ports, and 65535 is too high for that"],
  [{ dataDir: "" }, "the option dataDir must be a path"],
  [{ onLog: true }, "the option onLog must be a function"],
  [{ settings: { hartbeat: 1 } }, "unknown setting hartbeat; did you mean heartbeat?"],
  [{ settings: { heartbeat: "soon" } }, "the option settings: heartbeat must be"],
  [{ settings: { flow: { budget: 1 } } }, 'write its keys with dots, as "flow.budget"'],
  [{ settings: { data_dir: "x" } }, "use the option dataDir in place of the setting data_dir"],
  [{ settings: { peers: "a=b:1" } }, "use the option nodes in place of the setting peers"],
  [{ settings: { "listeners.tcp": "none" } }, "the settings close every AMQP listener"],
  [{ definitions: { users: [{ name: "guest", password: "other", tags: [] }] } }, "another password for the user guest"],
  [{ definitions: { queues: [null], vhosts: [null] } }, "queues[0]"],
  [{ definitions: [] }, "the option definitions must be an object or a path"],
  [{ definitions: "/no/such.json" }, "cannot import the definitions in /no/such.json"],
  [{ definitions: { queues: 1 } }, "cannot import the definitions in the options: "],
  [{ definitions: { queues: [{ name: "q", vhost: "absent" }] } }, "absent"],
])("%j is refused", async (options, message) => {
  await expect(startBroker(options)).rejects.toThrow(message);
});
